/* Softmax and the normalisations. */
#include <inttypes.h>

#include "graph/normalise.h"
#include "onnx/ops.h"

static uint64_t axes_from_attribute(loom_onnx_node *node, int64_t fallback) {
  int rank = node->inputs[0]->shape.rank;
  return loom_axes_from(loom_onnx_axis(node, loom_onnx_int(node, "axis", fallback), rank), rank);
}

static uint64_t one_axis(loom_onnx_node *node) {
  int rank = node->inputs[0]->shape.rank;
  return loom_bit(loom_onnx_axis(node, loom_onnx_int(node, "axis", -1), rank));
}

/* Before opset 13 a row is all the axes from `axis` on. */
static uint64_t softmax_axes(loom_onnx_node *node) {
  return node->opset < 13 ? axes_from_attribute(node, 1) : one_axis(node);
}

static int operand(loom_onnx_node *node, int input) {
  loom_edge *edge = node->inputs[input];
  return edge == NULL ? LOOM_NO_TENSOR : loom_layer_operand(node->layer, edge);
}

static float epsilon(loom_onnx_node *node) {
  return loom_onnx_float(node, "epsilon", 1e-5F);
}

static void check_stash_type(loom_onnx_node *node) {
  if (loom_onnx_int(node, "stash_type", 1) != ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT)
    loom_onnx_refuse(node, "a 'stash_type' other than float32");
}

static loom_edge *build_softmax(loom_onnx_node *node) {
  return loom_onnx_finish(node, loom_softmax(node->layer, operand(node, 0), softmax_axes(node)));
}

static loom_edge *build_log_softmax(loom_onnx_node *node) {
  int x = operand(node, 0);
  return loom_onnx_finish(node, loom_log_softmax(node->layer, x, softmax_axes(node)));
}

/* The statistics are layers of their own, so that the result keeps the form that is scheduled
 * best. Only training reads them. */
static loom_edge *build_layer_norm(loom_onnx_node *node) {
  loom_layer *layer = node->layer;
  loom_rows rows = {.whole = node->inputs[0]->shape, .axes = axes_from_attribute(node, -1)};
  check_stash_type(node);
  if (loom_onnx_wants(node, 1)) {
    int mean = loom_rows_mean(layer, &rows, loom_onnx_read(node, node->inputs[0], &rows.whole));
    loom_onnx_set_output(node, 1, loom_onnx_finish(node, mean));
  }
  if (loom_onnx_wants(node, 2)) {
    loom_moments moments = loom_rows_moments(layer, operand(node, 0), rows.axes, true);
    int inverse = loom_moments_inverse_deviation(layer, &moments, epsilon(node));
    loom_onnx_set_output(node, 2, loom_onnx_finish(node, inverse));
  }
  int x = operand(node, 0), scale = operand(node, 1), bias = operand(node, 2);
  return loom_onnx_finish(node, loom_layer_norm(layer, x, rows.axes, epsilon(node), scale, bias));
}

/* The first input over its rows' deviation, or over their root mean square. */
static const loom_expr *standardised(loom_onnx_node *node, uint64_t axes, bool centres) {
  loom_layer *layer = node->layer;
  loom_moments moments = loom_rows_moments(layer, operand(node, 0), axes, centres);
  int inverse = loom_moments_inverse_deviation(layer, &moments, epsilon(node));
  return loom_mul(node->builder, moments.centred,
                  loom_layer_broadcast(layer, inverse, &node->inputs[0]->shape));
}

static loom_edge *build_rms_norm(loom_onnx_node *node) {
  const loom_shape *shape = &node->inputs[0]->shape;
  check_stash_type(node);
  const loom_expr *value = standardised(node, axes_from_attribute(node, -1), false);
  return loom_onnx_map(
      node, shape,
      loom_scale_and_shift(node->layer, value, shape, operand(node, 1), LOOM_NO_TENSOR));
}

static bool require_channel_axis(loom_onnx_node *node) {
  return loom_layer_require(node->layer, node->inputs[0]->shape.rank >= 2,
                            "the input has no channel axis");
}

/* Checks that the inputs after the first have this shape. */
static bool require_parameters(loom_onnx_node *node, const loom_shape *shape, const char *unit) {
  for (int i = 1; i < node->input_count; i++)
    loom_layer_require(node->layer, loom_shape_equal(&node->inputs[i]->shape, shape),
                       "'%s' must have one value for each %s", node->inputs[i]->name, unit);
  return !loom_layer_failed(node->layer);
}

