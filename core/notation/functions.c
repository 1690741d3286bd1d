/* What each operator and function of the notation comes to. */
#include "notation/functions.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/suggest.h"

enum { MAX_ARITY = 3, MAX_REAL_FACTORS = 8, MAX_WHOLE_FACTORS = 64 };

#define BUILD(name)                                                                                \
  static const loom_expr *name(loom_builder *builder,                                              \
                               __attribute__((unused)) const loom_function *row,                   \
                               const loom_expr *const *x)

static bool is_real(const loom_expr *value) {
  return value->type.dtype == LOOM_FLOAT32;
}

/* A later type holds the values of an earlier one. */
static int type_order(const loom_expr *value) {
  bool is_small = value->kind == LOOM_EXPR_INTEGER && value->integer == (int32_t)value->integer;
  if (value->type.dtype == LOOM_INT64)
    return is_small ? 1 : 3;
  if (value->type.dtype == LOOM_INT32)
    return 2;
  return is_real(value) ? 4 : 0;
}

void loom_promote(loom_builder *builder, const loom_expr **values, int count) {
  const loom_expr *widest = values[0];
  for (int i = 1; i < count; i++)
    if (type_order(values[i]) > type_order(widest))
      widest = values[i];
  for (int i = 0; i < count; i++)
    values[i] = loom_cast(builder, widest->type.dtype, values[i]);
}

const loom_expr *loom_as_number(loom_builder *builder, const loom_expr *value) {
  return value->type.dtype == LOOM_BOOL ? loom_cast(builder, LOOM_INT64, value) : value;
}

/* Refuses whole constants whose result would wrap round. */
static const loom_expr *combine(loom_builder *builder, loom_binary_op op, const loom_expr *left,
                                const loom_expr *right) {
  int64_t result = 0;
  if (left->kind == LOOM_EXPR_INTEGER && right->kind == LOOM_EXPR_INTEGER &&
      ((op == LOOM_ADD && __builtin_add_overflow(left->integer, right->integer, &result)) ||
       (op == LOOM_SUB && __builtin_sub_overflow(left->integer, right->integer, &result)) ||
       (op == LOOM_MUL && __builtin_mul_overflow(left->integer, right->integer, &result))))
    return loom_builder_fail(builder, LOOM_BAD_INPUT, "the result is too large for int64");
  return loom_binary(builder, op, left, right);
}

BUILD(unary) {
  return loom_unary(builder, (loom_unary_op)row->detail, x[0]);
}

BUILD(binary) {
  return combine(builder, (loom_binary_op)row->detail, x[0], x[1]);
}

BUILD(mirrored) {
  return loom_binary(builder, (loom_binary_op)row->detail, x[1], x[0]);
}

BUILD(converted) {
  return loom_cast(builder, (loom_dtype)row->detail, x[0]);
}

BUILD(unequal) {
  return loom_unary(builder, LOOM_NOT, loom_binary(builder, LOOM_EQUAL, x[0], x[1]));
}

BUILD(untrue) {
  return loom_unary(builder, LOOM_NOT, loom_cast(builder, LOOM_BOOL, x[0]));
}

BUILD(negated) {
  if (x[0]->kind == LOOM_EXPR_REAL)
    return loom_real(builder, -x[0]->real);
  return is_real(x[0]) ? loom_unary(builder, LOOM_NEG, x[0])
                       : combine(builder, LOOM_SUB, loom_zero(builder, x[0]->type.dtype), x[0]);
}

/* For whole numbers, in a form whose range is known, as reflected padding needs. */
BUILD(absolute) {
  if (is_real(x[0]))
    return loom_unary(builder, LOOM_ABS, x[0]);
  const loom_expr *zero = loom_zero(builder, x[0]->type.dtype);
  return loom_max(builder, loom_max(builder, x[0], negated(builder, row, x)), zero);
}

BUILD(rounded) {
  return is_real(x[0]) ? unary(builder, row, x) : x[0];
}

BUILD(floor_quotient) {
  const loom_expr *quotient = loom_div(builder, x[0], x[1]);
  return is_real(quotient) ? loom_unary(builder, LOOM_FLOOR, quotient) : quotient;
}

