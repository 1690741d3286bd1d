/* Widens scalar expressions to one lane for each iteration. */
#include "lower/vectorize.h"

#include "expr/simplify.h"

typedef struct widener {
  loom_knowledge *known;
  int variable, lanes;
  const loom_expr *mask; /* the lanes that the selects around this place leave on; NULL for all */
} widener;

static bool varies(const widener *w, const loom_expr *expr) {
  return (loom_about(expr)->variables & loom_bit(w->variable)) != 0;
}

/* Gives a scalar where all lanes would be the same. */
static const loom_expr *widen(loom_builder *builder, const loom_expr *expr, const widener *w);

static const loom_expr *all_lanes(loom_builder *builder, const loom_expr *expr, const widener *w) {
  return loom_broadcast(builder, widen(builder, expr, w), w->lanes);
}

static const loom_expr *first_lane(loom_builder *builder, const loom_expr *index,
                                   const widener *w) {
  const loom_expr *values[LOOM_MAX_VARIABLES] = {0};
  values[w->variable] = loom_index(builder, 0);
  return loom_simplify(builder, w->known, loom_substitute(builder, index, values, w->variable + 1));
}

/* Whether the index moves by a constant, and can be computed in lanes that are off. */
static bool has_stride(const loom_expr *index, const widener *w, int64_t *stride) {
  return loom_linear_stride(index, w->variable, stride) &&
         (w->mask == NULL || !loom_about(index)->loads);
}

static const loom_expr *widen_load(loom_builder *builder, const loom_expr *expr, const widener *w) {
  const loom_buffer *buffer = expr->load.buffer;
  const loom_expr *index = expr->load.index;
  loom_range range = loom_range_of(w->known, index);
  const loom_expr *mask = range.low >= 0 && range.high < buffer->count ? NULL : w->mask;
  int64_t stride = 0;
  if (!has_stride(index, w, &stride) || (stride != 1 && (stride != 0 || mask != NULL)))
    return loom_load_lanes(builder, buffer, all_lanes(builder, index, w), w->lanes, mask, false);
  if (stride == 0)
    return expr;
  int extra = 0;
  while (__builtin_popcount((unsigned)(w->lanes + extra)) > 1)
    extra++;
  bool may_widen =
      mask == NULL && buffer->scope != LOOM_SCOPE_REGISTER && range.high + extra < buffer->count;
  return loom_load_lanes(builder, buffer, first_lane(builder, index, w), w->lanes, mask, may_widen);
}

static const loom_expr *widen_select(loom_builder *builder, const loom_expr *expr,
                                     const widener *w) {
  const loom_expr *condition = widen(builder, expr->select.condition, w);
  widener taken = *w;
  widener other = *w;
  if (condition->type.lanes > 1) {
    const loom_expr *opposite = loom_unary(builder, LOOM_NOT, condition);
    taken.mask = w->mask != NULL ? loom_and(builder, w->mask, condition) : condition;
    other.mask = w->mask != NULL ? loom_and(builder, w->mask, opposite) : opposite;
  }
  return loom_select(builder, condition, all_lanes(builder, expr->select.if_true, &taken),
                     all_lanes(builder, expr->select.if_false, &other));
}

static const loom_expr *widen_child(loom_builder *builder, const loom_expr *expr, void *context) {
  return all_lanes(builder, expr, context);
}

static const loom_expr *widen(loom_builder *builder, const loom_expr *expr, const widener *w) {
  if (!varies(w, expr) && (w->mask == NULL || !loom_about(expr)->loads))
    return expr;
  int64_t stride = 0;
  if (expr->type.dtype == LOOM_INT64 && has_stride(expr, w, &stride))
    return loom_ramp(builder, first_lane(builder, expr, w), stride, w->lanes);
  if (expr->kind == LOOM_EXPR_LOAD)
    return widen_load(builder, expr, w);
  if (expr->kind == LOOM_EXPR_SELECT)
    return widen_select(builder, expr, w);
  return loom_expr_map(builder, expr, widen_child, (void *)w);
}

static const loom_stmt *widen_stmt(loom_builder *builder, const loom_stmt *stmt, const widener *w) {
  if (stmt->kind == LOOM_STMT_SEQUENCE)
    return loom_sequence(builder, widen_stmt(builder, stmt->sequence.first, w),
                         widen_stmt(builder, stmt->sequence.second, w));
  if (stmt->kind == LOOM_STMT_ALLOCATE)
    return loom_allocate(builder, stmt->allocate.buffer,
                         widen_stmt(builder, stmt->allocate.body, w));
  const loom_expr *index = stmt->store.index;
  int64_t stride = 0;
  bool consecutive = has_stride(index, w, &stride) && stride == 1;
  index = consecutive ? first_lane(builder, index, w) : all_lanes(builder, index, w);
  return loom_store(builder, stmt->store.buffer, index, all_lanes(builder, stmt->store.value, w),
                    stmt->store.stage);
}

static bool only_stores(const loom_stmt *stmt) {
  if (stmt->kind == LOOM_STMT_SEQUENCE)
    return only_stores(stmt->sequence.first) && only_stores(stmt->sequence.second);
  return stmt->kind == LOOM_STMT_ALLOCATE ? only_stores(stmt->allocate.body)
                                          : stmt->kind == LOOM_STMT_STORE;
}

bool loom_can_vectorize(const loom_stmt *loop) {
  return only_stores(loop->loop.body);
}

const loom_stmt *loom_vectorize_loop(loom_builder *builder, loom_knowledge *known,
                                     const loom_stmt *loop) {
  widener w = {known, loop->loop.variable, (int)loop->loop.extent->integer, NULL};
  loom_know_extent(known, w.variable, w.lanes);
  return widen_stmt(builder, loop->loop.body, &w);
}