/* value * scale[index] + bias[index], from the second and third inputs. */
static loom_edge *scale_and_shift_by(loom_onnx_node *node, const loom_expr *value,
                                     const loom_expr *index) {
  loom_point at = {{index}};
  value = loom_mul(node->builder, value, loom_layer_read(node->layer, operand(node, 1), at));
  value = loom_add(node->builder, value, loom_layer_read(node->layer, operand(node, 2), at));
  return loom_onnx_map(node, &node->inputs[0]->shape, value);
}

static loom_edge *build_instance_norm(loom_onnx_node *node) {
  const loom_shape *shape = &node->inputs[0]->shape;
  if (!require_channel_axis(node) ||
      !require_parameters(node, &(loom_shape){1, {shape->extents[1]}}, "channel"))
    return NULL;
  return scale_and_shift_by(node, standardised(node, loom_axes_from(2, shape->rank), true),
                            loom_variable(node->builder, 1));
}

/* Adds a view of the first input, whose channel axis is two: the group and the place in it. */
static int split_channels(loom_onnx_node *node, int64_t groups) {
  loom_builder *builder = node->builder;
  const loom_shape *shape = &node->inputs[0]->shape;
  loom_shape split = {shape->rank + 1, {shape->extents[0], groups, shape->extents[1] / groups}};
  loom_point here = loom_layer_here(node->layer), source = here;
  source.at[1] = loom_add(
      builder, loom_mul(builder, here.at[1], loom_index(builder, split.extents[2])), here.at[2]);
  for (int axis = 2; axis < shape->rank; axis++) {
    split.extents[axis + 1] = shape->extents[axis];
    source.at[axis] = here.at[axis + 1];
  }
  return loom_layer_map(node->layer, "groups", &split,
                        loom_layer_read(node->layer, operand(node, 0), source));
}

/* Reads a statistic of each group for the input's axes, through a stage that has it for each
 * channel. So the loop over all elements needs no division. */
static const loom_expr *spread_to_channels(loom_onnx_node *node, int statistic,
                                           const loom_expr *group) {
  loom_rows planes = {.whole = node->inputs[0]->shape};
  planes.axes = loom_axes_from(2, planes.whole.rank);
  loom_shape shape = loom_rows_shape(&planes);
  loom_point at = {{loom_variable(node->builder, 0), group}};
  for (int axis = 2; axis < LOOM_MAX_RANK; axis++)
    at.at[axis] = loom_index(node->builder, 0);
  int stage =
      loom_layer_map(node->layer, "channels", &shape, loom_layer_read(node->layer, statistic, at));
  return loom_layer_broadcast(node->layer, stage, &planes.whole);
}

/* The scale and the bias are given for each group in opset 18, and for each channel from 21. */
static loom_edge *build_group_norm(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  const loom_shape *shape = &node->inputs[0]->shape;
  int64_t groups = loom_onnx_int(node, "num_groups", 0), channels = shape->extents[1];
  bool by_group = node->opset < 21;
  if (!by_group)
    check_stash_type(node);
  if (shape->rank == LOOM_MAX_RANK)
    return loom_onnx_refuse(node, "an input with 8 axes");
  require_channel_axis(node);
  LOOM_REQUIRE(node, groups > 0 && channels % groups == 0,
               "%" PRId64 " channels do not make %" PRId64 " groups", channels, groups);
  if (!require_parameters(node, &(loom_shape){1, {by_group ? groups : channels}},
                          by_group ? "group" : "channel"))
    return NULL;
  loom_moments moments = loom_rows_moments(node->layer, split_channels(node, groups),
                                           loom_axes_from(2, shape->rank + 1), true);
  int inverse = loom_moments_inverse_deviation(node->layer, &moments, epsilon(node));
  const loom_expr *channel = loom_variable(builder, 1);
  const loom_expr *group = loom_div(builder, channel, loom_index(builder, channels / groups));
  const loom_expr *value = loom_onnx_read(node, node->inputs[0], shape);
  value = loom_sub(builder, value, spread_to_channels(node, moments.origin, group));
  value = loom_sub(builder, value, spread_to_channels(node, moments.mean, group));
  value = loom_mul(builder, value, spread_to_channels(node, inverse, group));
  return scale_and_shift_by(node, value, by_group ? group : channel);
}