/* Passes on a NaN from either side; the operation alone does so from the right. */
static const loom_expr *extreme_of(loom_builder *builder, loom_binary_op op, const loom_expr *a,
                                   const loom_expr *b) {
  if (b->kind == LOOM_EXPR_REAL)
    return loom_binary(builder, op, b, a);
  const loom_expr *result = loom_binary(builder, op, a, b);
  if (!is_real(a) || a->kind == LOOM_EXPR_REAL)
    return result;
  return loom_select(builder, loom_binary(builder, LOOM_EQUAL, a, a), result, a);
}

BUILD(extreme) {
  return extreme_of(builder, (loom_binary_op)row->detail, x[0], x[1]);
}

BUILD(clamped) {
  return extreme_of(builder, LOOM_MIN, extreme_of(builder, LOOM_MAX, x[0], x[1]), x[2]);
}

BUILD(relu) {
  return loom_max(builder, loom_zero(builder, x[0]->type.dtype), x[0]);
}

BUILD(rsqrt) {
  return loom_div(builder, loom_real(builder, 1), loom_unary(builder, LOOM_SQRT, x[0]));
}

BUILD(sigmoid) {
  const loom_expr *one = loom_real(builder, 1);
  const loom_expr *decay = loom_unary(builder, LOOM_EXP, negated(builder, row, x));
  return loom_div(builder, one, loom_add(builder, one, decay));
}

BUILD(silu) {
  return loom_mul(builder, x[0], sigmoid(builder, row, x));
}

BUILD(gelu) {
  const loom_expr *spread =
      loom_unary(builder, LOOM_ERF, loom_mul(builder, x[0], loom_real(builder, M_SQRT1_2)));
  return loom_mul(builder, loom_mul(builder, x[0], loom_real(builder, 0.5)),
                  loom_add(builder, spread, loom_real(builder, 1)));
}

/* A small whole exponent makes a product, which is exact for whole numbers and fast for others. */
BUILD(power) {
  double exponent = x[1]->kind == LOOM_EXPR_REAL ? x[1]->real : NAN;
  if (x[1]->kind == LOOM_EXPR_INTEGER)
    exponent = (double)x[1]->integer;
  if (exponent != floor(exponent) || exponent < 1 ||
      exponent > (is_real(x[0]) ? MAX_REAL_FACTORS : MAX_WHOLE_FACTORS))
    return loom_binary(builder, LOOM_POW, loom_cast(builder, LOOM_FLOAT32, x[0]),
                       loom_cast(builder, LOOM_FLOAT32, x[1]));
  const loom_expr *result = x[0];
  for (int factors = 1; factors < (int)exponent; factors++)
    result = combine(builder, LOOM_MUL, result, x[0]);
  return result;
}

