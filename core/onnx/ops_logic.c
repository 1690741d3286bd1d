/* Comparisons, Where, and the operators on bools and bits. */
#include <math.h>
#include <string.h>

#include "onnx/elementwise.h"

#define PRIMITIVE(name, op)                                                                        \
  static const loom_expr *name(loom_builder *builder, const loom_expr *a, const loom_expr *b) {    \
    return loom_binary(builder, op, a, b);                                                         \
  }
PRIMITIVE(either, LOOM_OR)
PRIMITIVE(bit_and, LOOM_BIT_AND)
PRIMITIVE(bit_or, LOOM_BIT_OR)
PRIMITIVE(bit_xor, LOOM_BIT_XOR)
#undef PRIMITIVE

static const loom_expr *greater(loom_builder *builder, const loom_expr *a, const loom_expr *b) {
  return loom_less(builder, b, a);
}

static const loom_expr *at_least(loom_builder *builder, const loom_expr *a, const loom_expr *b) {
  return loom_less_equal(builder, b, a);
}

static const loom_expr *just_one(loom_builder *builder, const loom_expr *a, const loom_expr *b) {
  return loom_equal(builder, loom_unary(builder, LOOM_NOT, a), b);
}

static const loom_expr *opposite(loom_onnx_node *node, const loom_expr *x) {
  return loom_unary(node->builder, LOOM_NOT, x);
}

static const loom_expr *bit_not(loom_onnx_node *node, const loom_expr *x) {
  return bit_xor(node->builder, x, loom_integer(node->builder, x->type.dtype, -1));
}

static const loom_expr *is_nan(loom_onnx_node *node, const loom_expr *x) {
  return opposite(node, loom_equal(node->builder, x, x));
}

static const loom_expr *is_infinite(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  const loom_expr *found = loom_integer(builder, LOOM_BOOL, false);
  if (loom_onnx_int(node, "detect_negative", 1) != 0)
    found = loom_equal(builder, x, loom_real(builder, -INFINITY));
  if (loom_onnx_int(node, "detect_positive", 1) != 0)
    found = either(builder, found, loom_equal(builder, x, loom_real(builder, INFINITY)));
  return found;
}

static loom_edge *build_where(loom_onnx_node *node) {
  const loom_expr *operands[3];
  loom_shape shape = loom_onnx_read_all(node, operands);
  return loom_onnx_map(node, &shape,
                       loom_select(node->builder, operands[0], operands[1], operands[2]));
}

/* A product or an exact quotient by a power of 2. A count that is negative or too large leaves
 * only copies of the sign, as does a shift of the sign bit to the right. */
static loom_edge *build_bit_shift(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  const char *direction = loom_onnx_string(node, "direction", "");
  bool left = strcmp(direction, "LEFT") == 0;
  LOOM_REQUIRE(node, left || strcmp(direction, "RIGHT") == 0, "'direction' must be LEFT or RIGHT");
  const loom_expr *operands[2];
  loom_shape shape = loom_onnx_read_all(node, operands);
  const loom_expr *x = operands[0], *count = operands[1];
  loom_dtype dtype = x->type.dtype;
  int64_t limit = 8 * (int64_t)loom_dtype_size(dtype) - !left;
  const loom_expr *fits =
      loom_and(builder, loom_less_equal(builder, loom_zero(builder, dtype), count),
               loom_less(builder, count, loom_integer(builder, dtype, limit)));
  const loom_expr *power = loom_onnx_integer_power(builder, loom_integer(builder, dtype, 2),
                                                   loom_cast(builder, LOOM_INT64, count));
  if (left)
    return loom_onnx_map(
        node, &shape,
        loom_select(builder, fits, loom_mul(builder, x, power), loom_zero(builder, dtype)));
  const loom_expr *kept = bit_and(builder, x, loom_unary(builder, LOOM_NEG, power));
  const loom_expr *sign =
      loom_unary(builder, LOOM_NEG, loom_cast(builder, dtype, loom_is_negative(builder, x)));
  return loom_onnx_map(
      node, &shape,
      loom_select(builder, fits, loom_binary(builder, LOOM_QUOTIENT, kept, power), sign));
}

const loom_onnx_op loom_onnx_logic_ops[] = {
    {"Equal", .since_opset = 1, .inputs = 2, .any_type = true, .combine = loom_equal},
    {"Less", .since_opset = 1, .inputs = 2, .any_type = true, .combine = loom_less},
    {"Greater", .since_opset = 1, .inputs = 2, .any_type = true, .combine = greater},
    {"LessOrEqual", .since_opset = 12, .inputs = 2, .any_type = true, .combine = loom_less_equal},
    {"GreaterOrEqual", .since_opset = 12, .inputs = 2, .any_type = true, .combine = at_least},
    {"IsNaN", .since_opset = 9, .inputs = 1, .map = is_nan},
    {"IsInf", .since_opset = 10, .inputs = 1, .map = is_infinite},
    {"Not", .since_opset = 1, .inputs = 1, .any_type = true, .map = opposite},
    {"And", .since_opset = 1, .inputs = 2, .any_type = true, .combine = loom_and},
    {"Or", .since_opset = 1, .inputs = 2, .any_type = true, .combine = either},
    {"Xor", .since_opset = 1, .inputs = 2, .any_type = true, .combine = just_one},
    {"Where", .since_opset = 9, .inputs = 3, .any_type = true, LOOM_ONNX_EACH(build_where)},
    {"BitwiseNot", .since_opset = 18, .inputs = 1, .any_type = true, .map = bit_not},
    {"BitwiseAnd", .since_opset = 18, .inputs = 2, .any_type = true, .combine = bit_and},
    {"BitwiseOr", .since_opset = 18, .inputs = 2, .any_type = true, .combine = bit_or},
    {"BitwiseXor", .since_opset = 18, .inputs = 2, .any_type = true, .combine = bit_xor},
    {"BitShift", .since_opset = 28, .inputs = 2, .any_type = true, LOOM_ONNX_EACH(build_bit_shift)},
    {0},
};
