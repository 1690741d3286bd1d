/* ONNX's own test cases: each gives the expected values or is refused. */
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/npy.h"
#include "onnx/decode.h"
#include "onnx/import.h"
#include "support/test.h"

/* A case with more work than this is loaded, but would take seconds to evaluate. */
#define MAX_FLOPS 1e7

enum { MAX_OPERANDS = 16 };

typedef struct onnx_case {
  const char *folder, *scratch;
  loom_graph tensors; /* holds the inputs and the expected outputs */
  loom_error error;
  int input_count;
  loom_edge *inputs[MAX_OPERANDS];
} onnx_case;

/* NULL where there is no such file, or it holds a type that we lack. */
static loom_edge *read_tensor(onnx_case *test, const char *kind, int index) {
  const char *path = loom_arena_format(&test->tensors.arena, "%s/test_data_set_0/%s_%d.pb",
                                       test->folder, kind, index);
  loom_text file = {0};
  if (loom_file_read(path, &file, &test->error) != LOOM_OK)
    return NULL;
  Onnx__TensorProto *proto = onnx__tensor_proto__unpack(NULL, file.length, (uint8_t *)file.data);
  loom_edge *edge = proto == NULL ? NULL : loom_onnx_constant(&test->tensors, kind, proto);
  onnx__tensor_proto__free_unpacked(proto, NULL);
  loom_text_clear(&file);
  return edge;
}

/* Reads the inputs, and names them as the model does. */
static void read_inputs(onnx_case *test, const char *model_path) {
  loom_text file = {0};
  const Onnx__ModelProto *model = NULL;
  assert_ok(loom_file_read(model_path, &file, &test->error), &test->error);
  assert_ok(loom_onnx_decode(&file, &test->tensors.arena, &model, &test->error), &test->error);
  loom_text_clear(&file);
  for (int i = 0; i < MAX_OPERANDS && (test->inputs[i] = read_tensor(test, "input", i)); i++)
    test->inputs[test->input_count++]->name = model->graph->input[i]->name;
}

/* Binds the inputs that are no floats, which fix shapes, as constants. */
static loom_status load(onnx_case *test, loom_network **network) {
  loom_arena *arena = &test->tensors.arena;
  const char *path = loom_arena_format(arena, "%s/model.onnx", test->folder);
  read_inputs(test, path);
  loom_constant_binding constants[MAX_OPERANDS];
  loom_bindings bindings = {.constants = constants};
  for (int i = 0; i < test->input_count; i++) {
    const loom_edge *input = test->inputs[i];
    if (input->dtype == LOOM_FLOAT32)
      continue;
    const char *file = loom_arena_format(arena, "%s/%d.npy", test->scratch, i);
    loom_array array = {input->dtype, input->shape, input->data};
    assert_ok(loom_npy_write(file, &array, &test->error), &test->error);
    constants[bindings.constant_count++] = (loom_constant_binding){input->name, file};
  }
  return loom_onnx_load(path, &bindings, network, &test->error);
}

static void compare(const onnx_case *test, const loom_value *output, const void *got,
                    const loom_edge *expected) {
  if (expected == NULL || expected->dtype != output->dtype ||
      !loom_shape_equal(&expected->shape, &output->shape))
    fail_msg("%s: %s has the wrong type or shape", test->folder, output->name);
  size_t count = (size_t)loom_shape_count(&output->shape);
  if (output->dtype != LOOM_FLOAT32) {
    assert_memory_equal(got, expected->data, count * loom_dtype_size(output->dtype));
    return;
  }
  for (size_t i = 0; i < count; i++) {
    float a = ((const float *)got)[i], b = ((const float *)expected->data)[i];
    if (!(a == b || (isnan(a) && isnan(b)) || fabsf(a - b) <= 1e-5F + 1e-4F * fabsf(b)))
      fail_msg("%s: element %zu is %g, not %g", test->folder, i, a, b);
  }
}

static void evaluate(onnx_case *test, const loom_network *network) {
  const void *inputs[MAX_OPERANDS];
  void *outputs[MAX_OPERANDS];
  int input_count = 0;
  for (int i = 0; i < test->input_count; i++)
    if (test->inputs[i]->dtype == LOOM_FLOAT32)
      inputs[input_count++] = test->inputs[i]->data;
  assert_int_equal(input_count, network->input_count);
  for (int i = 0; i < network->output_count; i++) {
    const loom_value *output = &network->values[network->outputs[i]];
    outputs[i] = loom_arena_alloc(&test->tensors.arena, (size_t)loom_shape_count(&output->shape),
                                  loom_dtype_size(output->dtype));
  }
  assert_ok(loom_network_evaluate(network, inputs, outputs, &test->error), &test->error);
  for (int i = 0; i < network->output_count; i++)
    compare(test, &network->values[network->outputs[i]], outputs[i],
            read_tensor(test, "output", i));
}

static bool passes(const char *folder, const char *scratch) {
  onnx_case test = {.folder = folder, .scratch = scratch};
  loom_graph_start(&test.tensors, &test.error);
  loom_network *network = NULL;
  loom_status status = load(&test, &network);
  if (status != LOOM_OK && status != LOOM_UNSUPPORTED)
    fail_msg("a valid model is called wrong: %s", test.error.text);
  bool runs = status == LOOM_OK && loom_compute_flops(&network->tasks[0].compute) <= MAX_FLOPS;
  if (runs)
    evaluate(&test, network);
  loom_network_destroy(network);
  loom_arena_clear(&test.tensors.arena);
  return runs;
}

static void run_suite(const char *pattern, size_t least_passed) {
  char scratch[] = "/tmp/loom-cases-XXXXXX";
  assert_non_null(mkdtemp(scratch));
  glob_t folders;
  assert_int_equal(glob(pattern, 0, NULL, &folders), 0);
  size_t passed = 0;
  for (size_t i = 0; i < folders.gl_pathc; i++)
    passed += passes(folders.gl_pathv[i], scratch);
  print_message("%zu of %zu cases pass\n", passed, folders.gl_pathc);
  globfree(&folders);
  loom_folder_remove(scratch);
  assert_true(passed >= least_passed);
}

static void node_cases_pass_or_are_refused(void **state) {
  run_suite(ONNX_TEST_DATA "/node/test_*", 165);
}

static void pytorch_modules_pass_or_are_refused(void **state) {
  run_suite(ONNX_TEST_DATA "/pytorch-converted/test_*", 61);
}

static void pytorch_operators_pass_or_are_refused(void **state) {
  run_suite(ONNX_TEST_DATA "/pytorch-operator/test_*", 11);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(node_cases_pass_or_are_refused),
      cmocka_unit_test(pytorch_modules_pass_or_are_refused),
      cmocka_unit_test(pytorch_operators_pass_or_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
