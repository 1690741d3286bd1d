/* Runs a test's ONNX model as a compiled module. Tests link loom_test_compiled_model. */
#ifndef LOOM_TESTS_SUPPORT_COMPILED_MODEL_H
#define LOOM_TESTS_SUPPORT_COMPILED_MODEL_H

#include "support/onnx_model.h"

/* Gives the outputs, which the model owns. Seed 0 takes the default schedules, and any other draws
 * them from the design spaces. Any failure fails the test. */
void *const *test_model_compile_and_run(test_model *model, uint64_t seed,
                                        const void *const *inputs);

/* A model of these nodes, which end with NULL. Its first input is x, and its first output y. */
test_model *test_model_of_nodes(int64_t opset, const char *x_shape, const char *const *nodes);
#define TEST_MODEL(opset, x_shape, ...)                                                            \
  test_model_of_nodes(opset, x_shape, (const char *[]){__VA_ARGS__, NULL})
/* Fails unless each float is within `tolerance` of its double, or is the same infinity or NaN. */
void assert_floats_near(const void *got, const double *expected, int count, double tolerance);

#endif
