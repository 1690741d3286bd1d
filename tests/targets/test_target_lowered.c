/* A padded convolution, tiled and lowered, against plain loops. */
#include "fixture.h"
#include "lower/lower.h"
#include "schedule/steps.h"
#include "schedule/trace.h"

enum { X, W, Y };

/* Y[y, x, o] = sum X[y + r - taps / 2, x + s - taps / 2, c] * W[r, s, c, o] */
typedef struct convolution {
  int size, taps, inputs, outputs;
  int rows, vectors, lanes, unroll; /* of the register tile */
} convolution;

static const loom_expr *is_within(loom_builder *b, const loom_expr *index, int size) {
  return loom_and(b, loom_less_equal(b, loom_index(b, 0), index),
                  loom_less(b, index, loom_index(b, size)));
}

static void define(loom_builder *b, const convolution *c, loom_compute *compute) {
  loom_compute_placeholder(b, compute, "X", LOOM_ROLE_INPUT, LOOM_FLOAT32,
                           &(loom_shape){3, {c->size, c->size, c->inputs}});
  loom_compute_placeholder(b, compute, "W", LOOM_ROLE_INPUT, LOOM_FLOAT32,
                           &(loom_shape){4, {c->taps, c->taps, c->inputs, c->outputs}});
  const loom_expr *v[6];
  for (int i = 0; i < 6; i++)
    v[i] = loom_variable(b, i);
  const loom_expr *y = loom_sub(b, loom_add(b, v[0], v[3]), loom_index(b, c->taps / 2));
  const loom_expr *x = loom_sub(b, loom_add(b, v[1], v[4]), loom_index(b, c->taps / 2));
  const loom_expr *pixel = loom_select(
      b, loom_and(b, is_within(b, y, c->size), is_within(b, x, c->size)),
      loom_compute_read(b, compute, X, (const loom_expr *[]){y, x, v[5]}), loom_real(b, 0));
  const loom_expr *weight =
      loom_compute_read(b, compute, W, (const loom_expr *[]){v[3], v[4], v[5], v[2]});
  loom_compute_reduce(b, compute, "Y", &(loom_shape){3, {c->size, c->size, c->outputs}},
                      &(loom_shape){3, {c->taps, c->taps, c->inputs}}, LOOM_ADD,
                      loom_mul(b, pixel, weight));
  loom_compute_mark_output(b, compute, Y);
}

static void tile(loom_schedule *s, const convolution *c) {
  loom_pair x = loom_split(s, Y, 1, c->rows), o = loom_split(s, Y, 2, c->vectors * c->lanes);
  loom_pair vector = loom_split(s, Y, o.inner, c->lanes), k = loom_split(s, Y, 5, c->unroll);
  const int order[] = {o.outer, 0,       x.outer,      3,           4, k.outer,
                       k.inner, x.inner, vector.outer, vector.inner};
  loom_reorder(s, Y, order, LOOM_COUNT(order));
  loom_parallel(s, Y, loom_fuse(s, Y, o.outer, 0));
  loom_unroll(s, Y, k.inner);
  loom_unroll(s, Y, x.inner);
  loom_unroll(s, Y, vector.outer);
  loom_vectorize(s, Y, vector.inner);
  loom_cache_write(s, Y, x.outer);
}

static const loom_program *lower(fixture *f, const convolution *c) {
  loom_compute *compute = LOOM_NEW(&f->arena, loom_compute, 1);
  define(&f->builder, c, compute);
  loom_schedule schedule;
  assert_ok(loom_schedule_start(&schedule, &f->builder, compute), &f->error);
  tile(&schedule, c);
  assert_ok(f->builder.status, &f->error);
  loom_text trace = {0};
  loom_trace_write(&schedule, &trace);
  const loom_program *program = NULL;
  assert_ok(loom_lower(compute, loom_text_string(&trace), &f->arena, &program, &f->error),
            &f->error);
  loom_text_clear(&trace);
  return program;
}

static float expected(const convolution *c, float *const *data, int at) {
  float sum = 0;
  for (int tap = 0; tap < c->taps * c->taps; tap++) {
    int y = at / c->outputs / c->size + tap / c->taps - c->taps / 2;
    int x = at / c->outputs % c->size + tap % c->taps - c->taps / 2;
    for (int i = 0; i < c->inputs && y >= 0 && y < c->size && x >= 0 && x < c->size; i++)
      sum += data[X][(y * c->size + x) * c->inputs + i] *
             data[W][(tap * c->inputs + i) * c->outputs + at % c->outputs];
  }
  return sum;
}

static void tiled_convolutions_match_plain_loops(void **state) {
  static const convolution rows[] = {
      {7, 3, 5, 29, 6, 2, 8, 2}, {9, 1, 19, 51, 4, 3, 8, 4}, {5, 3, 3, 21, 2, 1, 16, 1}};
  fixture *f = *state;
  loom_random random = loom_random_start(1, 0);
  for (const convolution *c = rows; c < rows + LOOM_COUNT(rows); c++) {
    start_over(f);
    const loom_program *program = lower(f, c);
    assert_int_equal(program->kernel_count, 1);
    float *data[3] = {0};
    for (int i = 0; i < program->argument_count; i++) {
      const loom_argument *given = &program->arguments[i];
      data[given->tensor] = data_of(f, argument(f, LOOM_FLOAT32, given->buffer->count));
      /* Small whole numbers, so that every sum is exact. */
      for (int at = 0; given->tensor != Y && at < given->buffer->count; at++)
        data[given->tensor][at] = (float)loom_random_below(&random, 17) - 8;
    }
    f->body = program->kernels[0].body;
    run_parts(f, 0, program->kernels[0].part_count);
    for (int at = 0; at < c->size * c->size * c->outputs; at++)
      assert_true(data[Y][at] == expected(c, data, at));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST_ON_EACH_CPU(tiled_convolutions_match_plain_loops)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
