/* Arithmetic between an index and plain numbers. */
#ifndef LOOM_GRAPH_INDICES_H
#define LOOM_GRAPH_INDICES_H

#include "expr/expr.h"

static inline const loom_expr *loom_times(loom_builder *builder, const loom_expr *index,
                                          int64_t factor) {
  return loom_mul(builder, index, loom_index(builder, factor));
}

static inline const loom_expr *loom_plus(loom_builder *builder, const loom_expr *index,
                                         int64_t offset) {
  return offset < 0 ? loom_sub(builder, index, loom_index(builder, -offset))
                    : loom_add(builder, index, loom_index(builder, offset));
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

#endif
