/* Compares, visits and rewrites expression trees. */
#include <string.h>

#include "expr/expr.h"

uint64_t loom_expr_detail(const loom_expr *expr) {
  uint64_t bits = 0;
  switch (expr->kind) {
  case LOOM_EXPR_INTEGER:
    return (uint64_t)expr->integer;
  case LOOM_EXPR_REAL:
    memcpy(&bits, &expr->real, sizeof bits);
    return bits;
  case LOOM_EXPR_VARIABLE:
    return (uint64_t)expr->variable;
  case LOOM_EXPR_UNARY:
    return expr->unary.op;
  case LOOM_EXPR_BINARY:
    return expr->binary.op;
  case LOOM_EXPR_READ:
    return (uint64_t)expr->read.component * LOOM_MAX_TENSORS + (uint64_t)expr->read.tensor;
  case LOOM_EXPR_LOAD:
    return (uintptr_t)expr->load.buffer;
  case LOOM_EXPR_RAMP:
    return (uint64_t)expr->ramp.stride;
  case LOOM_EXPR_SELECT:
  case LOOM_EXPR_CAST:
  case LOOM_EXPR_BROADCAST:
    break;
  }
  return 0;
}

int loom_expr_children(const loom_expr *expr, const loom_expr *children[LOOM_MAX_CHILDREN]) {
  switch (expr->kind) {
  case LOOM_EXPR_INTEGER:
  case LOOM_EXPR_REAL:
  case LOOM_EXPR_VARIABLE:
    break;
  case LOOM_EXPR_UNARY:
    children[0] = expr->unary.operand;
    return 1;
  case LOOM_EXPR_BINARY:
    children[0] = expr->binary.left;
    children[1] = expr->binary.right;
    return 2;
  case LOOM_EXPR_SELECT:
    children[0] = expr->select.condition;
    children[1] = expr->select.if_true;
    children[2] = expr->select.if_false;
    return 3;
  case LOOM_EXPR_CAST:
  case LOOM_EXPR_BROADCAST:
    children[0] = expr->operand;
    return 1;
  case LOOM_EXPR_READ:
    for (int axis = 0; axis < expr->read.rank; axis++)
      children[axis] = expr->read.indices[axis];
    return expr->read.rank;
  case LOOM_EXPR_LOAD:
    children[0] = expr->load.index;
    children[1] = expr->load.mask;
    return expr->load.mask != NULL ? 2 : 1;
  case LOOM_EXPR_RAMP:
    children[0] = expr->ramp.base;
    return 1;
  }
  return 0;
}

bool loom_expr_equal(const loom_expr *a, const loom_expr *b) {
  if (a == b)
    return true;
  if (loom_about(a)->hash != loom_about(b)->hash || a->kind != b->kind ||
      a->type.dtype != b->type.dtype || a->type.lanes != b->type.lanes ||
      loom_expr_detail(a) != loom_expr_detail(b))
    return false;
  const loom_expr *of_a[LOOM_MAX_CHILDREN];
  const loom_expr *of_b[LOOM_MAX_CHILDREN];
  int count = loom_expr_children(a, of_a);
  bool equal = count == loom_expr_children(b, of_b);
  for (int i = 0; equal && i < count; i++)
    equal = loom_expr_equal(of_a[i], of_b[i]);
  return equal;
}

static const loom_expr *with_children(loom_builder *builder, const loom_expr *expr,
                                      const loom_expr *const *children) {
  switch (expr->kind) {
  case LOOM_EXPR_INTEGER:
  case LOOM_EXPR_REAL:
  case LOOM_EXPR_VARIABLE:
    break;
  case LOOM_EXPR_UNARY:
    return loom_unary(builder, expr->unary.op, children[0]);
  case LOOM_EXPR_BINARY:
    return loom_binary(builder, expr->binary.op, children[0], children[1]);
  case LOOM_EXPR_SELECT:
    return loom_select(builder, children[0], children[1], children[2]);
  case LOOM_EXPR_CAST:
    return loom_cast(builder, expr->type.dtype, children[0]);
  case LOOM_EXPR_READ:
    return loom_read(builder, expr->type.dtype, expr->read.tensor, expr->read.component,
                     expr->read.rank, children);
  case LOOM_EXPR_LOAD:
    return loom_load_lanes(builder, expr->load.buffer, children[0], expr->type.lanes, children[1],
                           expr->load.may_widen);
  case LOOM_EXPR_BROADCAST:
    return loom_broadcast(builder, children[0], expr->type.lanes);
  case LOOM_EXPR_RAMP:
    return loom_ramp(builder, children[0], expr->ramp.stride, expr->type.lanes);
  }
  return expr;
}

const loom_expr *loom_expr_map(loom_builder *builder, const loom_expr *expr, loom_rewrite *rewrite,
                               void *context) {
  const loom_expr *children[LOOM_MAX_CHILDREN];
  int count = loom_expr_children(expr, children);
  bool changed = false;
  for (int i = 0; i < count; i++) {
    const loom_expr *child = rewrite(builder, children[i], context);
    changed |= child != children[i];
    children[i] = child;
  }
  return changed ? with_children(builder, expr, children) : expr;
}

typedef struct substitution {
  const loom_expr *const *values;
  uint64_t variables;
} substitution;

static const loom_expr *substitute(loom_builder *builder, const loom_expr *expr, void *context) {
  const substitution *change = context;
  if ((loom_about(expr)->variables & change->variables) == 0)
    return expr;
  if (expr->kind == LOOM_EXPR_VARIABLE)
    return change->values[expr->variable];
  return loom_expr_map(builder, expr, substitute, context);
}

const loom_expr *loom_substitute(loom_builder *builder, const loom_expr *expr,
                                 const loom_expr *const *values, int count) {
  substitution change = {values, 0};
  for (int variable = 0; variable < count; variable++)
    change.variables |= values[variable] != NULL ? loom_bit(variable) : 0;
  return substitute(builder, expr, &change);
}

static void gather_reads(const loom_expr *expr, uint64_t tensors, loom_reads *reads) {
  if ((loom_about(expr)->tensors & tensors) == 0)
    return;
  const loom_expr *children[LOOM_MAX_CHILDREN];
  int count = loom_expr_children(expr, children);
  for (int i = 0; i < count; i++)
    gather_reads(children[i], tensors, reads);
  if (expr->kind != LOOM_EXPR_READ || (loom_bit(expr->read.tensor) & tensors) == 0)
    return;
  for (int i = 0; i < reads->count; i++)
    if (loom_expr_equal(reads->items[i], expr))
      return;
  if (reads->count == (int)LOOM_COUNT(reads->items))
    reads->overflowed = true;
  else
    reads->items[reads->count++] = expr;
}

void loom_find_reads(const loom_expr *const *exprs, int count, uint64_t tensors,
                     loom_reads *reads) {
  reads->count = 0;
  reads->overflowed = false;
  for (int i = 0; i < count; i++)
    gather_reads(exprs[i], tensors, reads);
}

static const loom_expr *renumber(loom_builder *builder, const loom_expr *expr, void *numbers) {
  expr = loom_expr_map(builder, expr, renumber, numbers);
  if (expr->kind != LOOM_EXPR_READ)
    return expr;
  return loom_read(builder, expr->type.dtype, ((const int *)numbers)[expr->read.tensor],
                   expr->read.component, expr->read.rank, expr->read.indices);
}

const loom_expr *loom_renumber_reads(loom_builder *builder, const loom_expr *expr,
                                     const int *numbers) {
  return renumber(builder, expr, (void *)numbers);
}