static const loom_function functions[] = {
    {"+", 2, LOOM_AS_NUMBERS, binary, LOOM_ADD},
    {"-", 2, LOOM_AS_NUMBERS, binary, LOOM_SUB},
    {"*", 2, LOOM_AS_NUMBERS, binary, LOOM_MUL},
    {"/", 2, LOOM_AS_REALS, binary, LOOM_DIV},
    {LOOM_INDEX_DIVISION, 2, LOOM_AS_NUMBERS, binary, LOOM_DIV},
    {"//", 2, LOOM_AS_NUMBERS, .build = floor_quotient},
    {"%", 2, LOOM_AS_NUMBERS, binary, LOOM_MOD},
    {"<", 2, LOOM_AS_NUMBERS, binary, LOOM_LESS},
    {"<=", 2, LOOM_AS_NUMBERS, binary, LOOM_LESS_EQUAL},
    {">", 2, LOOM_AS_NUMBERS, mirrored, LOOM_LESS},
    {">=", 2, LOOM_AS_NUMBERS, mirrored, LOOM_LESS_EQUAL},
    {"==", 2, LOOM_AS_NUMBERS, binary, LOOM_EQUAL},
    {"!=", 2, LOOM_AS_NUMBERS, .build = unequal},
    {"!", 1, LOOM_AS_GIVEN, .build = untrue},
    {"neg", 1, LOOM_AS_NUMBERS, .build = negated},
    {"abs", 1, LOOM_AS_NUMBERS, .build = absolute},
    {"floor", 1, LOOM_AS_NUMBERS, rounded, LOOM_FLOOR},
    {"ceil", 1, LOOM_AS_NUMBERS, rounded, LOOM_CEIL},
    {"round", 1, LOOM_AS_NUMBERS, rounded, LOOM_ROUND},
    {"max", 2, LOOM_AS_NUMBERS, extreme, LOOM_MAX},
    {"min", 2, LOOM_AS_NUMBERS, extreme, LOOM_MIN},
    {"clamp", 3, LOOM_AS_NUMBERS, .build = clamped},
    {"pow", 2, LOOM_AS_NUMBERS, .build = power},
    {"sqrt", 1, LOOM_AS_REALS, unary, LOOM_SQRT},
    {"rsqrt", 1, LOOM_AS_REALS, .build = rsqrt},
    {"exp", 1, LOOM_AS_REALS, unary, LOOM_EXP},
    {"log", 1, LOOM_AS_REALS, unary, LOOM_LOG},
    {"log1p", 1, LOOM_AS_REALS, unary, LOOM_LOG1P},
    {"sin", 1, LOOM_AS_REALS, unary, LOOM_SIN},
    {"cos", 1, LOOM_AS_REALS, unary, LOOM_COS},
    {"atan", 1, LOOM_AS_REALS, unary, LOOM_ATAN},
    {"tanh", 1, LOOM_AS_REALS, unary, LOOM_TANH},
    {"erf", 1, LOOM_AS_REALS, unary, LOOM_ERF},
    {"relu", 1, LOOM_AS_NUMBERS, .build = relu},
    {"sigmoid", 1, LOOM_AS_REALS, .build = sigmoid},
    {"silu", 1, LOOM_AS_REALS, .build = silu},
    {"gelu", 1, LOOM_AS_REALS, .build = gelu},
    {"float32", 1, LOOM_AS_GIVEN, converted, LOOM_FLOAT32},
    {"int64", 1, LOOM_AS_GIVEN, converted, LOOM_INT64},
    {"int32", 1, LOOM_AS_GIVEN, converted, LOOM_INT32},
    {"bool", 1, LOOM_AS_GIVEN, converted, LOOM_BOOL},
};

static const loom_reducer reducers[] = {
    {"sum", .op = LOOM_ADD},
    {"prod", .op = LOOM_MUL},
    {"max", .op = LOOM_MAX},
    {"min", .op = LOOM_MIN},
    {"mean", .op = LOOM_ADD, .averages = true},
};

const loom_function *loom_function_find(const char *name) {
  for (size_t i = 0; i < LOOM_COUNT(functions); i++)
    if (strcmp(functions[i].name, name) == 0)
      return &functions[i];
  return NULL;
}

const loom_reducer *loom_reducer_find(const char *name) {
  for (size_t i = 0; i < LOOM_COUNT(reducers); i++)
    if (strcmp(reducers[i].name, name) == 0)
      return &reducers[i];
  return NULL;
}

const char *loom_function_nearest(const char *name) {
  const char *names[LOOM_COUNT(reducers) + LOOM_COUNT(functions) + 2] = {"select", "where"};
  size_t count = 2;
  for (size_t i = 0; i < LOOM_COUNT(reducers); i++)
    names[count++] = reducers[i].name;
  for (size_t i = 0; i < LOOM_COUNT(functions); i++)
    if (isalpha((unsigned char)functions[i].name[0]))
      names[count++] = functions[i].name;
  return loom_nearest_name(name, names, count);
}

const loom_expr *loom_function_apply(loom_builder *builder, const loom_function *function,
                                     const loom_expr *const *operands) {
  const loom_expr *values[MAX_ARITY] = {operands[0]};
  for (int i = 0; i < function->arity; i++)
    values[i] = function->rule == LOOM_AS_REALS ? loom_cast(builder, LOOM_FLOAT32, operands[i])
                                                : operands[i];
  if (function->rule == LOOM_AS_NUMBERS) {
    loom_promote(builder, values, function->arity);
    for (int i = 0; i < function->arity; i++)
      values[i] = loom_as_number(builder, values[i]);
  }
  return function->build(builder, function, values);
}
