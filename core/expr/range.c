/* Interval arithmetic, sharpened by facts about whole sums. */
#include "expr/range.h"

#include "base/numbers.h"

/* A range for a sum of terms whose coefficients share no factor, the first being positive. */
typedef struct loom_fact {
  const struct loom_fact *earlier;
  loom_range range;
  int count;
  loom_term terms[];
} fact;

static const loom_range anything = {-LOOM_UNBOUNDED, LOOM_UNBOUNDED};

static bool is_bounded(int64_t bound) {
  return bound > -LOOM_UNBOUNDED && bound < LOOM_UNBOUNDED;
}

/* Arithmetic on a value with no bound may wrap round, so nothing is known of its result. */
static loom_range checked(int64_t low, int64_t high) {
  return is_bounded(low) && is_bounded(high) ? (loom_range){low, high} : anything;
}

static loom_range sum(loom_range a, loom_range b) {
  if (!is_bounded(a.low) || !is_bounded(a.high) || !is_bounded(b.low) || !is_bounded(b.high))
    return anything;
  return checked(a.low + b.low, a.high + b.high);
}

static loom_range scaled(loom_range range, int64_t factor) {
  int64_t a = 0;
  int64_t b = 0;
  if (__builtin_mul_overflow(range.low, factor, &a) ||
      __builtin_mul_overflow(range.high, factor, &b))
    return anything;
  return checked(loom_least(a, b), loom_most(a, b));
}

static loom_range hull(loom_range a, loom_range b) {
  return (loom_range){loom_least(a.low, b.low), loom_most(a.high, b.high)};
}

static loom_range overlap(loom_range a, loom_range b) {
  return (loom_range){loom_most(a.low, b.low), loom_least(a.high, b.high)};
}

static loom_range range_of_binary(const loom_knowledge *known, const loom_expr *atom) {
  loom_range left = loom_range_of(known, atom->binary.left);
  loom_range right = loom_range_of(known, atom->binary.right);
  loom_binary_op op = atom->binary.op;
  if (op == LOOM_MIN)
    return (loom_range){loom_least(left.low, right.low), loom_least(left.high, right.high)};
  if (op == LOOM_MAX)
    return (loom_range){loom_most(left.low, right.low), loom_most(left.high, right.high)};
  if (op == LOOM_MOD && is_bounded(right.high))
    return (loom_range){0, right.high - 1};
  if (!is_bounded(left.low) || !is_bounded(left.high) || !is_bounded(right.low) ||
      !is_bounded(right.high))
    return anything;
  if (op == LOOM_DIV)
    return (loom_range){loom_floor_div(left.low, right.low), loom_floor_div(left.high, right.low)};
  return op == LOOM_MUL ? hull(scaled(left, right.low), scaled(left, right.high)) : anything;
}

static loom_range range_of_atom(const loom_knowledge *known, const loom_expr *atom) {
  loom_range range = anything;
  if (atom->kind == LOOM_EXPR_VARIABLE)
    range = known->variables[atom->variable];
  else if (atom->kind == LOOM_EXPR_BINARY)
    range = range_of_binary(known, atom);
  else if (atom->kind == LOOM_EXPR_SELECT)
    range = hull(loom_range_of(known, atom->select.if_true),
                 loom_range_of(known, atom->select.if_false));
  for (const fact *about = known->facts; about != NULL; about = about->earlier)
    if (about->count == 1 && loom_expr_equal(about->terms[0].atom, atom))
      return overlap(range, about->range);
  return range;
}

/* The sum's range, where it holds a multiple of the fact's terms. `parts` are its terms' ranges. */
static loom_range range_by_fact(const loom_linear *linear, const loom_range *parts,
                                const fact *about) {
  loom_range rest = checked(linear->constant, linear->constant);
  int64_t multiple = 0;
  int matched = 0;
  for (int i = 0; i < linear->count; i++) {
    if (matched == about->count ||
        !loom_expr_equal(linear->terms[i].atom, about->terms[matched].atom)) {
      rest = sum(rest, parts[i]);
      continue;
    }
    int64_t expected = about->terms[matched].coefficient;
    if (matched++ == 0)
      multiple = linear->terms[i].coefficient / expected;
    if (__builtin_mul_overflow(expected, multiple, &expected) ||
        expected != linear->terms[i].coefficient)
      return anything;
  }
  return matched == about->count ? sum(rest, scaled(about->range, multiple)) : anything;
}