/* A row of zeros stays as it is. */
static loom_edge *build_lp_norm(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  loom_layer *layer = node->layer;
  loom_rows rows = {.whole = node->inputs[0]->shape, .axes = one_axis(node)};
  loom_shape each = loom_rows_shape(&rows);
  int64_t p = loom_onnx_int(node, "p", 2);
  LOOM_REQUIRE(node, p == 1 || p == 2, "'p' must be 1 or 2");
  const loom_expr *x = loom_onnx_read(node, node->inputs[0], &rows.whole);
  int sum = loom_rows_reduce(layer, "sum", &rows, LOOM_ADD,
                             p == 1 ? loom_unary(builder, LOOM_ABS, x) : loom_mul(builder, x, x));
  const loom_expr *norm = loom_layer_broadcast(layer, sum, &each);
  const loom_expr *is_zero = loom_binary(builder, LOOM_EQUAL, norm, loom_real(builder, 0));
  int divisor = loom_layer_map(layer, "norm", &each,
                               loom_select(builder, is_zero, loom_real(builder, 1),
                                           p == 1 ? norm : loom_unary(builder, LOOM_SQRT, norm)));
  return loom_onnx_map(node, &rows.whole,
                       loom_div(builder, x, loom_layer_broadcast(layer, divisor, &rows.whole)));
}

/* ONNX adds 1e-9 to the deviation, not to the variance. */
static loom_edge *build_mean_variance_norm(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  loom_layer *layer = node->layer;
  const loom_shape *shape = &node->inputs[0]->shape;
  loom_onnx_list list = loom_onnx_ints(node, "axes");
  if (!list.given)
    list = (loom_onnx_list){.count = 3, .items = {0, 2, 3}};
  uint64_t axes =
      list.count == 0 ? loom_axes_from(0, shape->rank) : loom_onnx_axes(node, &list, shape->rank);
  loom_moments moments = loom_rows_moments(layer, operand(node, 0), axes, true);
  loom_shape each = loom_layer_shape(layer, moments.squares);
  const loom_expr *root = loom_unary(builder, LOOM_SQRT, loom_moments_variance(layer, &moments));
  int deviation =
      loom_layer_map(layer, "deviation", &each, loom_add(builder, root, loom_real(builder, 1e-9)));
  return loom_onnx_map(
      node, shape,
      loom_div(builder, moments.centred, loom_layer_broadcast(layer, deviation, shape)));
}

/* Sets a running statistic's output, from the input before and this batch's value. */
static void update_running(loom_onnx_node *node, int output, loom_edge *current) {
  loom_builder *builder = node->builder;
  float momentum = loom_onnx_float(node, "momentum", 0.9F);
  if (current == NULL || !loom_onnx_wants(node, output))
    return;
  const loom_shape *shape = &current->shape;
  const loom_expr *kept = loom_mul(builder, loom_onnx_read(node, node->inputs[2 + output], shape),
                                   loom_real(builder, momentum));
  const loom_expr *added =
      loom_mul(builder, loom_onnx_read(node, current, shape), loom_real(builder, 1 - momentum));
  loom_onnx_set_output(node, output, loom_onnx_map(node, shape, loom_add(builder, kept, added)));
}

/* Normalises by the batch's own statistics. */
static loom_edge *train_batch_norm(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  loom_layer *layer = node->layer;
  loom_edge *x = node->inputs[0];
  loom_rows rows = {x->shape, loom_axes_from(0, x->shape.rank) & ~loom_bit(1), .drops_axes = true};
  loom_edge *mean =
      loom_onnx_finish(node, loom_rows_mean(layer, &rows, loom_onnx_read(node, x, &x->shape)));
  if (mean == NULL)
    return NULL;
  const loom_expr *centred = loom_onnx_read(node, x, &x->shape);
  centred = loom_sub(builder, centred, loom_layer_channel(layer, mean));
  loom_edge *variance =
      loom_onnx_finish(node, loom_rows_mean(layer, &rows, loom_mul(builder, centred, centred)));
  update_running(node, 1, mean);
  update_running(node, 2, variance);
  return scale_and_shift_by(node, standardised(node, rows.axes, true), loom_variable(builder, 1));
}

