/* The classification losses. Scores have the classes on axis 1, which labels lack. */
#include "graph/normalise.h"
#include "onnx/elements.h"
#include "onnx/ops.h"

enum { SCORES, LABELS, WEIGHTS };
enum { MEAN, SUM, NONE };

static bool check_shapes(loom_onnx_node *node) {
  const loom_edge *weights = node->inputs[WEIGHTS];
  loom_rows rows = {node->inputs[SCORES]->shape, loom_bit(1), .drops_axes = true};
  loom_shape labels = loom_rows_shape(&rows), classes = {1, {rows.whole.extents[1]}};
  if (node->inputs[SCORES]->dtype != LOOM_FLOAT32)
    loom_onnx_refuse(node, "a type of scores other than float32");
  loom_layer_require(
      node->layer, rows.whole.rank >= 2 && loom_shape_equal(&labels, &node->inputs[LABELS]->shape),
      "the labels must have the scores' shape without its second axis");
  return loom_layer_require(node->layer,
                            weights == NULL || loom_shape_equal(&weights->shape, &classes),
                            "the weights must have one value for each class");
}

/* Each label's weight, times its loss unless `log_probabilities` is NULL; 0 for one ignored. */
static const loom_expr *weighted(loom_onnx_node *node, loom_edge *log_probabilities) {
  loom_builder *builder = node->builder;
  loom_edge *labels = node->inputs[LABELS];
  const loom_expr *label = loom_onnx_read(node, labels, &labels->shape);
  const loom_expr *chosen =
      loom_guard_index(builder, label, node->inputs[SCORES]->shape.extents[1]);
  const loom_expr *value =
      node->inputs[WEIGHTS] == NULL
          ? loom_real(builder, 1)
          : loom_onnx_read_at(node, node->inputs[WEIGHTS], (loom_point){{chosen}});
  if (log_probabilities != NULL) {
    loom_point at = {{loom_variable(builder, 0), chosen}};
    for (int axis = 1; axis < labels->shape.rank; axis++)
      at.at[axis + 1] = loom_variable(builder, axis);
    value = loom_mul(builder, value,
                     loom_unary(builder, LOOM_NEG, loom_onnx_read_at(node, log_probabilities, at)));
  }
  const Onnx__AttributeProto *ignored =
      loom_onnx_attribute(node, "ignore_index", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT);
  if (ignored == NULL)
    return value;
  const loom_expr *is_ignored = loom_binary(
      builder, LOOM_EQUAL, loom_cast(builder, LOOM_INT64, label), loom_index(builder, ignored->i));
  return loom_select(builder, is_ignored, loom_real(builder, 0), value);
}

static loom_edge *negative_log_likelihood(loom_onnx_node *node, loom_edge *log_probabilities) {
  loom_layer *layer = node->layer;
  const loom_shape *shape = &node->inputs[LABELS]->shape, scalar = {0};
  int reduction =
      loom_onnx_choice(node, "reduction", (const char *[]){"mean", "sum", "none", NULL});
  const loom_expr *loss = weighted(node, log_probabilities);
  if (reduction == NONE)
    return loom_onnx_map(node, shape, loss);
  loom_rows all = {*shape, loom_axes_from(0, shape->rank), .drops_axes = true};
  int total = loom_rows_reduce(layer, "sum", &all, LOOM_ADD, loss);
  if (reduction == SUM)
    return loom_onnx_finish(node, total);
  int weight = loom_rows_reduce(layer, "weight", &all, LOOM_ADD, weighted(node, NULL));
  return loom_onnx_map(node, &scalar,
                       loom_div(node->builder, loom_layer_broadcast(layer, total, &scalar),
                                loom_layer_broadcast(layer, weight, &scalar)));
}

static loom_edge *build_likelihood_loss(loom_onnx_node *node) {
  return check_shapes(node) ? negative_log_likelihood(node, node->inputs[SCORES]) : NULL;
}

static loom_edge *build_cross_entropy_loss(loom_onnx_node *node) {
  if (!check_shapes(node))
    return NULL;
  int scores = loom_layer_operand(node->layer, node->inputs[SCORES]);
  loom_edge *log_probabilities =
      loom_onnx_finish(node, loom_log_softmax(node->layer, scores, loom_bit(1)));
  loom_onnx_set_output(node, 1, log_probabilities);
  return negative_log_likelihood(node, log_probabilities);
}

#define LOSS                                                                                       \
  .since_opset = 12, .inputs = 2, .optional_inputs = 1, .any_type = true,                          \
  .limits = "a label outside the classes is clamped"

const loom_onnx_op loom_onnx_loss_ops[] = {
    {"NegativeLogLikelihoodLoss", LOSS, .build = build_likelihood_loss},
    {"SoftmaxCrossEntropyLoss", LOSS, .build = build_cross_entropy_loss},
    {0},
};
