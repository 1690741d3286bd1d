/* Simplifies the index arithmetic and conditions in a scalar expression. Floats stay as written. */
#ifndef LOOM_EXPR_SIMPLIFY_H
#define LOOM_EXPR_SIMPLIFY_H

#include "expr/range.h"

/* The result equals `expr` wherever `known` holds. Its sums have loom_linear_expr's form. */
const loom_expr *loom_simplify(loom_builder *builder, loom_knowledge *known, const loom_expr *expr);

#endif
