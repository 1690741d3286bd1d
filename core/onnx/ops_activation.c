/* Activations. A bound stands on the left of min and max, so that a NaN is passed on. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "onnx/elementwise.h"

/* A further input's element. It broadcasts to the first input's shape, and cannot widen that. */
static const loom_expr *read_beside(loom_onnx_node *node, int input) {
  return loom_onnx_read(node, node->inputs[input], &node->inputs[0]->shape);
}

static const loom_expr *relu(loom_onnx_node *node, const loom_expr *x) {
  return loom_max(node->builder, loom_zero(node->builder, x->type.dtype), x);
}

static const loom_expr *leak(loom_builder *builder, const loom_expr *x, const loom_expr *slope) {
  return loom_select(builder, loom_is_negative(builder, x), loom_mul(builder, slope, x), x);
}

static const loom_expr *leaky_relu(loom_onnx_node *node, const loom_expr *x) {
  return leak(node->builder, x, loom_onnx_literal(node, "alpha", 0.01F));
}

/* Before opset 7, a list of slopes has one for each channel. */
static const loom_expr *parametric_relu(loom_onnx_node *node, const loom_expr *x) {
  const loom_shape *shape = &node->inputs[0]->shape;
  loom_edge *slope = node->inputs[1];
  if (node->opset < 7 && shape->rank >= 2 && slope->shape.rank == 1 &&
      slope->shape.extents[0] == shape->extents[1])
    return leak(node->builder, x, loom_layer_channel(node->layer, slope));
  return leak(node->builder, x, read_beside(node, 1));
}

static const loom_expr *thresholded_relu(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  return loom_select(builder, loom_less(builder, loom_onnx_literal(node, "alpha", 1), x), x,
                     loom_real(builder, 0));
}

static const loom_expr *shrink(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  float bias = loom_onnx_float(node, "bias", 0), bound = loom_onnx_float(node, "lambd", 0.5F);
  const loom_expr *above = loom_select(builder, loom_less(builder, loom_real(builder, bound), x),
                                       loom_plus(builder, x, -bias), loom_real(builder, 0));
  return loom_select(builder, loom_less(builder, x, loom_real(builder, -bound)),
                     loom_plus(builder, x, bias), above);
}

/* alpha * (exp(x) - 1) */
static const loom_expr *saturating(loom_builder *builder, double alpha, const loom_expr *x) {
  return loom_scaled(builder, alpha, loom_plus(builder, loom_unary(builder, LOOM_EXP, x), -1));
}

static const loom_expr *elu(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  return loom_select(builder, loom_is_negative(builder, x),
                     saturating(builder, loom_onnx_float(node, "alpha", 1), x), x);
}

static const loom_expr *selu(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  const loom_expr *below = saturating(builder, loom_onnx_float(node, "alpha", 1.67326319F), x);
  return loom_scaled(builder, loom_onnx_float(node, "gamma", 1.05070102F),
                     loom_select(builder, loom_less(builder, loom_real(builder, 0), x), x, below));
}

static const loom_expr *celu(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  float alpha = loom_onnx_float(node, "alpha", 1);
  const loom_expr *below =
      saturating(builder, alpha, loom_div(builder, x, loom_real(builder, alpha)));
  return loom_select(builder, loom_less(builder, loom_real(builder, 0), x), x, below);
}

static const loom_expr *softplus(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  const loom_expr *low = loom_unary(builder, LOOM_NEG, loom_unary(builder, LOOM_ABS, x));
  return loom_add(builder, relu(node, x),
                  loom_unary(builder, LOOM_LOG1P, loom_unary(builder, LOOM_EXP, low)));
}

static const loom_expr *softsign(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  return loom_div(builder, x, loom_plus(builder, loom_unary(builder, LOOM_ABS, x), 1));
}

static const loom_expr *mish(loom_onnx_node *node, const loom_expr *x) {
  return loom_mul(node->builder, x, loom_unary(node->builder, LOOM_TANH, softplus(node, x)));
}

static const loom_expr *sigmoid(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  const loom_expr *one = loom_real(builder, 1);
  const loom_expr *decay = loom_unary(builder, LOOM_EXP, loom_unary(builder, LOOM_NEG, x));
  return loom_div(builder, one, loom_add(builder, one, decay));
}

static const loom_expr *swish(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  const loom_expr *exponent = loom_scaled(builder, -loom_onnx_float(node, "alpha", 1), x);
  return loom_div(builder, x, loom_plus(builder, loom_unary(builder, LOOM_EXP, exponent), 1));
}

