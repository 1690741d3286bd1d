/* Minimises a sum of costs, each of which depends on one or two variables. */
#ifndef LOOM_TRANSFORM_ELIMINATE_H
#define LOOM_TRANSFORM_ELIMINATE_H

#include "expr/expr.h"

typedef struct loom_sum {
  loom_builder *builder;
  int variable_count;
  struct loom_sum_variable *variables;
} loom_sum;

/* Everything lies in the builder's arena, and its first error stops the rest. */
void loom_sum_start(loom_sum *sum, loom_builder *builder, int most_variables);
/* Adds a variable that takes the values below `size`, and gives its number. */
int loom_sum_variable(loom_sum *sum, int size, int fallback);
/* These add a term, and give its zeroed costs to be filled, or NULL. INFINITY forbids. The second
 * has a row for each value of `a`, which is not `b`. */
double *loom_sum_single(loom_sum *sum, int variable);
double *loom_sum_pair(loom_sum *sum, int a, int b);

/* Spends the sum, and gives each variable its value. Where that would need a table of more than
 * `most_entries`, some variables are held at their fallbacks and false is returned. The total is
 * then still no more than with every variable at its fallback. */
bool loom_sum_minimise(loom_sum *sum, int most_entries, int *values);

#endif
