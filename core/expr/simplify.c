/* Rewrites that use the ranges of indices. */
#include "expr/simplify.h"

#include "base/numbers.h"

static const loom_expr *simplify(loom_builder *builder, const loom_expr *expr, void *context);

static bool is_single(loom_range range) {
  return range.low == range.high && range.low > -LOOM_UNBOUNDED && range.low < LOOM_UNBOUNDED;
}

/* Splits a sum into `multiples` * divisor + `rest`. */
static void separate(const loom_linear *sum, int64_t divisor, loom_linear *multiples,
                     loom_linear *rest) {
  multiples->count = rest->count = 0;
  multiples->constant = loom_floor_div(sum->constant, divisor);
  rest->constant = loom_floor_mod(sum->constant, divisor);
  for (int i = 0; i < sum->count; i++) {
    loom_term term = sum->terms[i];
    if (term.coefficient % divisor == 0)
      multiples->terms[multiples->count++] = (loom_term){term.atom, term.coefficient / divisor};
    else
      rest->terms[rest->count++] = term;
  }
}

static const loom_expr *divide(loom_builder *builder, const loom_knowledge *known,
                               loom_binary_op op, const loom_linear *sum, int64_t divisor);

/* Cancels a factor that all but some small terms share: with v < 16, (16 * a + v) / 32 is a / 2.
 * NULL where there is none. */
static const loom_expr *cancel_factor(loom_builder *builder, const loom_knowledge *known,
                                      loom_binary_op op, const loom_linear *sum, int64_t divisor) {
  for (int i = 0; i < sum->count; i++) {
    int64_t factor = loom_gcd(divisor, sum->terms[i].coefficient % divisor);
    if (factor == 1)
      continue;
    loom_linear large;
    loom_linear small;
    separate(sum, factor, &large, &small);
    loom_range range = loom_range_of_linear(known, &small);
    if (range.low < 0 || range.high >= factor)
      continue;
    const loom_expr *reduced = divide(builder, known, op, &large, divisor / factor);
    if (op == LOOM_DIV)
      return reduced;
    return loom_add(builder, loom_mul(builder, reduced, loom_index(builder, factor)),
                    loom_linear_expr(builder, &small));
  }
  return NULL;
}

/* Quotient and remainder take the same path, so that join_digits finds them again. */
static const loom_expr *divide(loom_builder *builder, const loom_knowledge *known,
                               loom_binary_op op, const loom_linear *sum, int64_t divisor) {
  loom_linear multiples;
  loom_linear rest;
  separate(sum, divisor, &multiples, &rest);
  loom_range range = loom_range_of_linear(known, &rest);
  int64_t quotient = loom_floor_div(range.low, divisor);
  const loom_expr *result = NULL;
  if (range.low > -LOOM_UNBOUNDED && range.high < LOOM_UNBOUNDED &&
      quotient == loom_floor_div(range.high, divisor)) {
    rest.constant -= quotient * divisor;
    result = op == LOOM_DIV ? loom_index(builder, quotient) : loom_linear_expr(builder, &rest);
  } else {
    result = cancel_factor(builder, known, op, &rest, divisor);
  }
  if (result == NULL)
    result =
        loom_binary(builder, op, loom_linear_expr(builder, &rest), loom_index(builder, divisor));
  return op == LOOM_DIV ? loom_add(builder, loom_linear_expr(builder, &multiples), result) : result;
}

/* x / c * c + x % c is x: this is what makes fused loops over contiguous axes cost nothing. */
static bool join_digits(loom_linear *sum) {
  for (int i = 0; i < sum->count; i++) {
    loom_term low = sum->terms[i];
    for (int j = 0; loom_is_binary(low.atom, LOOM_MOD) && j < sum->count; j++) {
      loom_term high = sum->terms[j];
      int64_t divisor = low.atom->binary.right->integer;
      if (!loom_is_binary(high.atom, LOOM_DIV) || high.atom->binary.right->integer != divisor ||
          high.coefficient % divisor != 0 || high.coefficient / divisor != low.coefficient ||
          !loom_expr_equal(high.atom->binary.left, low.atom->binary.left))
        continue;
      loom_linear joined = *sum;
      loom_linear_remove(&joined, i > j ? i : j);
      loom_linear_remove(&joined, i > j ? j : i);
      if (!loom_linear_add(&joined, low.atom->binary.left, low.coefficient))
        return false;
      *sum = joined;
      return true;
    }
  }
  return false;
}

static bool is_of_indices(const loom_expr *expr) {
  return loom_about(expr)->tensors == 0 && !loom_about(expr)->loads;
}

