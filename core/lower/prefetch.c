/* Spreads the fetching of a packed constant's next piece evenly over the work on this piece. */
#include "base/numbers.h"
#include "lower/lowering.h"

/* More would fill the queues that the work itself needs. */
enum { MAX_ELEMENTS_AT_ONCE = 256 };

int loom_prefetch_position(const loom_nest *nest) {
  int position = nest->stage->leaf_count - 1;
  while (position >= 0 &&
         (nest->variables[position] < 0 ||
          loom_is_expanded_kind(nest->stage->loops[nest->stage->leaves[position]].kind)))
    position--;
  return position;
}

const loom_prefetch *loom_plan_prefetch(loom_lowering *lowering, const loom_nest *nest, int loop,
                                        const loom_expr *load, const loom_prefetch *others) {
  loom_builder *builder = lowering->builder;
  int outer = loom_leaf_position(nest->stage, loop);
  int last = loom_prefetch_position(nest);
  if (load->kind != LOOM_EXPR_LOAD || last <= outer)
    return others;
  const loom_expr *iteration = loom_index(builder, 0);
  int64_t iterations = 1;
  int depth = nest->variables[last];
  for (int position = last; position > outer; position--) {
    if (nest->variables[position] < 0)
      continue;
    depth = nest->variables[position];
    iteration =
        loom_add(builder, iteration,
                 loom_mul(builder, loom_variable(builder, depth), loom_index(builder, iterations)));
    iterations *= nest->extents[nest->stage->leaves[position]];
  }
  loom_linear start;
  loom_linear within;
  loom_linear_from(loom_simplify(builder, &lowering->known, load->load.index), &start);
  loom_linear_take(&start, loom_variables_from(depth), &within);
  int64_t piece = loom_least(loom_range_of_linear(&lowering->known, &within).high + 1,
                             load->load.buffer->count);
  int64_t count = loom_least(loom_ceil_div(piece, iterations), MAX_ELEMENTS_AT_ONCE);
  loom_prefetch *made = loom_builder_alloc(builder, 1, sizeof *made);
  if (made == NULL || count < 1)
    return others;
  start.constant += piece;
  const loom_expr *index = loom_add(builder, loom_linear_expr(builder, &start),
                                    loom_mul(builder, iteration, loom_index(builder, count)));
  *made = (loom_prefetch){load->load.buffer, loom_simplify(builder, &lowering->known, index), count,
                          others};
  return made;
}
