/* Index expressions as sums of terms. */
#ifndef LOOM_EXPR_LINEAR_H
#define LOOM_EXPR_LINEAR_H

#include "expr/expr.h"

#define LOOM_MAX_TERMS 40

/* An atom is a variable, or any other node that is no sum, such as `i / 7`. */
typedef struct loom_term {
  const loom_expr *atom;
  int64_t coefficient;
} loom_term;

/* Terms are distinct, not zero, and ordered from the outermost loop in. */
typedef struct loom_linear {
  int count;
  int64_t constant;
  loom_term terms[LOOM_MAX_TERMS];
} loom_linear;

/* Sets `linear` to a scalar LOOM_INT64 expression. One too large to take apart is a single atom. */
void loom_linear_from(const loom_expr *expr, loom_linear *linear);
/* Adds `scale` times the expression; false, with `linear` spoilt, where that does not fit. */
bool loom_linear_add(loom_linear *linear, const loom_expr *expr, int64_t scale);
void loom_linear_remove(loom_linear *linear, int term);
/* Moves the terms that use any of `variables` into `taken`; the constant stays. */
void loom_linear_take(loom_linear *linear, uint64_t variables, loom_linear *taken);
/* Outer loops' terms are summed first, so that their sum can leave the inner loops. */
const loom_expr *loom_linear_expr(loom_builder *builder, const loom_linear *linear);
/* How far the expression moves when `variable` grows by 1; false where that is no constant. */
bool loom_linear_stride(const loom_expr *expr, int variable, int64_t *stride);
/* The row-major offset of an element, not simplified. */
const loom_expr *loom_flatten(loom_builder *builder, const loom_shape *shape,
                              const loom_expr *const *indices);

#endif
