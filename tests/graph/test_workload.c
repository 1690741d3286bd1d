/* Workloads against plain loops, and their errors. */
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/npy.h"
#include "graph/workload.h"
#include "support/test.h"

enum { ROOM = 512 };

/* Small whole numbers, so that sums are exact. */
static void fill(float *values, uint64_t stream) {
  loom_random random = loom_random_start(1, stream);
  for (int i = 0; i < ROOM; i++)
    values[i] = (float)loom_random_below(&random, 9) - 4;
}

static loom_network *run(const char *spec, const loom_bindings *bindings, const float *a,
                         const float *b, float *result) {
  loom_network *network = NULL;
  loom_error error;
  assert_ok(loom_workload_load(spec, bindings, &network, &error), &error);
  assert_int_equal(network->call_count, 1);
  assert_ok(loom_network_evaluate(network, (const void *[]){a, b}, (void *[]){result}, &error),
            &error);
  return network;
}

static void assert_value(const loom_network *network, int value, const char *name,
                         loom_shape shape) {
  assert_string_equal(network->values[value].name, name);
  assert_true(loom_shape_equal(&network->values[value].shape, &shape));
}

static void assert_product(const float *a, const float *b, const float *c) {
  for (int i = 0; i < 3 * 5; i++) {
    float sum = 0;
    for (int k = 0; k < 7; k++)
      sum += a[i / 5 * 7 + k] * b[k * 5 + i % 5];
    assert_true(c[i] == sum);
  }
}

static void matmul_equals_plain_loops(void **state) {
  float a[ROOM], b[ROOM], c[ROOM];
  fill(a, 0);
  fill(b, 1);
  loom_network *network = run("matmul:k=7,m=3,n=5", NULL, a, b, c);
  assert_value(network, network->inputs[0], "A", (loom_shape){2, {3, 7}});
  assert_value(network, network->inputs[1], "B", (loom_shape){2, {7, 5}});
  assert_value(network, network->outputs[0], "C", (loom_shape){2, {3, 5}});
  assert_product(a, b, c);
  loom_network_destroy(network);
}

static void conv2d_equals_plain_loops_in_nhwc(void **state) {
  float x[ROOM], w[ROOM], y[ROOM];
  fill(x, 0);
  fill(w, 1);
  loom_network *network = run("conv2d:h=5,w=7,ci=4,co=6,kernel=3,stride=2,pad=1,groups=2",
                              &(loom_bindings){.batch_size = 2}, x, w, y);
  assert_value(network, network->inputs[0], "X", (loom_shape){4, {2, 5, 7, 4}});
  assert_value(network, network->inputs[1], "W", (loom_shape){4, {3, 3, 2, 6}});
  assert_value(network, network->outputs[0], "Y", (loom_shape){4, {2, 3, 4, 6}});
  for (int i = 0; i < 2 * 3 * 4 * 6; i++) {
    int n = i / 72, co = i % 6;
    float sum = 0;
    for (int tap = 0; tap < 3 * 3 * 2; tap++) {
      int row = i / 24 % 3 * 2 + tap / 6 - 1, column = i / 6 % 4 * 2 + tap / 2 % 3 - 1;
      if (row >= 0 && row < 5 && column >= 0 && column < 7)
        sum += x[((n * 5 + row) * 7 + column) * 4 + co / 3 * 2 + tap % 2] * w[tap * 6 + co];
    }
    assert_true(y[i] == sum);
  }
  loom_network_destroy(network);
}

static void batch_matmul_multiplies_each_pair(void **state) {
  float a[ROOM], b[ROOM], c[ROOM];
  fill(a, 0);
  fill(b, 1);
  loom_network *network = run("batch_matmul:b=2,m=3,n=5,k=7", NULL, a, b, c);
  assert_value(network, network->inputs[1], "B", (loom_shape){3, {2, 7, 5}});
  assert_value(network, network->outputs[0], "C", (loom_shape){3, {2, 3, 5}});
  assert_product(a, b, c);
  assert_product(a + 21, b + 35, c + 15);
  loom_network_destroy(network);
}

