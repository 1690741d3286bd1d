/* Plans prefetches: of an operand's next piece, spread evenly over the work on this piece, and of
 * what a tile will touch when it ends. */
#include "base/numbers.h"
#include "lower/lowering.h"

/* More would fill the queues that the work itself needs. */
enum { MAX_ELEMENTS_AT_ONCE = 256, MAX_TOUCHES = 128 };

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
  if (load->kind != LOOM_EXPR_LOAD || load->load.buffer->scope != LOOM_SCOPE_GLOBAL ||
      loom_about(load->load.index)->loads || last <= outer)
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

typedef struct toucher {
  loom_lowering *lowering;
  uint64_t tensors;
  const loom_expr *values[LOOM_MAX_VARIABLES]; /* of the loops entered */
  int64_t lanes;
  int count;
  loom_prefetch *found;
} toucher;

static bool is_wanted(const toucher *t, const loom_buffer *buffer) {
  bool wanted = false;
  for (uint64_t left = t->tensors; left != 0; left &= left - 1)
    wanted |= t->lowering->storage[__builtin_ctzll(left)].buffers[0] == buffer;
  return wanted && buffer->scope == LOOM_SCOPE_GLOBAL;
}

/* Lengthens the buffer's latest prefetch, where this one would follow on from it. */
static void touch(toucher *t, const loom_buffer *buffer, const loom_expr *index) {
  loom_builder *builder = t->lowering->builder;
  if (!is_wanted(t, buffer) || loom_about(index)->loads || t->count++ >= MAX_TOUCHES)
    return;
  index = loom_simplify(builder, &t->lowering->known,
                        loom_substitute(builder, index, t->values, LOOM_MAX_VARIABLES));
  loom_prefetch *latest = t->found;
  while (latest != NULL && latest->buffer != buffer)
    latest = (loom_prefetch *)latest->next;
  loom_range gap = {-1, -1};
  if (latest != NULL)
    gap = loom_range_between(&t->lowering->known, index, latest->index);
  if (latest != NULL && gap.low >= 0 && gap.high <= latest->count) {
    latest->count = loom_most(latest->count, gap.high + t->lanes);
    return;
  }
  loom_prefetch *made = loom_builder_alloc(builder, 1, sizeof *made);
  if (made != NULL) {
    *made = (loom_prefetch){buffer, index, t->lanes, t->found};
    t->found = made;
  }
}

static void touch_loads(toucher *t, const loom_expr *expr) {
  if (!loom_about(expr)->loads)
    return;
  if (expr->kind == LOOM_EXPR_LOAD)
    touch(t, expr->load.buffer, expr->load.index);
  const loom_expr *children[LOOM_MAX_CHILDREN];
  for (int i = 0, count = loom_expr_children(expr, children); i < count; i++)
    touch_loads(t, children[i]);
}

static void touch_all(toucher *t, const loom_stmt *stmt) {
  if (stmt == NULL || t->count >= MAX_TOUCHES)
    return;
  if (stmt->kind == LOOM_STMT_STORE) {
    touch_loads(t, stmt->store.value);
    touch(t, stmt->store.buffer, stmt->store.index);
  } else if (stmt->kind == LOOM_STMT_BRANCH) {
    touch_all(t, stmt->branch.if_true);
  } else if (stmt->kind == LOOM_STMT_LOOP && loom_is_expanded_kind(stmt->loop.kind)) {
    bool is_vector = stmt->loop.kind == LOOM_LOOP_VECTOR;
    t->lanes = is_vector ? stmt->loop.max_extent : 1;
    for (int64_t i = 0; i < (is_vector ? 1 : stmt->loop.max_extent); i++) {
      t->values[stmt->loop.variable] = loom_index(t->lowering->builder, i);
      touch_all(t, stmt->loop.body);
    }
  }
}

const loom_prefetch *loom_prefetch_touched(loom_lowering *lowering, const loom_stmt *nest,
                                           uint64_t tensors) {
  toucher t = {.lowering = lowering, .tensors = tensors, .lanes = 1};
  if (tensors != 0)
    touch_all(&t, nest);
  return t.found;
}
