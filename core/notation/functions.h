/* The notation's operators, functions and reducers: a row each. */
#ifndef LOOM_NOTATION_FUNCTIONS_H
#define LOOM_NOTATION_FUNCTIONS_H

#include "expr/expr.h"

/* The row for `/` between brackets, where whole numbers stay whole. */
#define LOOM_INDEX_DIVISION "[/]"

/* What operands are turned into first. */
typedef enum loom_operands_rule {
  LOOM_AS_REALS,
  LOOM_AS_NUMBERS, /* of their common type; a bool counts as 0 or 1 */
  LOOM_AS_GIVEN,
} loom_operands_rule;

typedef struct loom_function loom_function;
struct loom_function {
  const char *name;
  int arity;
  loom_operands_rule rule;
  const loom_expr *(*build)(loom_builder *builder, const loom_function *row,
                            const loom_expr *const *operands);
  int detail; /* for a `build` that serves several rows: an operation or a type */
};

typedef struct loom_reducer {
  const char *name;
  loom_binary_op op;
  bool averages;
} loom_reducer;

/* These two give NULL for an unknown name. */
const loom_function *loom_function_find(const char *name);
const loom_reducer *loom_reducer_find(const char *name);
/* The function or reducer that a misspelt name is nearest to. */
const char *loom_function_nearest(const char *name);
const loom_expr *loom_function_apply(loom_builder *builder, const loom_function *function,
                                     const loom_expr *const *operands);

/* Casts values to their common type, as NumPy would: a whole constant adapts to the others. */
void loom_promote(loom_builder *builder, const loom_expr **values, int count);
/* A bool as an int64; anything else as it is. */
const loom_expr *loom_as_number(loom_builder *builder, const loom_expr *value);

#endif
