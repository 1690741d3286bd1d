/* Workloads against plain loops, and their errors. */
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
      cmocka_unit_test(a_bound_operand_is_a_constant),
      cmocka_unit_test(a_bad_spec_is_refused_with_its_cause),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
