/* A small residual network with seeded weights, and the same in plain loops. Tests link
 * loom_test_models. */
#ifndef LOOM_TESTS_SUPPORT_RESIDUAL_CNN_H
#define LOOM_TESTS_SUPPORT_RESIDUAL_CNN_H

#include "support/onnx_model.h"

enum { CNN_SIDE = 14, CNN_INPUT_COUNT = 3 * CNN_SIDE * CNN_SIDE, CNN_CLASSES = 10 };

/* From "data", [batch, 3, CNN_SIDE, CNN_SIDE], to "scores", [batch, CNN_CLASSES]. `batch` is a
 * number or a symbol. It has a stem, a max pool, two equal blocks and a classifier. */
test_model *residual_cnn_create(const char *batch);
/* The scores of one image. */
void residual_cnn_expect(test_model *model, const float *image, float *scores);

#endif