static const loom_expr *gelu(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  const char *form = loom_onnx_string(node, "approximate", "none");
  const loom_expr *step = NULL;
  if (strcmp(form, "tanh") == 0) {
    double slope = sqrt(M_2_PI);
    const loom_expr *bend = loom_scaled(builder, 0.044715 * slope, loom_mul(builder, x, x));
    step = loom_unary(builder, LOOM_TANH, loom_mul(builder, x, loom_plus(builder, bend, slope)));
  } else {
    loom_layer_require(node->layer, strcmp(form, "none") == 0,
                       "'approximate' must be none or tanh");
    step = loom_unary(builder, LOOM_ERF, loom_scaled(builder, M_SQRT1_2, x));
  }
  return loom_mul(builder, x, loom_plus(builder, loom_scaled(builder, 0.5, step), 0.5));
}

static const loom_expr *gated_swish(loom_onnx_node *node, const loom_expr *x) {
  return loom_mul(node->builder, swish(node, x), read_beside(node, 1));
}

static const loom_expr *gated_gelu(loom_onnx_node *node, const loom_expr *x) {
  return loom_mul(node->builder, gelu(node, x), read_beside(node, 1));
}

static const loom_expr *unit_ramp(loom_builder *builder, const loom_expr *x, const loom_expr *slope,
                                  const loom_expr *offset) {
  const loom_expr *line = loom_add(builder, loom_mul(builder, slope, x), offset);
  return loom_min(builder, loom_real(builder, 1), loom_max(builder, loom_real(builder, 0), line));
}

static const loom_expr *hard_sigmoid(loom_onnx_node *node, const loom_expr *x) {
  return unit_ramp(node->builder, x, loom_onnx_literal(node, "alpha", 0.2F),
                   loom_onnx_literal(node, "beta", 0.5F));
}

static const loom_expr *hard_swish(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  return loom_mul(builder, x,
                  unit_ramp(builder, x, loom_real(builder, 1.0 / 6), loom_real(builder, 0.5)));
}

static const loom_expr *clip_by_attributes(loom_onnx_node *node, const loom_expr *x) {
  x = loom_max(node->builder, loom_onnx_literal(node, "min", -FLT_MAX), x);
  return loom_min(node->builder, loom_onnx_literal(node, "max", FLT_MAX), x);
}

/* A float's missing bound is the largest finite one, as it was for the attributes. */
static const loom_expr *clip_side(loom_onnx_node *node, int input, loom_binary_op op,
                                  const loom_expr *x) {
  loom_builder *builder = node->builder;
  if (node->inputs[input] != NULL)
    return loom_binary(builder, op, read_beside(node, input), x);
  if (x->type.dtype != LOOM_FLOAT32)
    return x;
  return loom_binary(builder, op, loom_real(builder, op == LOOM_MAX ? -FLT_MAX : FLT_MAX), x);
}

static const loom_expr *clip_by_inputs(loom_onnx_node *node, const loom_expr *x) {
  return clip_side(node, 2, LOOM_MIN, clip_side(node, 1, LOOM_MAX, x));
}

const loom_onnx_op loom_onnx_activation_ops[] = {
    {"Relu", .since_opset = 6, .inputs = 1, .any_type = true, .map = relu},
    {"PRelu", .since_opset = 6, .inputs = 2, .any_type = true, .map = parametric_relu},
    {"LeakyRelu", .since_opset = 6, .inputs = 1, .map = leaky_relu},
    {"ThresholdedRelu", .since_opset = 10, .inputs = 1, .map = thresholded_relu},
    {"Shrink", .since_opset = 9, .inputs = 1, .map = shrink},
    {"Elu", .since_opset = 6, .inputs = 1, .map = elu},
    {"Selu", .since_opset = 6, .inputs = 1, .map = selu},
    {"Celu", .since_opset = 12, .inputs = 1, .map = celu},
    {"Softplus", .since_opset = 1, .inputs = 1, .map = softplus},
    {"Softsign", .since_opset = 1, .inputs = 1, .map = softsign},
    {"Mish", .since_opset = 18, .inputs = 1, .map = mish},
    {"Sigmoid", .since_opset = 6, .inputs = 1, .map = sigmoid},
    {"Swish", .since_opset = 24, .inputs = 1, .map = swish},
    {"Gelu", .since_opset = 20, .inputs = 1, .map = gelu},
    {"SwiGLU", .since_opset = 28, .inputs = 2, .map = gated_swish},
    {"GeGLU", .since_opset = 29, .inputs = 2, .map = gated_gelu},
    {"HardSigmoid", .since_opset = 6, .inputs = 1, .map = hard_sigmoid},
    {"HardSwish", .since_opset = 14, .inputs = 1, .map = hard_swish},
    {"Clip", .since_opset = 6, .inputs = 1, .map = clip_by_attributes},
    {"Clip", .since_opset = 11, .inputs = 1, .optional_inputs = 2, .any_type = true,
     .map = clip_by_inputs},
    {0},
};
