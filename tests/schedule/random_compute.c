/* Chains of stages with odd shapes: windows, padding, reshapes, gathers, functions and tuple
 * reductions. */
#include <math.h>

#include "expr/linear.h"
#include "expr/range.h"
#include "random.h"

typedef struct maker {
  loom_builder *b;
  loom_random *random;
  loom_compute *compute;
  loom_tensor stage;
} maker;

static loom_shape random_shape(maker *m, int rank, int64_t most) {
  static const int extents[] = {1, 2, 3, 4, 5, 7, 8, 13, 16, 19, 24, 33, 64, 197};
  loom_shape shape = {.rank = rank};
  do {
    for (int axis = 0; axis < rank; axis++)
      shape.extents[axis] = extents[below(m->random, LOOM_COUNT(extents))];
  } while (loom_shape_count(&shape) > most);
  return shape;
}

static const loom_expr *any_axis(maker *m) {
  int count = loom_axis_count(&m->stage);
  return count > 0 ? loom_variable(m->b, below(m->random, count)) : loom_index(m->b, 0);
}

static const loom_expr *small(maker *m, int low, int high) {
  return loom_index(m->b, low + below(m->random, high - low + 1));
}

static const loom_expr *random_index(maker *m) {
  loom_builder *b = m->b;
  switch (below(m->random, 9)) {
  case 0:
  case 1:
    return loom_add(b, loom_add(b, loom_mul(b, any_axis(m), small(m, 1, 2)), any_axis(m)),
                    small(m, -2, 0));
  case 2:
    return loom_div(b, loom_add(b, any_axis(m), small(m, 0, 2)), small(m, 2, 8));
  case 3:
    return loom_sub(b, small(m, 3, 9), any_axis(m));
  default:
    return any_axis(m);
  }
}

static loom_range range_in_stage(maker *m, const loom_expr *index) {
  loom_knowledge known = {0};
  for (int axis = 0; axis < loom_axis_count(&m->stage); axis++)
    loom_know_extent(&known, axis, loom_axis_extent(&m->stage, axis));
  return loom_range_of(&known, index);
}

static const loom_expr *clamp(loom_builder *b, const loom_expr *value, int64_t low, int64_t high) {
  loom_dtype dtype = value->type.dtype;
  return loom_min(b, loom_integer(b, dtype, high), loom_max(b, loom_integer(b, dtype, low), value));
}

/* Keeps the indices inside the tensor: by padding, wrapping or clamping. */
static const loom_expr *read_safely(maker *m, int tensor, const loom_expr **indices) {
  loom_builder *b = m->b;
  const loom_tensor *source = &m->compute->tensors[tensor];
  const loom_expr *inside = loom_integer(b, LOOM_BOOL, true);
  for (int axis = 0; axis < source->shape.rank; axis++) {
    const loom_expr *extent = loom_index(b, source->shape.extents[axis]);
    loom_range range = range_in_stage(m, indices[axis]);
    if (range.low >= 0 && range.high < extent->integer)
      continue;
    int way = loom_about(indices[axis])->tensors != 0 ? below(m->random, 2) : below(m->random, 4);
    if (way == 0)
      indices[axis] = loom_mod(b, indices[axis], extent);
    else if (way == 1)
      indices[axis] = clamp(b, indices[axis], 0, extent->integer - 1);
    else
      inside = loom_and(b, inside,
                        loom_and(b, loom_less_equal(b, loom_index(b, 0), indices[axis]),
                                 loom_less(b, indices[axis], extent)));
  }
  int component = below(m->random, source->component_count);
  const loom_expr *value = loom_cast(
      b, LOOM_FLOAT32,
      loom_read(b, source->dtypes[component], tensor, component, source->shape.rank, indices));
  /* Sums of products then stay below 2^24, where float32 is exact. */
  if (!loom_is_placeholder(source))
    value = clamp(b, value, -200, 200);
  return loom_select(b, inside, value, loom_real(b, below(m->random, 2)));
}

static const loom_expr *read_new_placeholder(maker *m) {
  const loom_expr *indices[LOOM_MAX_RANK];
  loom_shape shape = {.rank = 1 + below(m->random, 3)};
  for (int axis = 0; axis < shape.rank; axis++) {
    indices[axis] = random_index(m);
    int64_t extent = range_in_stage(m, indices[axis]).high + 1;
    shape.extents[axis] = extent < 1 || (axis == 2 && extent > 40) ? 5 : extent;
  }
  loom_role role = below(m->random, 2) ? LOOM_ROLE_INPUT : LOOM_ROLE_CONSTANT;
  const char *name = loom_builder_name(m->b, "P%d", m->compute->tensor_count);
  return read_safely(
      m, loom_compute_placeholder(m->b, m->compute, name, role, LOOM_FLOAT32, &shape), indices);
}

/* An index from data, as a Gather has it: negative ones and those beyond the tensor too. */
static const loom_expr *guarded_index(maker *m, int64_t extent) {
  loom_dtype dtype = below(m->random, 2) ? LOOM_INT64 : LOOM_INT32;
  const loom_expr *index = loom_cast(m->b, dtype, read_new_placeholder(m));
  index = loom_mul(m->b, index, loom_integer(m->b, dtype, 1 + below(m->random, 5)));
  return loom_guard_index(m->b, index, extent);
}