/* Three layers. The first two usually fold to constants, and the third then into a conv. */
static loom_edge *infer_batch_norm(loom_onnx_node *node, const loom_shape *each) {
  loom_builder *builder = node->builder;
  loom_edge *x = node->inputs[0], *gamma = node->inputs[1], *beta = node->inputs[2];
  loom_edge *mean = node->inputs[3], *variance = node->inputs[4];
  const loom_expr *spread =
      loom_add(builder, loom_onnx_read(node, variance, each), loom_real(builder, epsilon(node)));
  loom_edge *scale = loom_onnx_map(
      node, each,
      loom_div(builder, loom_onnx_read(node, gamma, each), loom_unary(builder, LOOM_SQRT, spread)));
  if (scale == NULL)
    return NULL;
  const loom_expr *center = loom_onnx_read(node, mean, each);
  center = loom_mul(builder, center, loom_onnx_read(node, scale, each));
  loom_edge *shift =
      loom_onnx_map(node, each, loom_sub(builder, loom_onnx_read(node, beta, each), center));
  if (shift == NULL)
    return NULL;
  if (each->rank == 1)
    return loom_onnx_finish(node, loom_channel_scale(node->layer, x, scale, shift));
  const loom_expr *value = loom_onnx_read(node, x, &x->shape);
  value = loom_mul(builder, value, loom_onnx_read(node, scale, &x->shape));
  return loom_onnx_map(node, &x->shape,
                       loom_add(builder, value, loom_onnx_read(node, shift, &x->shape)));
}

static loom_edge *build_batch_norm(loom_onnx_node *node) {
  const loom_shape *shape = &node->inputs[0]->shape;
  if (node->opset < 14 &&
      (node->proto->n_output > 1 || (node->opset < 7 && loom_onnx_int(node, "is_test", 0) == 0)))
    return loom_onnx_refuse(node, "training mode before opset 14");
  if (!require_channel_axis(node))
    return NULL;
  bool by_channel = node->opset >= 9 || loom_onnx_int(node, "spatial", 1) != 0;
  loom_shape each = {.rank = by_channel ? 1 : shape->rank - 1};
  for (int axis = 0; axis < each.rank; axis++)
    each.extents[axis] = shape->extents[axis + 1];
  if (!require_parameters(node, &each, by_channel ? "channel" : "element of a sample"))
    return NULL;
  bool trains = node->opset >= 14 && loom_onnx_int(node, "training_mode", 0) != 0;
  return trains ? train_batch_norm(node) : infer_batch_norm(node, &each);
}

#define STASHES_FLOAT "`stash_type` is float32"

const loom_onnx_op loom_onnx_normalise_ops[] = {
    {"Softmax", .since_opset = 1, .inputs = 1, .follows_layout = true, .takes_empty = true,
     .build = build_softmax},
    {"LogSoftmax", .since_opset = 1, .inputs = 1, .follows_layout = true, .takes_empty = true,
     .build = build_log_softmax},
    /* Standard from 17, but ONNX Runtime's optimiser writes it into models of any opset. */
    {"LayerNormalization", .since_opset = 1, .inputs = 2, .optional_inputs = 1,
     .follows_layout = true, .takes_empty = true, .limits = STASHES_FLOAT,
     .build = build_layer_norm},
    {"RMSNormalization", .since_opset = 23, .inputs = 2, .follows_layout = true,
     .takes_empty = true, .limits = STASHES_FLOAT, .build = build_rms_norm},
    {"InstanceNormalization", .since_opset = 6, .inputs = 3, .follows_layout = true,
     .build = build_instance_norm},
    {"GroupNormalization", .since_opset = 18, .inputs = 3, .follows_layout = true,
     .limits = STASHES_FLOAT "; at most 7 axes", .build = build_group_norm},
    {"LpNormalization", .since_opset = 1, .inputs = 1, .follows_layout = true, .takes_empty = true,
     .build = build_lp_norm},
    {"MeanVarianceNormalization", .since_opset = 9, .inputs = 1, .follows_layout = true,
     .build = build_mean_variance_norm},
    {"BatchNormalization", .since_opset = 6, .inputs = 5, .follows_layout = true,
     .ignores = {"momentum"}, .limits = "training mode from opset 14 only",
     .build = build_batch_norm},
    {0},
};