static void depthwise_conv2d_filters_each_channel_alone(void **state) {
  float x[ROOM], w[ROOM], y[ROOM];
  fill(x, 0);
  fill(w, 1);
  loom_network *network = run("depthwise_conv2d:h=4,w=5,c=3,kernel=3,multiplier=2", NULL, x, w, y);
  assert_value(network, network->inputs[1], "W", (loom_shape){4, {3, 3, 1, 6}});
  assert_value(network, network->outputs[0], "Y", (loom_shape){4, {1, 2, 3, 6}});
  for (int i = 0; i < 2 * 3 * 6; i++) {
    float sum = 0;
    for (int tap = 0; tap < 9; tap++)
      sum += x[((i / 18 + tap / 3) * 5 + i / 6 % 3 + tap % 3) * 3 + i % 6 / 2] * w[tap * 6 + i % 6];
    assert_true(y[i] == sum);
  }
  loom_network_destroy(network);
}

static void conv2d_transpose_scatters_each_element(void **state) {
  float x[ROOM], w[ROOM], y[ROOM], expected[6][8][6] = {0};
  fill(x, 0);
  fill(w, 1);
  loom_network *network =
      run("conv2d_transpose:h=3,w=4,ci=4,co=6,kernel=3,stride=2,pad=1,output_pad=1,groups=2", NULL,
          x, w, y);
  assert_value(network, network->inputs[1], "W", (loom_shape){4, {3, 3, 4, 3}});
  assert_value(network, network->outputs[0], "Y", (loom_shape){4, {1, 6, 8, 6}});
  for (int i = 0; i < 3 * 4 * 4; i++) {
    for (int tap = 0; tap < 9; tap++) {
      int row = i / 16 * 2 + tap / 3 - 1, column = i / 4 % 4 * 2 + tap % 3 - 1, ci = i % 4;
      for (int co = 0; co < 3 && row >= 0 && column >= 0; co++)
        expected[row][column][ci / 2 * 3 + co] += x[i] * w[(tap * 4 + ci) * 3 + co];
    }
  }
  for (int i = 0; i < 6 * 8 * 6; i++)
    assert_true(y[i] == expected[i / 48][i / 6 % 8][i % 6]);
  loom_network_destroy(network);
}

static void softmax_and_layer_norm_work_along_rows(void **state) {
  float x[ROOM], scale[ROOM], bias[ROOM], shares[ROOM], normal[ROOM];
  fill(x, 0);
  fill(scale, 1);
  fill(bias, 2);
  loom_network_destroy(run("softmax:m=3,n=7", NULL, x, NULL, shares));
  loom_network *network = NULL;
  loom_error error;
  assert_ok(loom_workload_load("layer_norm:m=3,n=7", NULL, &network, &error), &error);
  assert_ok(
      loom_network_evaluate(network, (const void *[]){x, scale, bias}, (void *[]){normal}, &error),
      &error);
  loom_network_destroy(network);
  for (int i = 0; i < 3 * 7; i++) {
    double powers = 0, mean = 0, squares = 0;
    for (int k = i - i % 7; k < i - i % 7 + 7; k++) {
      double value = x[k];
      powers += exp(value);
      mean += value / 7;
      squares += value * value / 7;
    }
    assert_true(fabs(shares[i] - expf(x[i]) / powers) < 1e-6);
    double expected = (x[i] - mean) / sqrt(squares - mean * mean + 1e-5);
    assert_true(fabs(normal[i] - (expected * scale[i % 7] + bias[i % 7])) < 1e-5);
  }
}

static void assert_refused(const char *spec, const loom_bindings *bindings, const char *cause) {
  loom_network *network = NULL;
  loom_error error;
  assert_int_not_equal(loom_workload_load(spec, bindings, &network, &error), LOOM_OK);
  assert_contains(error.text, spec);
  assert_contains(error.text, cause);
}

