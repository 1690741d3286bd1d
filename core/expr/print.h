/* Prints expressions for people. */
#ifndef LOOM_EXPR_PRINT_H
#define LOOM_EXPR_PRINT_H

#include "expr/expr.h"

typedef struct loom_names {
  const char *variables[LOOM_MAX_VARIABLES];
  const char *tensors[LOOM_MAX_TENSORS];
} loom_names;

void loom_expr_print(const loom_expr *expr, const loom_names *names, loom_text *text);

#endif
