/* Functions of one number. Those that are composed are in forms that neither cancel for a tiny
 * argument nor overflow for a large one. */
#include <math.h>

#include "onnx/elementwise.h"

/* From here on, x * x + 1 rounds to x * x. */
#define LARGE 0x1p13

#define PRIMITIVE(name, op)                                                                        \
  static const loom_expr *name(loom_onnx_node *node, const loom_expr *x) {                         \
    return loom_unary(node->builder, op, x);                                                       \
  }
PRIMITIVE(absolute, LOOM_ABS)
PRIMITIVE(negated, LOOM_NEG)
PRIMITIVE(root, LOOM_SQRT)
PRIMITIVE(exponential, LOOM_EXP)
PRIMITIVE(logarithm, LOOM_LOG)
PRIMITIVE(log_of_one_plus, LOOM_LOG1P)
PRIMITIVE(rounded_down, LOOM_FLOOR)
PRIMITIVE(rounded_up, LOOM_CEIL)
PRIMITIVE(rounded, LOOM_ROUND)
PRIMITIVE(error_function, LOOM_ERF)
PRIMITIVE(sine, LOOM_SIN)
PRIMITIVE(cosine, LOOM_COS)
PRIMITIVE(arc_tangent, LOOM_ATAN)
PRIMITIVE(hyperbolic_tangent, LOOM_TANH)
#undef PRIMITIVE

/* 1 or -1; a zero or a NaN stays as it is. */
static const loom_expr *direction(loom_builder *builder, const loom_expr *x) {
  loom_dtype dtype = x->type.dtype;
  const loom_expr *is_positive = loom_less(builder, loom_zero(builder, dtype), x);
  return loom_select(builder, loom_is_negative(builder, x), loom_integer(builder, dtype, -1),
                     loom_select(builder, is_positive, loom_integer(builder, dtype, 1), x));
}

/* Adding 0 turns -0 into 0. */
static const loom_expr *sign(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  return loom_add(builder, direction(builder, x), loom_zero(builder, x->type.dtype));
}

static const loom_expr *reciprocal(loom_onnx_node *node, const loom_expr *x) {
  return loom_div(node->builder, loom_real(node->builder, 1), x);
}

static const loom_expr *exponential_less_one(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  return loom_mul(builder, hyperbolic_tangent(node, loom_scaled(builder, 0.5, x)),
                  loom_plus(builder, exponential(node, x), 1));
}

static const loom_expr *one_minus(loom_builder *builder, const loom_expr *x) {
  return loom_sub(builder, loom_real(builder, 1), x);
}

static const loom_expr *tangent(loom_onnx_node *node, const loom_expr *x) {
  return loom_div(node->builder, sine(node, x), cosine(node, x));
}

static const loom_expr *arc_sine(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  const loom_expr *square = loom_mul(builder, one_minus(builder, x), loom_plus(builder, x, 1));
  return arc_tangent(node, loom_div(builder, x, root(node, square)));
}

static const loom_expr *arc_cosine(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  const loom_expr *ratio = loom_div(builder, one_minus(builder, x), loom_plus(builder, x, 1));
  return loom_scaled(builder, 2, arc_tangent(node, root(node, ratio)));
}

/* From exp(|x| / 2), as exp(|x|) overflows before the result does. */
static const loom_expr *hyperbolic_cosine(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  const loom_expr *factor = exponential(node, loom_scaled(builder, 0.5, absolute(node, x)));
  const loom_expr *growing = loom_mul(builder, loom_scaled(builder, 0.5, factor), factor);
  return loom_add(builder, growing, loom_div(builder, loom_real(builder, 0.25), growing));
}

static const loom_expr *hyperbolic_sine(loom_onnx_node *node, const loom_expr *x) {
  return loom_mul(node->builder, hyperbolic_tangent(node, x), hyperbolic_cosine(node, x));
}

/* log(1 + excess), which for a large x is log(2x). */
static const loom_expr *area(loom_onnx_node *node, const loom_expr *x, const loom_expr *excess) {
  loom_builder *builder = node->builder;
  return loom_select(builder, loom_less(builder, x, loom_real(builder, LARGE)),
                     log_of_one_plus(node, excess), loom_plus(builder, logarithm(node, x), M_LN2));
}

static const loom_expr *area_sine(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  const loom_expr *size = absolute(node, x);
  const loom_expr *square = loom_mul(builder, x, x);
  const loom_expr *divisor = loom_plus(builder, root(node, loom_plus(builder, square, 1)), 1);
  const loom_expr *excess = loom_add(builder, size, loom_div(builder, square, divisor));
  return loom_mul(builder, direction(builder, x), area(node, size, excess));
}

static const loom_expr *area_cosine(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  const loom_expr *above = loom_plus(builder, x, -1);
  const loom_expr *side =
      loom_mul(builder, root(node, above), root(node, loom_plus(builder, x, 1)));
  return area(node, x, loom_add(builder, above, side));
}

static const loom_expr *area_tangent(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  const loom_expr *size = absolute(node, x);
  const loom_expr *excess =
      loom_div(builder, loom_scaled(builder, 2, size), one_minus(builder, size));
  return loom_mul(builder, loom_scaled(builder, 0.5, direction(builder, x)),
                  log_of_one_plus(node, excess));
}

const loom_onnx_op loom_onnx_maths_ops[] = {
    {"Abs", .since_opset = 6, .inputs = 1, .any_type = true, .map = absolute},
    {"Neg", .since_opset = 6, .inputs = 1, .any_type = true, .map = negated},
    {"Sign", .since_opset = 9, .inputs = 1, .any_type = true, .map = sign},
    {"Sqrt", .since_opset = 6, .inputs = 1, .map = root},
    {"Reciprocal", .since_opset = 6, .inputs = 1, .map = reciprocal},
    {"Exp", .since_opset = 6, .inputs = 1, .map = exponential},
    {"Expm1", .since_opset = 29, .inputs = 1, .map = exponential_less_one},
    {"Log", .since_opset = 6, .inputs = 1, .map = logarithm},
    {"Log1p", .since_opset = 29, .inputs = 1, .map = log_of_one_plus},
    {"Floor", .since_opset = 6, .inputs = 1, .map = rounded_down},
    {"Ceil", .since_opset = 6, .inputs = 1, .map = rounded_up},
    {"Round", .since_opset = 11, .inputs = 1, .map = rounded},
    {"Erf", .since_opset = 9, .inputs = 1, .map = error_function},
    {"Sin", .since_opset = 7, .inputs = 1, .map = sine},
    {"Cos", .since_opset = 7, .inputs = 1, .map = cosine},
    {"Tan", .since_opset = 7, .inputs = 1, .map = tangent},
    {"Asin", .since_opset = 7, .inputs = 1, .map = arc_sine},
    {"Acos", .since_opset = 7, .inputs = 1, .map = arc_cosine},
    {"Atan", .since_opset = 7, .inputs = 1, .map = arc_tangent},
    {"Sinh", .since_opset = 9, .inputs = 1, .map = hyperbolic_sine},
    {"Cosh", .since_opset = 9, .inputs = 1, .map = hyperbolic_cosine},
    {"Tanh", .since_opset = 6, .inputs = 1, .map = hyperbolic_tangent},
    {"Asinh", .since_opset = 9, .inputs = 1, .map = area_sine},
    {"Acosh", .since_opset = 9, .inputs = 1, .map = area_cosine},
    {"Atanh", .since_opset = 9, .inputs = 1, .map = area_tangent},
    {0},
};