static const loom_expr *simplify_select(loom_builder *builder, loom_knowledge *known,
                                        const loom_expr *expr) {
  const loom_expr *condition = simplify(builder, expr->select.condition, known);
  const loom_expr *sides[2] = {expr->select.if_false, expr->select.if_true};
  if (condition->kind == LOOM_EXPR_INTEGER)
    return simplify(builder, sides[condition->integer != 0], known);
  for (int truth = 0; truth < 2; truth++) {
    const struct loom_fact *facts = known->facts;
    if (loom_about(sides[truth])->variables != 0)
      loom_assume(builder, known, condition, truth);
    sides[truth] = simplify(builder, sides[truth], known);
    known->facts = facts;
  }
  /* One padding inside another is one padding. */
  const loom_expr *inner = sides[1];
  if (inner->kind == LOOM_EXPR_SELECT && sides[0]->kind == LOOM_EXPR_REAL &&
      loom_expr_equal(inner->select.if_false, sides[0]) && is_of_indices(inner->select.condition))
    return loom_select(builder, loom_and(builder, condition, inner->select.condition),
                       inner->select.if_true, sides[0]);
  return loom_select(builder, condition, sides[1], sides[0]);
}

/* A comparison, minimum or maximum of indices whose order may be known. */
static const loom_expr *simplify_order(loom_builder *builder, const loom_knowledge *known,
                                       const loom_expr *expr) {
  loom_binary_op op = expr->binary.op;
  loom_range gap = loom_range_between(known, expr->binary.left, expr->binary.right);
  if ((op == LOOM_MIN || op == LOOM_MAX) && (gap.high <= 0 || gap.low >= 0))
    return (gap.high <= 0) == (op == LOOM_MIN) ? expr->binary.left : expr->binary.right;
  if (op == LOOM_LESS && (gap.high < 0 || gap.low >= 0))
    return loom_integer(builder, LOOM_BOOL, gap.high < 0);
  if (op == LOOM_LESS_EQUAL && (gap.high <= 0 || gap.low > 0))
    return loom_integer(builder, LOOM_BOOL, gap.high <= 0);
  if (op == LOOM_EQUAL && (gap.high < 0 || gap.low > 0 || gap.low == gap.high))
    return loom_integer(builder, LOOM_BOOL, gap.low == 0 && gap.high == 0);
  return expr;
}

/* Anything that is not itself a sum. */
static const loom_expr *simplify_atom(loom_builder *builder, loom_knowledge *known,
                                      const loom_expr *expr) {
  if (expr->kind == LOOM_EXPR_VARIABLE) {
    loom_range range = known->variables[expr->variable];
    return is_single(range) ? loom_index(builder, range.low) : expr;
  }
  if (expr->kind == LOOM_EXPR_SELECT)
    return simplify_select(builder, known, expr);
  expr = loom_expr_map(builder, expr, simplify, known);
  if (expr->kind != LOOM_EXPR_BINARY || expr->binary.left->type.dtype != LOOM_INT64)
    return expr;
  if (expr->binary.op != LOOM_DIV && expr->binary.op != LOOM_MOD)
    return simplify_order(builder, known, expr);
  loom_linear sum;
  loom_linear_from(expr->binary.left, &sum);
  return divide(builder, known, expr->binary.op, &sum, expr->binary.right->integer);
}

static const loom_expr *simplify_index(loom_builder *builder, loom_knowledge *known,
                                       const loom_expr *expr) {
  loom_linear written;
  loom_linear sum;
  loom_linear_from(expr, &written);
  sum.count = 0;
  sum.constant = written.constant;
  for (int i = 0; i < written.count; i++) {
    const loom_expr *atom = simplify_atom(builder, known, written.terms[i].atom);
    if (!loom_linear_add(&sum, atom, written.terms[i].coefficient))
      return loom_expr_map(builder, expr, simplify, known);
  }
  while (join_digits(&sum))
    continue;
  loom_range range = loom_range_of_linear(known, &sum);
  return is_single(range) ? loom_index(builder, range.low) : loom_linear_expr(builder, &sum);
}

static const loom_expr *simplify(loom_builder *builder, const loom_expr *expr, void *context) {
  if (expr->kind == LOOM_EXPR_INTEGER || expr->kind == LOOM_EXPR_REAL)
    return expr;
  if (expr->type.dtype == LOOM_INT64)
    return simplify_index(builder, context, expr);
  return simplify_atom(builder, context, expr);
}

const loom_expr *loom_simplify(loom_builder *builder, loom_knowledge *known,
                               const loom_expr *expr) {
  return simplify(builder, expr, known);
}
