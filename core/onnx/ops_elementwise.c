/* Operators that work on each element. A bound stands on the left of min and max, so that a NaN is
 * passed on. */
#include <float.h>

#include "onnx/ops.h"

static const loom_expr *attribute(loom_onnx_node *node, const char *name, float fallback) {
  return loom_real(node->builder, loom_onnx_float(node, name, fallback));
}

static const loom_expr *relu(loom_onnx_node *node, const loom_expr *x) {
  return loom_max(node->builder, loom_zero(node->builder, x->type.dtype), x);
}

static const loom_expr *leaky_relu(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  return loom_select(builder, loom_less(builder, x, loom_real(builder, 0)),
                     loom_mul(builder, attribute(node, "alpha", 0.01F), x), x);
}

static const loom_expr *sigmoid(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  const loom_expr *one = loom_real(builder, 1);
  const loom_expr *decay = loom_unary(builder, LOOM_EXP, loom_unary(builder, LOOM_NEG, x));
  return loom_div(builder, one, loom_add(builder, one, decay));
}

static const loom_expr *hyperbolic_tangent(loom_onnx_node *node, const loom_expr *x) {
  return loom_unary(node->builder, LOOM_TANH, x);
}

static const loom_expr *unit_ramp(loom_builder *builder, const loom_expr *x, const loom_expr *slope,
                                  const loom_expr *offset) {
  const loom_expr *line = loom_add(builder, loom_mul(builder, slope, x), offset);
  return loom_min(builder, loom_real(builder, 1), loom_max(builder, loom_real(builder, 0), line));
}

static const loom_expr *hard_sigmoid(loom_onnx_node *node, const loom_expr *x) {
  return unit_ramp(node->builder, x, attribute(node, "alpha", 0.2F), attribute(node, "beta", 0.5F));
}

static const loom_expr *hard_swish(loom_onnx_node *node, const loom_expr *x) {
  loom_builder *builder = node->builder;
  return loom_mul(builder, x,
                  unit_ramp(builder, x, loom_real(builder, 1.0 / 6), loom_real(builder, 0.5)));
}

static const loom_expr *clip_by_attributes(loom_onnx_node *node, const loom_expr *x) {
  x = loom_max(node->builder, attribute(node, "min", -FLT_MAX), x);
  return loom_min(node->builder, attribute(node, "max", FLT_MAX), x);
}

static const loom_expr *clip_by_inputs(loom_onnx_node *node, const loom_expr *x) {
  const loom_shape *shape = &node->inputs[0]->shape;
  if (node->inputs[1] != NULL)
    x = loom_max(node->builder, loom_onnx_read(node, node->inputs[1], shape), x);
  if (node->inputs[2] != NULL)
    x = loom_min(node->builder, loom_onnx_read(node, node->inputs[2], shape), x);
  return x;
}

/* ONNX's integers divide towards zero; ours round down, and only by a positive constant. */
static loom_edge *build_div(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  loom_edge *divisor = node->inputs[1];
  loom_shape shape = node->inputs[0]->shape;
  loom_onnx_widen(node, &shape, &divisor->shape);
  const loom_expr *x = loom_onnx_read(node, node->inputs[0], &shape);
  if (divisor->dtype == LOOM_FLOAT32)
    return loom_onnx_map(node, &shape, loom_div(builder, x, loom_onnx_read(node, divisor, &shape)));
  if (divisor->dtype == LOOM_BOOL || divisor->data == NULL ||
      loom_shape_count(&divisor->shape) != 1 || loom_onnx_integer_at(divisor, 0) <= 0)
    return loom_onnx_refuse(node, "dividing integers by anything but one positive constant");
  int64_t by = loom_onnx_integer_at(divisor, 0);
  x = loom_select(builder, loom_less(builder, x, loom_zero(builder, divisor->dtype)),
                  loom_add(builder, x, loom_integer(builder, divisor->dtype, by - 1)), x);
  return loom_onnx_map(node, &shape,
                       loom_div(builder, x, loom_integer(builder, divisor->dtype, by)));
}

/* Three layers. The first two usually fold to constants, and the third then into a conv. */
static loom_edge *build_batch_norm(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  loom_edge *x = node->inputs[0], *gamma = node->inputs[1], *beta = node->inputs[2];
  loom_edge *mean = node->inputs[3], *variance = node->inputs[4];
  if (loom_onnx_int(node, "training_mode", 0) != 0 || node->proto->n_output > 1 ||
      (node->opset < 7 && loom_onnx_int(node, "is_test", 0) == 0))
    return loom_onnx_refuse(node, "training mode");
  if (loom_onnx_int(node, "spatial", 1) != 1)
    return loom_onnx_refuse(node, "spatial=0");
  LOOM_REQUIRE(node, x->shape.rank >= 2, "the input has no channel axis");
  loom_shape channels = {1, {x->shape.extents[1]}};
  for (int i = 1; i < node->input_count; i++)
    LOOM_REQUIRE(node, loom_shape_equal(&node->inputs[i]->shape, &channels),
                 "'%s' must have one value for each channel", node->inputs[i]->name);

  const loom_expr *spread = loom_add(builder, loom_onnx_read(node, variance, &channels),
                                     attribute(node, "epsilon", 1e-5F));
  loom_edge *scale = loom_onnx_map(node, &channels,
                                   loom_div(builder, loom_onnx_read(node, gamma, &channels),
                                            loom_unary(builder, LOOM_SQRT, spread)));
  if (scale == NULL)
    return NULL;
  const loom_expr *center = loom_onnx_read(node, mean, &channels);
  center = loom_mul(builder, center, loom_onnx_read(node, scale, &channels));
  loom_edge *shift = loom_onnx_map(
      node, &channels, loom_sub(builder, loom_onnx_read(node, beta, &channels), center));
  if (shift == NULL)
    return NULL;
  return loom_onnx_finish(node, loom_channel_scale(node->layer, x, scale, shift));
}

const loom_onnx_op loom_onnx_elementwise_ops[] = {
    {"Add", .since_opset = 6, .inputs = 2, .any_type = true, .combine = loom_add},
    {"Sub", .since_opset = 6, .inputs = 2, .any_type = true, .combine = loom_sub},
    {"Mul", .since_opset = 6, .inputs = 2, .any_type = true, .combine = loom_mul},
    {"Div", .since_opset = 6, .inputs = 2, .any_type = true, .follows_layout = true,
     .build = build_div},
    {"Sum", .since_opset = 6, .inputs = 1, .variadic = true, .combine = loom_add},
    {"Relu", .since_opset = 6, .inputs = 1, .any_type = true, .map = relu},
    {"LeakyRelu", .since_opset = 6, .inputs = 1, .map = leaky_relu},
    {"Sigmoid", .since_opset = 6, .inputs = 1, .map = sigmoid},
    {"Tanh", .since_opset = 6, .inputs = 1, .map = hyperbolic_tangent},
    {"HardSigmoid", .since_opset = 6, .inputs = 1, .map = hard_sigmoid},
    {"HardSwish", .since_opset = 14, .inputs = 1, .map = hard_swish},
    {"Clip", .since_opset = 6, .inputs = 1, .map = clip_by_attributes},
    {"Clip", .since_opset = 11, .inputs = 1, .optional_inputs = 2, .any_type = true,
     .map = clip_by_inputs},
    {"BatchNormalization", .since_opset = 6, .inputs = 5, .ignores = {"momentum"},
     .build = build_batch_norm},
    {0},
};