static const loom_expr *read_tensor(maker *m, int tensor) {
  const loom_shape shape = m->compute->tensors[tensor].shape;
  const loom_expr *indices[LOOM_MAX_RANK];
  bool in_place = loom_shape_equal(&shape, &m->stage.shape) && below(m->random, 8) > 0;
  for (int axis = 0; axis < shape.rank; axis++)
    indices[axis] = in_place ? loom_variable(m->b, axis) : random_index(m);
  if (shape.rank > 0 && below(m->random, 12) == 0)
    indices[0] = loom_cast(m->b, LOOM_INT64, read_new_placeholder(m));
  if (shape.rank > 0 && below(m->random, 6) == 0) {
    int axis = below(m->random, shape.rank);
    indices[axis] = guarded_index(m, shape.extents[axis]);
  }
  return read_safely(m, tensor, indices);
}

/* Each turns an integer into one of about its size, so that results stay exact. */
static const loom_expr *random_function(maker *m, const loom_expr *x) {
  static const loom_unary_op roundings[] = {LOOM_FLOOR, LOOM_CEIL, LOOM_ROUND};
  static const loom_unary_op curves[] = {LOOM_SIN, LOOM_COS, LOOM_ATAN, LOOM_TANH, LOOM_ERF};
  static const loom_binary_op on_integers[] = {LOOM_QUOTIENT, LOOM_REMAINDER, LOOM_BIT_AND,
                                               LOOM_BIT_OR, LOOM_BIT_XOR};
  loom_builder *b = m->b;
  loom_dtype dtype = below(m->random, 2) ? LOOM_INT64 : LOOM_INT32;
  switch (below(m->random, 6)) {
  case 0:
    return loom_unary(b, roundings[below(m->random, LOOM_COUNT(roundings))],
                      loom_mul(b, x, loom_real(b, 0.5)));
  case 1:
    x = loom_unary(b, curves[below(m->random, LOOM_COUNT(curves))], x);
    return loom_unary(b, LOOM_ROUND, loom_mul(b, x, loom_real(b, 3)));
  case 2:
    return loom_binary(b, LOOM_REMAINDER, x, loom_real(b, 3));
  case 3:
    return loom_binary(b, LOOM_POW, loom_real(b, -1), x);
  default: {
    const loom_expr *other = loom_cast(b, dtype, read_new_placeholder(m));
    loom_binary_op op = on_integers[below(m->random, LOOM_COUNT(on_integers))];
    return loom_cast(b, LOOM_FLOAT32, loom_binary(b, op, loom_cast(b, dtype, x), other));
  }
  }
}

static const loom_expr *random_value(maker *m, int previous) {
  static const loom_binary_op ops[] = {LOOM_MUL, LOOM_MUL, LOOM_ADD, LOOM_SUB, LOOM_MAX};
  const loom_expr *value = previous >= 0 ? read_tensor(m, previous) : read_new_placeholder(m);
  if (below(m->random, 5) == 0)
    value = random_function(m, value);
  if (below(m->random, 5) == 0)
    return value;
  const loom_expr *other = below(m->random, 4) == 0
                               ? read_tensor(m, below(m->random, m->compute->tensor_count))
                               : read_new_placeholder(m);
  return loom_binary(m->b, ops[below(m->random, LOOM_COUNT(ops))], value, other);
}

/* The largest value and the first place that has it: each combiner needs both components. */
static int add_arg_max(maker *m, const loom_expr *value) {
  loom_builder *b = m->b;
  loom_tensor *stage = &m->stage;
  const loom_expr *best[2] = {loom_combined(b, LOOM_FLOAT32, 0, 0),
                              loom_combined(b, LOOM_FLOAT32, 1, 0)};
  const loom_expr *place[2] = {loom_combined(b, LOOM_INT64, 0, 1),
                               loom_combined(b, LOOM_INT64, 1, 1)};
  stage->component_count = 2;
  stage->dtypes[1] = LOOM_INT64;
  stage->values[0] = value;
  stage->values[1] = loom_variable(b, stage->shape.rank);
  stage->identities[0] = loom_real(b, -INFINITY);
  stage->identities[1] = loom_index(b, 1000);
  stage->combiners[0] = loom_max(b, best[0], best[1]);
  stage->combiners[1] =
      loom_select(b, loom_binary(b, LOOM_EQUAL, best[0], best[1]), loom_min(b, place[0], place[1]),
                  loom_select(b, loom_less(b, best[0], best[1]), place[1], place[0]));
  return loom_compute_add(b, m->compute, stage);
}

static int add_stage(maker *m, int previous, bool is_last) {
  loom_tensor *stage = &m->stage;
  *stage = (loom_tensor){.name = loom_builder_name(m->b, "S%d", m->compute->tensor_count),
                         .role = LOOM_ROLE_INTERNAL};
  bool keeps_shape = previous >= 0 && below(m->random, 2);
  stage->shape = keeps_shape
                     ? m->compute->tensors[previous].shape
                     : random_shape(m, below(m->random, 12) ? 1 + below(m->random, 3) : 0, 700);
  stage->reduction =
      random_shape(m, keeps_shape && below(m->random, 3) ? 0 : below(m->random, 3), 200);
  const loom_expr *value = random_value(m, previous);
  if (!is_last && stage->reduction.rank > 0 && below(m->random, 5) == 0)
    return add_arg_max(m, value);
  return loom_compute_reduce(m->b, m->compute, stage->name, &stage->shape, &stage->reduction,
                             below(m->random, 4) ? LOOM_ADD : LOOM_MAX, value);
}

void random_compute(loom_builder *builder, loom_random *random, loom_compute *compute) {
  maker m = {.b = builder, .random = random, .compute = compute};
  int stage = -1;
  for (int left = 1 + below(random, 4); left > 0; left--) {
    stage = add_stage(&m, stage, left == 1);
    if (left == 1 || (compute->tensors[stage].component_count == 1 && below(random, 10) == 0))
      loom_compute_mark_output(builder, compute, stage);
  }
}
