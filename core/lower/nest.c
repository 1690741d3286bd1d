/* Turns a stage's leaves into loops, and its tails into shorter loops or conditions. */
#include "lower/lowering.h"
#include "schedule/axes.h"

/* Nests side by side share variables, so each says again what its own ones are. */
static void know_leaves(loom_lowering *lowering, const loom_nest *nest, int depth) {
  for (int position = 0; position < nest->stage->leaf_count; position++)
    if (nest->variables[position] >= depth)
      loom_know_extent(&lowering->known, nest->variables[position],
                       nest->extents[nest->stage->leaves[position]]);
}

/* a + b / d < n is a * d + b < n * d, which shortens a loop where the other needs a branch. */
static loom_guard without_division(loom_lowering *lowering, loom_guard guard) {
  loom_builder *builder = lowering->builder;
  loom_linear sum;
  loom_linear_from(guard.value, &sum);
  if (sum.count == 0)
    return guard;
  loom_term last = sum.terms[sum.count - 1];
  if (last.coefficient != 1 || !loom_is_binary(last.atom, LOOM_DIV) ||
      (double)guard.limit * (double)last.atom->binary.right->integer > 4.0 * LOOM_MAX_ELEMENTS)
    return guard;
  sum.count--;
  const loom_expr *divisor = last.atom->binary.right;
  const loom_expr *value = loom_add(
      builder, loom_mul(builder, loom_linear_expr(builder, &sum), divisor), last.atom->binary.left);
  return (loom_guard){loom_simplify(builder, &lowering->known, value),
                      guard.limit * divisor->integer};
}

static void add_guard(loom_lowering *lowering, loom_nest *nest, const loom_expr *value,
                      int64_t limit) {
  value = loom_simplify(lowering->builder, &lowering->known, value);
  if (loom_range_of(&lowering->known, value).high >= limit)
    nest->guards[nest->guard_count++] = without_division(lowering, (loom_guard){value, limit});
}

void loom_nest_bind(loom_lowering *lowering, loom_nest *nest, const loom_nest *outer, int first,
                    uint32_t axes, int depth) {
  loom_builder *builder = lowering->builder;
  const loom_stage *stage = nest->stage;
  const loom_expr *zero = loom_index(builder, 0);
  const loom_expr *values[LOOM_MAX_LOOPS];
  int first_variable = depth;
  for (int place = 0; place < stage->leaf_count; place++) {
    int position = loom_nest_position(nest, place);
    int id = stage->leaves[position];
    int variable = position < first ? outer->variables[position] : -1;
    bool loops = position >= first && (stage->loops[id].axes & axes) != 0 && nest->extents[id] > 1;
    if (loops && depth >= LOOM_MAX_DEPTH)
      loom_builder_fail(builder, LOOM_ILLEGAL_STEP, "loops nest over %d deep", LOOM_MAX_DEPTH);
    else if (loops)
      variable = depth++;
    nest->variables[position] = variable;
    values[id] = variable >= 0 ? loom_variable(builder, variable) : zero;
  }
  know_leaves(lowering, nest, first_variable);
  loom_derive_values(builder, stage, nest->extents, values);
  nest->guard_count = 0;
  for (int id = 0; id < stage->loop_count; id++)
    if ((stage->loops[id].axes & axes) != 0 && loom_has_tail(stage, nest->extents, id))
      add_guard(lowering, nest, values[id], nest->extents[id]);
  const loom_storage *region = &lowering->storage[stage->result];
  for (int axis = 0; axis < loom_axis_count(&stage->tensor); axis++) {
    const loom_expr *origin = axis < region->shape.rank ? region->origin[axis] : NULL;
    nest->axes[axis] = origin != NULL ? loom_add(builder, origin, values[axis]) : values[axis];
    if (origin != NULL && (axes & loom_bit(axis)) != 0)
      add_guard(lowering, nest, nest->axes[axis], stage->tensor.shape.extents[axis]);
  }
}

/* The first index of the read that the loop moves. Lanes stay innermost. */
static int source_axis(const loom_loop *loop, const loom_expr *read) {
  int axis = 0;
  while (axis < read->read.rank &&
         (loom_about(read->read.indices[axis])->variables & loop->axes) == 0)
    axis++;
  return loop->kind == LOOM_LOOP_VECTOR ? LOOM_MAX_RANK + 1 : axis;
}

