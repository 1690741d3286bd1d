/* Arithmetic between an index and plain numbers. */
#ifndef LOOM_GRAPH_INDICES_H
#define LOOM_GRAPH_INDICES_H

#include "expr/expr.h"

static inline const loom_expr *loom_times(loom_builder *builder, const loom_expr *index,
                                          int64_t factor) {
  return loom_mul(builder, index, loom_index(builder, factor));
}

static inline const loom_expr *loom_shifted(loom_builder *builder, const loom_expr *index,
                                            int64_t offset) {
  return offset < 0 ? loom_sub(builder, index, loom_index(builder, -offset))
                    : loom_add(builder, index, loom_index(builder, offset));
}

/* outer * stride + inner */
static inline const loom_expr *loom_nested(loom_builder *builder, const loom_expr *outer,
                                           int64_t stride, const loom_expr *inner) {
  return loom_add(builder, loom_times(builder, outer, stride), inner);
}

/* Rounds down. */
static inline const loom_expr *loom_over(loom_builder *builder, const loom_expr *index,
                                         int64_t divisor) {
  return loom_div(builder, index, loom_index(builder, divisor));
}

static inline const loom_expr *loom_modulo(loom_builder *builder, const loom_expr *index,
                                           int64_t divisor) {
  return divisor == 1 ? loom_index(builder, 0)
                      : loom_mod(builder, index, loom_index(builder, divisor));
}

static inline const loom_expr *loom_below(loom_builder *builder, const loom_expr *index,
                                          int64_t limit) {
  return loom_less(builder, index, loom_index(builder, limit));
}

/* The nearest index in [0, extent). */
static inline const loom_expr *loom_clamped(loom_builder *builder, const loom_expr *index,
                                            int64_t extent) {
  return loom_min(builder, loom_max(builder, index, loom_index(builder, 0)),
                  loom_index(builder, extent - 1));
}

static inline const loom_expr *loom_within(loom_builder *builder, const loom_expr *index,
                                           int64_t first, int64_t end) {
  return loom_and(builder, loom_less_equal(builder, loom_index(builder, first), index),
                  loom_below(builder, index, end));
}

/* Folds any index into [0, extent) as between two mirrors: 1 0 1, or with `repeats_ends` 1 0 0 1.
 */
static inline const loom_expr *loom_mirrored(loom_builder *builder, const loom_expr *index,
                                             int64_t extent, bool repeats_ends) {
  if (extent == 1)
    return loom_index(builder, 0);
  int64_t period = repeats_ends ? 2 * extent : 2 * extent - 2;
  const loom_expr *forth = loom_modulo(builder, index, period);
  const loom_expr *back = loom_sub(builder, loom_index(builder, period - repeats_ends), forth);
  return loom_clamped(builder, loom_min(builder, forth, back), extent);
}

/* The row-major offset of an element. */
static inline const loom_expr *loom_offset_of(loom_builder *builder, const loom_shape *shape,
                                              const loom_expr *const *indices) {
  const loom_expr *offset = loom_index(builder, 0);
  for (int axis = 0; axis < shape->rank; axis++)
    offset = loom_add(builder, loom_times(builder, offset, shape->extents[axis]), indices[axis]);
  return offset;
}

#endif
