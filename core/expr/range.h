/* Bounds on index expressions, from their loops' extents and the conditions around them. */
#ifndef LOOM_EXPR_RANGE_H
#define LOOM_EXPR_RANGE_H

#include "expr/linear.h"

/* A bound of this size, or of its negative, stands for no bound. */
#define LOOM_UNBOUNDED ((int64_t)1 << 61)

typedef struct loom_range {
  int64_t low, high; /* inclusive */
} loom_range;

/* What holds at a place in a program. To forget assumptions, put back the earlier `facts`. */
typedef struct loom_knowledge {
  loom_range variables[LOOM_MAX_VARIABLES];
  const struct loom_fact *facts;
} loom_knowledge;

static inline void loom_know_extent(loom_knowledge *known, int variable, int64_t extent) {
  known->variables[variable] = (loom_range){0, extent - 1};
}

/* Of a scalar LOOM_INT64 expression. */
loom_range loom_range_of(const loom_knowledge *known, const loom_expr *expr);
loom_range loom_range_of_linear(const loom_knowledge *known, const loom_linear *linear);
/* Of left - right. */
loom_range loom_range_between(const loom_knowledge *known, const loom_expr *left,
                              const loom_expr *right);

/* Learns what it can from a scalar condition having the given truth. */
void loom_assume(loom_builder *builder, loom_knowledge *known, const loom_expr *condition,
                 bool truth);
/* Whether the assumptions are known to contradict each other. */
bool loom_is_unreachable(const loom_knowledge *known);

#endif