loom_range loom_range_of_linear(const loom_knowledge *known, const loom_linear *linear) {
  if (linear->count == 1 && linear->constant == 0 && linear->terms[0].coefficient == 1)
    return range_of_atom(known, linear->terms[0].atom);
  loom_range parts[LOOM_MAX_TERMS];
  loom_range range = checked(linear->constant, linear->constant);
  for (int i = 0; i < linear->count; i++) {
    parts[i] = scaled(range_of_atom(known, linear->terms[i].atom), linear->terms[i].coefficient);
    range = sum(range, parts[i]);
  }
  for (const fact *about = known->facts; about != NULL; about = about->earlier)
    if (about->count > 1 && about->count <= linear->count)
      range = overlap(range, range_by_fact(linear, parts, about));
  return range;
}

loom_range loom_range_of(const loom_knowledge *known, const loom_expr *expr) {
  if (expr->kind == LOOM_EXPR_INTEGER)
    return checked(expr->integer, expr->integer);
  loom_linear linear;
  loom_linear_from(expr, &linear);
  return loom_range_of_linear(known, &linear);
}

static bool subtract(const loom_expr *left, const loom_expr *right, loom_linear *difference) {
  loom_linear_from(left, difference);
  return loom_linear_add(difference, right, -1) && is_bounded(difference->constant);
}

loom_range loom_range_between(const loom_knowledge *known, const loom_expr *left,
                              const loom_expr *right) {
  loom_linear difference;
  return subtract(left, right, &difference) ? loom_range_of_linear(known, &difference) : anything;
}

/* Learns that left - right <= most. */
static void assume_at_most(loom_builder *builder, loom_knowledge *known, const loom_expr *left,
                           const loom_expr *right, int64_t most) {
  loom_linear terms;
  if (!subtract(left, right, &terms) || terms.count == 0)
    return;
  int64_t factor = 0;
  for (int i = 0; i < terms.count; i++) {
    if (!is_bounded(terms.terms[i].coefficient))
      return;
    factor = loom_gcd(factor, terms.terms[i].coefficient);
  }
  int64_t bound = loom_floor_div(most - terms.constant, factor);
  bool flipped = terms.terms[0].coefficient < 0;
  fact *made = loom_builder_alloc(builder, 1, sizeof *made + terms.count * sizeof(loom_term));
  if (made == NULL)
    return;
  for (int i = 0; i < terms.count; i++) {
    terms.terms[i].coefficient /= flipped ? -factor : factor;
    made->terms[i] = terms.terms[i];
  }
  terms.constant = 0;
  loom_range learnt =
      flipped ? (loom_range){-bound, anything.high} : (loom_range){anything.low, bound};
  made->range = overlap(learnt, loom_range_of_linear(known, &terms));
  made->count = terms.count;
  made->earlier = known->facts;
  known->facts = made;
}

void loom_assume(loom_builder *builder, loom_knowledge *known, const loom_expr *condition,
                 bool truth) {
  if (condition->kind == LOOM_EXPR_UNARY)
    loom_assume(builder, known, condition->unary.operand, !truth);
  if (condition->kind != LOOM_EXPR_BINARY)
    return;
  loom_binary_op op = condition->binary.op;
  const loom_expr *left = condition->binary.left;
  const loom_expr *right = condition->binary.right;
  if (op == (truth ? LOOM_AND : LOOM_OR)) {
    loom_assume(builder, known, left, truth);
    loom_assume(builder, known, right, truth);
  }
  if (left->type.dtype != LOOM_INT64)
    return;
  if (truth)
    assume_at_most(builder, known, left, right, op == LOOM_LESS ? -1 : 0);
  if (truth ? op == LOOM_EQUAL : op != LOOM_EQUAL)
    assume_at_most(builder, known, right, left, op == LOOM_LESS_EQUAL ? -1 : 0);
}

bool loom_is_unreachable(const loom_knowledge *known) {
  for (const fact *about = known->facts; about != NULL; about = about->earlier)
    if (about->range.low > about->range.high)
      return true;
  return false;
}