void loom_order_by_source(const loom_stage *stage, int first, const loom_expr *operand,
                          int order[LOOM_MAX_LOOPS]) {
  loom_reads reads;
  loom_find_reads(&operand, 1, UINT64_MAX, &reads);
  int axes[LOOM_MAX_LOOPS];
  for (int position = 0; position < stage->leaf_count; position++) {
    axes[position] = source_axis(&stage->loops[stage->leaves[position]], reads.items[0]);
    int place = position;
    for (; place > first && axes[order[place - 1]] > axes[position]; place--)
      order[place] = order[place - 1];
    order[place] = position;
  }
}

/* The least that the guard's value can come to, given the loops outside `depth`. */
static void least_value(const loom_lowering *lowering, const loom_guard *guard, int depth,
                        loom_linear *least) {
  loom_linear inner;
  loom_linear_from(guard->value, least);
  loom_linear_take(least, loom_variables_from(depth), &inner);
  least->constant += loom_range_of_linear(&lowering->known, &inner).low;
}

static const loom_expr *is_below(loom_builder *builder, const loom_linear *value, int64_t limit) {
  return loom_less(builder, loom_linear_expr(builder, value), loom_index(builder, limit));
}

const loom_expr *loom_nest_has_work(loom_lowering *lowering, const loom_nest *nest, int depth) {
  loom_builder *builder = lowering->builder;
  const loom_expr *condition = loom_integer(builder, LOOM_BOOL, true);
  for (int g = 0; g < nest->guard_count; g++) {
    loom_linear least;
    least_value(lowering, &nest->guards[g], depth, &least);
    condition = loom_and(builder, condition, is_below(builder, &least, nest->guards[g].limit));
  }
  return loom_simplify(builder, &lowering->known, condition);
}

/* Leaves out the iterations in which no inner one could pass the guard. At the guard's innermost
 * loop that is the guard itself. */
static void apply_guard(loom_lowering *lowering, const loom_guard *guard, loom_open_loop *open) {
  loom_builder *builder = lowering->builder;
  int variable = open->header.loop.variable;
  loom_linear least;
  least_value(lowering, guard, variable + 1, &least);
  if (loom_range_of_linear(&lowering->known, &least).high < guard->limit)
    return;
  loom_linear rest = least;
  loom_linear own;
  loom_linear_take(&rest, loom_bit(variable), &own);
  if (own.count == 0)
    return;
  int64_t step = own.terms[0].coefficient;
  if (own.count > 1 || own.terms[0].atom->kind != LOOM_EXPR_VARIABLE || step < 0) {
    open->condition = loom_and(builder, open->condition, is_below(builder, &least, guard->limit));
    return;
  }
  const loom_expr *room = loom_sub(builder, loom_index(builder, guard->limit + step - 1),
                                   loom_linear_expr(builder, &rest));
  const loom_expr *limit =
      loom_simplify(builder, &lowering->known, loom_div(builder, room, loom_index(builder, step)));
  const loom_expr **extent = &open->header.loop.extent;
  if (!loom_is_binary(*extent, LOOM_MIN) || !loom_expr_equal((*extent)->binary.right, limit))
    *extent = loom_min(builder, *extent, limit);
}

void loom_nest_open(loom_lowering *lowering, const loom_nest *nest, int position,
                    loom_open_loop *open) {
  loom_builder *builder = lowering->builder;
  int id = nest->stage->leaves[position];
  const loom_loop *loop = &nest->stage->loops[id];
  int variable = nest->variables[position];
  *open = (loom_open_loop){
      .header = {LOOM_STMT_LOOP, .loop = {.name = loop->name,
                                          .kind = loop->kind,
                                          .variable = variable,
                                          .max_extent = nest->extents[id],
                                          .extent = loom_index(builder, nest->extents[id])}},
      .condition = loom_integer(builder, LOOM_BOOL, true),
      .facts_before = lowering->known.facts};
  know_leaves(lowering, nest, variable);
  for (int g = 0; g < nest->guard_count; g++)
    if (loom_about(nest->guards[g].value)->variables & loom_bit(variable))
      apply_guard(lowering, &nest->guards[g], open);
  loom_enter_loop(builder, &lowering->known, &open->header);
  loom_assume(builder, &lowering->known, open->condition, true);
}

const loom_stmt *loom_nest_close(loom_lowering *lowering, const loom_open_loop *open,
                                 const loom_stmt *body) {
  lowering->known.facts = open->facts_before;
  body = loom_branch(lowering->builder, open->condition, body, NULL);
  return loom_loop_around(lowering->builder, &open->header, body);
}
