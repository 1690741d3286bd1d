/* Takes a model through import, scheduling, the target and a module's folder. */
#include "support/compiled_model.h"

#include <math.h>

#include "module/module.h"
#include "module/write.h"
#include "onnx/import.h"
#include "space/task.h"
#include "support/compiled.h"
#include "support/test.h"

enum { MOST_DRAWS = 100 };

/* The default schedule where `random` is NULL. */
static const char *choose_trace(loom_arena *arena, const loom_compute *compute,
                                const loom_target *target, loom_random *random) {
  loom_error error;
  loom_task *task = NULL;
  loom_candidate *candidate = NULL;
  assert_ok(loom_task_create(compute, &target->hardware, &task, &error), &error);
  loom_status status = LOOM_ILLEGAL_STEP;
  for (int draws = 0; status == LOOM_ILLEGAL_STEP && draws < MOST_DRAWS; draws++)
    status = random == NULL ? loom_space_default(loom_task_space(task), &candidate, &error)
                            : loom_space_sample(loom_task_space(task), random, &candidate, &error);
  assert_ok(status, &error);
  const char *trace = loom_arena_format(arena, "%s", loom_candidate_trace(candidate));
  loom_candidate_release(candidate);
  loom_task_destroy(task);
  return trace;
}

static void compile(test_model *model, uint64_t seed, const test_compiler *compiler) {
  loom_error error;
  loom_network *network = NULL;
  assert_ok(loom_onnx_load(test_model_save(model), NULL, &network, &error), &error);
  const loom_target *target = compiler->target;
  loom_random random = loom_random_start(seed, 0);
  const char **traces = LOOM_NEW(&model->arena, const char *, (size_t)network->task_count);
  for (int i = 0; i < network->task_count; i++)
    traces[i] =
        choose_trace(&model->arena, &network->tasks[i].compute, target, seed == 0 ? NULL : &random);
  assert_ok(loom_module_write(network, traces, target, "model", compiler->folder, &error), &error);
  loom_network_destroy(network);
}

void *const *test_model_compile_and_run(test_model *model, uint64_t seed,
                                        const void *const *inputs) {
  test_compiler *compiler = test_compiler_create();
  compile(model, seed, compiler);
  loom_error error;
  loom_module *module = NULL;
  assert_ok(loom_module_open(compiler->folder, 0, &module, &error), &error);
  const loom_module_info *info = loom_module_describe(module);
  void **outputs = LOOM_NEW(&model->arena, void *, (size_t)info->output_count);
  for (int i = 0; i < info->output_count; i++) {
    size_t size_bytes = loom_port_bytes(&info->outputs[i]);
    outputs[i] = loom_arena_alloc(&model->arena, size_bytes, 1);
    memset(outputs[i], 0xff, size_bytes); /* NaN, or -1 */
  }
  assert_ok(loom_module_run(module, inputs, outputs, &error), &error);
  loom_module_close(module);
  test_compiler_destroy(compiler);
  return outputs;
}

test_model *test_model_of_nodes(int64_t opset, const char *x_shape, const char *const *nodes) {
  test_model *model = test_model_create(opset);
  test_model_input(model, "x", x_shape);
  for (; *nodes != NULL; nodes++)
    test_model_node(model, *nodes);
  test_model_output(model, "y");
  return model;
}

void assert_floats_near(const void *got, const double *expected, int count, double tolerance) {
  for (int i = 0; i < count; i++) {
    double value = ((const float *)got)[i];
    if (!(value == expected[i] || fabs(value - expected[i]) <= tolerance ||
          (isnan(value) && isnan(expected[i]))))
      fail_msg("element %d is %.9g, not %.9g", i, value, expected[i]);
  }
}
