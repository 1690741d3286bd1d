/* Takes index expressions apart into terms, and puts them together again. */
#include "expr/linear.h"

#include <string.h>

/* A total order on unequal atoms, but for colliding hashes, which only cost a simplification. */
static bool comes_before(const loom_expr *a, const loom_expr *b) {
  const loom_summary *of_a = loom_about(a);
  const loom_summary *of_b = loom_about(b);
  if (of_a->variables != of_b->variables)
    return of_a->variables < of_b->variables;
  return of_a->hash < of_b->hash;
}

void loom_linear_remove(loom_linear *linear, int term) {
  linear->count--;
  memmove(&linear->terms[term], &linear->terms[term + 1],
          (size_t)(linear->count - term) * sizeof(loom_term));
}

static bool add_term(loom_linear *linear, const loom_expr *atom, int64_t coefficient) {
  int place = 0;
  while (place < linear->count && comes_before(linear->terms[place].atom, atom))
    place++;
  loom_term *term = &linear->terms[place];
  if (place < linear->count && loom_expr_equal(term->atom, atom)) {
    if (__builtin_add_overflow(term->coefficient, coefficient, &term->coefficient))
      return false;
    if (term->coefficient == 0)
      loom_linear_remove(linear, place);
    return true;
  }
  if (linear->count == LOOM_MAX_TERMS)
    return false;
  memmove(term + 1, term, (size_t)(linear->count++ - place) * sizeof *term);
  *term = (loom_term){atom, coefficient};
  return true;
}

bool loom_linear_add(loom_linear *linear, const loom_expr *expr, int64_t scale) {
  int64_t product = 0;
  if (scale == 0 || scale == INT64_MIN)
    return scale == 0;
  if (expr->kind == LOOM_EXPR_INTEGER)
    return !__builtin_mul_overflow(expr->integer, scale, &product) &&
           !__builtin_add_overflow(linear->constant, product, &linear->constant);
  if (expr->kind != LOOM_EXPR_BINARY)
    return add_term(linear, expr, scale);
  const loom_expr *left = expr->binary.left;
  const loom_expr *right = expr->binary.right;
  if (expr->binary.op == LOOM_ADD || expr->binary.op == LOOM_SUB)
    return loom_linear_add(linear, left, scale) &&
           loom_linear_add(linear, right, expr->binary.op == LOOM_ADD ? scale : -scale);
  const loom_expr *factor = left->kind == LOOM_EXPR_INTEGER ? left : right;
  if (expr->binary.op != LOOM_MUL || factor->kind != LOOM_EXPR_INTEGER)
    return add_term(linear, expr, scale);
  return !__builtin_mul_overflow(factor->integer, scale, &product) &&
         loom_linear_add(linear, factor == left ? right : left, product);
}

void loom_linear_from(const loom_expr *expr, loom_linear *linear) {
  linear->count = 0;
  linear->constant = 0;
  if (loom_linear_add(linear, expr, 1))
    return;
  linear->count = 1;
  linear->constant = 0;
  linear->terms[0] = (loom_term){expr, 1};
}

void loom_linear_take(loom_linear *linear, uint64_t variables, loom_linear *taken) {
  int kept = 0;
  taken->count = 0;
  taken->constant = 0;
  for (int i = 0; i < linear->count; i++) {
    if (loom_about(linear->terms[i].atom)->variables & variables)
      taken->terms[taken->count++] = linear->terms[i];
    else
      linear->terms[kept++] = linear->terms[i];
  }
  linear->count = kept;
}

const loom_expr *loom_linear_expr(loom_builder *builder, const loom_linear *linear) {
  const loom_expr *sum = NULL;
  for (int i = 0; i < linear->count; i++) {
    const loom_expr *term = linear->terms[i].atom;
    if (linear->terms[i].coefficient != 1)
      term = loom_mul(builder, term, loom_index(builder, linear->terms[i].coefficient));
    sum = sum != NULL ? loom_add(builder, sum, term) : term;
  }
  if (sum != NULL && linear->constant == 0)
    return sum;
  const loom_expr *constant = loom_index(builder, linear->constant);
  return sum != NULL ? loom_add(builder, sum, constant) : constant;
}

bool loom_linear_stride(const loom_expr *expr, int variable, int64_t *stride) {
  loom_linear linear;
  loom_linear_from(expr, &linear);
  *stride = 0;
  for (int i = 0; i < linear.count; i++) {
    const loom_expr *atom = linear.terms[i].atom;
    if ((loom_about(atom)->variables & loom_bit(variable)) == 0)
      continue;
    if (atom->kind != LOOM_EXPR_VARIABLE)
      return false;
    *stride = linear.terms[i].coefficient;
  }
  return true;
}

const loom_expr *loom_flatten(loom_builder *builder, const loom_shape *shape,
                              const loom_expr *const *indices) {
  const loom_expr *offset = shape->rank > 0 ? indices[0] : loom_index(builder, 0);
  for (int axis = 1; axis < shape->rank; axis++) {
    offset = loom_mul(builder, offset, loom_index(builder, shape->extents[axis]));
    offset = loom_add(builder, offset, indices[axis]);
  }
  return offset;
}
