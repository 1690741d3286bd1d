/* A matmul's tensor expression: A, B and C are tensors 0, 1 and 2. */
#ifndef LOOM_TESTS_MEASURE_MATMUL_H
#define LOOM_TESTS_MEASURE_MATMUL_H

#include "expr/compute.h"
#include "support/test.h"

static inline loom_compute make_matmul(loom_arena *arena, int64_t m, int64_t n, int64_t k) {
  loom_error error;
  loom_builder builder = {.arena = arena, .error = &error};
  loom_builder *b = &builder;
  loom_compute compute = {0};
  loom_compute_placeholder(b, &compute, "A", LOOM_ROLE_INPUT, LOOM_FLOAT32,
                           &(loom_shape){2, {m, k}});
  loom_compute_placeholder(b, &compute, "B", LOOM_ROLE_CONSTANT, LOOM_FLOAT32,
                           &(loom_shape){2, {k, n}});
  const loom_expr *at_a[] = {loom_variable(b, 0), loom_variable(b, 2)};
  const loom_expr *at_b[] = {loom_variable(b, 2), loom_variable(b, 1)};
  const loom_expr *product =
      loom_mul(b, loom_compute_read(b, &compute, 0, at_a), loom_compute_read(b, &compute, 1, at_b));
  int sum = loom_compute_reduce(b, &compute, "C", &(loom_shape){2, {m, n}}, &(loom_shape){1, {k}},
                                LOOM_ADD, product);
  loom_compute_mark_output(b, &compute, sum);
  assert_ok(builder.status, &error);
  return compute;
}

static inline const char *canonical_text(loom_arena *arena, loom_compute compute) {
  loom_text text = {0};
  loom_compute_write(&compute, &text);
  const char *copy = loom_arena_format(arena, "%s", loom_text_string(&text));
  loom_text_clear(&text);
  return copy;
}

#endif
