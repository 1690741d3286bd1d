/* The built-in networks, against the figures that are published for their architectures. */
#include "support/test.h"

#include <math.h>

#include "networks/networks.h"
#include "onnx/import.h"

typedef struct figures {
  const char *name;
  int64_t parameters;
  double multiply_adds;
  loom_shape output; /* at batch 1 */
} figures;

/* torchvision's `num_params` and `_ops`, and BertModel's count. BERT's products are, in each of 12
 * layers, 12 matrices of 768x768 and two products of attention. */
static const figures published[] = {
    {"resnet_50", 25557032, 4.089e9, {2, {1, 1000}}},
    {"mobilenet_v2", 3504872, 0.301e9, {2, {1, 1000}}},
    {"bert", 109482240, 12 * 128 * (12 * 768 * 768 + 2.0 * 128 * 768), {3, {1, 128, 768}}},
};

static const Onnx__TensorProto *find_initializer(const Onnx__GraphProto *graph, const char *name) {
  size_t i = 0;
  while (i + 1 < graph->n_initializer && strcmp(graph->initializer[i]->name, name) != 0)
    i++;
  assert_string_equal(graph->initializer[i]->name, name);
  return graph->initializer[i];
}

/* A convolution's bias stands for a batch norm, which has two parameters for each channel. */
static int64_t count_parameters(const Onnx__GraphProto *graph) {
  int64_t count = 0;
  for (size_t i = 0; i < graph->n_initializer; i++) {
    const Onnx__TensorProto *tensor = graph->initializer[i];
    if (tensor->data_type == ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT && tensor->n_dims > 0)
      count += (int64_t)(tensor->raw_data.len / sizeof(float));
  }
  for (size_t i = 0; i < graph->n_node; i++)
    if (strcmp(graph->node[i]->op_type, "Conv") == 0)
      count += find_initializer(graph, graph->node[i]->input[2])->dims[0];
  return count;
}

static void write_builtin(const char *name, int64_t batch, loom_onnx_writer *writer,
                          loom_error *error) {
  assert_non_null(loom_builtin_find(name));
  assert_ok(loom_builtin_write(loom_builtin_find(name), batch, writer, error), error);
}

static void assert_figures(const figures *expected) {
  loom_error error;
  loom_onnx_writer writer;
  loom_network *network = NULL;
  write_builtin(expected->name, 1, &writer, &error);
  assert_int_equal(count_parameters(&writer.graph), expected->parameters);
  assert_ok(loom_onnx_import(&writer.model, NULL, NULL, &network, &error), &error);
  loom_onnx_writer_clear(&writer);
  double flops = 0;
  for (int i = 0; i < network->task_count; i++)
    flops += network->tasks[i].weight * loom_compute_flops(&network->tasks[i].compute);
  /* Ours also count biases, activations, pools and norms. */
  double ratio = flops / (2 * expected->multiply_adds);
  if (!(ratio > 0.999 && ratio < 1.04))
    fail_msg("%s has %.0f FLOPs", expected->name, flops);
  assert_true(loom_shape_equal(&network->values[network->outputs[0]].shape, &expected->output));
  loom_network_destroy(network);
}

static void parameters_and_flops_are_the_published_ones(void **state) {
  (void)state;
  assert_int_equal(LOOM_COUNT(published), LOOM_BUILTIN_COUNT);
  for (size_t i = 0; i < LOOM_COUNT(published); i++)
    assert_figures(&published[i]);
}

static void the_batch_size_changes_no_weight(void **state) {
  (void)state;
  loom_error error;
  loom_onnx_writer one, four;
  write_builtin("mobilenet_v2", 1, &one, &error);
  write_builtin("mobilenet_v2", 4, &four, &error);
  assert_int_equal(four.graph.input[0]->type->tensor_type->shape->dim[0]->dim_value, 4);
  assert_int_equal(one.graph.n_initializer, four.graph.n_initializer);
  for (size_t i = 0; i < one.graph.n_initializer; i++)
    assert_memory_equal(one.graph.initializer[i]->raw_data.data,
                        four.graph.initializer[i]->raw_data.data,
                        one.graph.initializer[i]->raw_data.len);
  loom_onnx_writer_clear(&one);
  loom_onnx_writer_clear(&four);
}

static void rectified_layers_get_he_initialisation(void **state) {
  (void)state;
  loom_error error;
  loom_onnx_writer writer;
  write_builtin("mobilenet_v2", 1, &writer, &error);
  const Onnx__TensorProto *tensor = find_initializer(&writer.graph, "head.weight");
  const float *values = (const void *)tensor->raw_data.data;
  int64_t fan_in = tensor->dims[1], count = tensor->dims[0] * fan_in;
  double sum = 0, squares = 0;
  for (int64_t i = 0; i < count; i++) {
    sum += values[i];
    squares += (double)values[i] * values[i];
  }
  assert_true(fabs(sum / (double)count) < 1e-3);
  assert_true(fabs(squares / (double)count * (double)fan_in - 2) < 0.02);
  loom_onnx_writer_clear(&writer);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(parameters_and_flops_are_the_published_ones),
      cmocka_unit_test(the_batch_size_changes_no_weight),
      cmocka_unit_test(rectified_layers_get_he_initialisation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