static void a_bound_operand_is_a_constant(void **state) {
  float a[ROOM], b[ROOM], c[ROOM];
  fill(a, 0);
  fill(b, 1);
  char path[] = "/tmp/loom-operand-XXXXXX";
  assert_int_equal(close(mkstemp(path)), 0);
  loom_error error;
  assert_ok(loom_npy_write(path, &(loom_array){LOOM_FLOAT32, {2, {7, 5}}, b}, &error), &error);
  loom_constant_binding constant = {"B", path};
  loom_bindings bindings = {.constant_count = 1, .constants = &constant};
  loom_network *network = run("matmul:m=3,n=5,k=7", &bindings, a, NULL, c);
  assert_int_equal(network->input_count, 1);
  assert_int_equal(network->tasks[0].compute.tensors[1].role, LOOM_ROLE_CONSTANT);
  assert_product(a, b, c);
  loom_network_destroy(network);
  assert_refused("matmul:m=3,n=7,k=5", &bindings, "holds float32 7x5, but B is float32 5x7");
  constant.name = "W";
  assert_refused("matmul:m=3,n=5,k=7", &bindings, "--const: unknown input 'W'");
  unlink(path);
}

static void a_bad_spec_is_refused_with_its_cause(void **state) {
  static const struct {
    const char *spec;
    int batch_size;
    const char *cause;
  } rows[] = {
      {"matmull:m=1,n=1,k=1", 0, "'matmul'"},
      {"conv2d:kernal=3", 0, "'kernel'"},
      {"pool", 0, "(valid: matmul, batch_matmul, conv2d, depthwise_conv2d, conv2d_transpose, "},
      {"conv2d_transpose:c=1", 0,
       "(valid: n, h, w, ci, co, kernel, stride, pad, groups, output_pad)"},
      {"conv2d_transpose:h=1,w=1,ci=2,co=3,kernel=1,groups=2", 0, "2 groups do not divide 3"},
      {"conv2d_transpose:h=1,w=1,ci=1,co=1,kernel=1,output_pad=1", 0, "less than stride"},
      {"softmax:m=9999999,n=9999999", 0, "too large"},
      {"matmul", 0, "m is missing"},
      {"matmul:m=1,n=1,k", 0, "expected KEY=VALUE, not 'k'"},
      {"matmul:m=1,m=2", 0, "m is given twice"},
      {"matmul:m=0", 0, "m must be a whole number from 1"},
      {"matmul:m=2x", 0, "not '2x'"},
      {"matmul:m=99999999999999999999", 0, "m must be a whole number"},
      {"matmul:m=9999999,n=9999999,k=1", 0, "too large"},
      {"matmul:m=1,n=1,k=1", 4, "no batch axis"},
      {"conv2d:n=2,h=4,w=4,ci=4,co=4,kernel=1", 4, "--batch-size 4 contradicts n=2"},
      {"conv2d:h=4,w=4,ci=4,co=4,kernel=5", 0, "a window of 5 does not fit"},
      {"conv2d:h=4,w=4,ci=4,co=4,kernel=1,groups=3", 0, "3 groups do not divide"},
  };
  for (size_t i = 0; i < LOOM_COUNT(rows); i++)
    assert_refused(rows[i].spec, &(loom_bindings){.batch_size = rows[i].batch_size}, rows[i].cause);
  loom_bindings shaped = {.shape_count = 1, .shapes = &(loom_shape_binding){.name = "A"}};
  assert_refused("matmul:m=1,n=1,k=1", &shaped, "leave out --shape");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(matmul_equals_plain_loops),
      cmocka_unit_test(conv2d_equals_plain_loops_in_nhwc),
      cmocka_unit_test(batch_matmul_multiplies_each_pair),
      cmocka_unit_test(depthwise_conv2d_filters_each_channel_alone),
      cmocka_unit_test(conv2d_transpose_scatters_each_element),
      cmocka_unit_test(softmax_and_layer_norm_work_along_rows),
      cmocka_unit_test(a_bound_operand_is_a_constant),
      cmocka_unit_test(a_bad_spec_is_refused_with_its_cause),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
