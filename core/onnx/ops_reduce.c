/* Operators that reduce whole axes: matrix products, means, global pools and softmax. */
#include "onnx/ops.h"

/* A bit for each axis from `first` on. */
static uint64_t axes_from(int first, int rank) {
  return loom_bit(rank) - loom_bit(first);
}

static int reduce(loom_layer *layer, const char *name, int tensor, uint64_t axes, bool keeps_axes,
                  loom_binary_op op) {
  if (loom_layer_failed(layer))
    return 0;
  loom_shape from = layer->compute.tensors[tensor].shape, shape = {0}, reduction = {0};
  loom_point point;
  for (int axis = 0; axis < from.rank; axis++) {
    bool reduced = axes & loom_bit(axis);
    point.at[axis] = loom_variable(layer->builder, shape.rank);
    if (!reduced || keeps_axes)
      shape.extents[shape.rank++] = reduced ? 1 : from.extents[axis];
  }
  for (int axis = 0; axis < from.rank; axis++)
    if (axes & loom_bit(axis))
      point.at[axis] = loom_layer_reduce_axis(layer, &shape, &reduction, from.extents[axis]);
  return loom_layer_reduce(layer, name, &shape, &reduction, op,
                           loom_layer_read(layer, tensor, point));
}

static loom_edge *mean(loom_onnx_node *node, uint64_t axes, bool keeps_axes) {
  loom_layer *layer = node->layer;
  loom_edge *x = node->inputs[0];
  int sum = reduce(layer, "sum", loom_layer_operand(layer, x), axes, keeps_axes, LOOM_ADD);
  if (loom_layer_failed(layer))
    return NULL;
  loom_shape shape = layer->compute.tensors[sum].shape;
  int64_t count = loom_shape_count(&x->shape) / loom_shape_count(&shape);
  return loom_onnx_map(node, &shape,
                       loom_div(node->builder, loom_layer_broadcast(layer, sum, &shape),
                                loom_real(node->builder, (double)count)));
}

static loom_edge *build_reduce_mean(loom_onnx_node *node) {
  int rank = node->inputs[0]->shape.rank;
  loom_onnx_list axes = loom_onnx_setting(node, "axes", 1, 18);
  bool keeps_axes = loom_onnx_int(node, "keepdims", 1) != 0;
  bool empty_means_none = node->opset >= 18 && loom_onnx_int(node, "noop_with_empty_axes", 0) != 0;
  if (axes.count == 0)
    return empty_means_none ? node->inputs[0] : mean(node, axes_from(0, rank), keeps_axes);
  return mean(node, loom_onnx_axes(node, &axes, rank), keeps_axes);
}

static uint64_t spatial_axes(loom_onnx_node *node) {
  int rank = node->inputs[0]->shape.rank;
  bool has_some = loom_layer_require(node->layer, rank > 2, "the input has no spatial axis");
  return has_some ? axes_from(2, rank) : 0;
}

static loom_edge *build_global_average_pool(loom_onnx_node *node) {
  return mean(node, spatial_axes(node), true);
}

static loom_edge *build_global_max_pool(loom_onnx_node *node) {
  int x = loom_layer_operand(node->layer, node->inputs[0]);
  return loom_onnx_finish(node, reduce(node->layer, "max", x, spatial_axes(node), true, LOOM_MAX));
}

static loom_edge *softmax(loom_onnx_node *node, uint64_t axes) {
  loom_builder *builder = node->builder;
  loom_layer *layer = node->layer;
  const loom_shape *shape = &node->inputs[0]->shape;
  int x = loom_layer_operand(layer, node->inputs[0]);
  int peak = reduce(layer, "max", x, axes, true, LOOM_MAX);
  const loom_expr *shifted = loom_sub(builder, loom_layer_broadcast(layer, x, shape),
                                      loom_layer_broadcast(layer, peak, shape));
  int powers = loom_layer_map(layer, "exp", shape, loom_unary(builder, LOOM_EXP, shifted));
  int sum = reduce(layer, "sum", powers, axes, true, LOOM_ADD);
  return loom_onnx_map(node, shape,
                       loom_div(builder, loom_layer_broadcast(layer, powers, shape),
                                loom_layer_broadcast(layer, sum, shape)));
}

static loom_edge *build_flattened_softmax(loom_onnx_node *node) {
  int rank = node->inputs[0]->shape.rank;
  return softmax(node, axes_from(loom_onnx_axis(node, loom_onnx_int(node, "axis", 1), rank), rank));
}

static loom_edge *build_softmax(loom_onnx_node *node) {
  int rank = node->inputs[0]->shape.rank;
  return softmax(node, loom_bit(loom_onnx_axis(node, loom_onnx_int(node, "axis", -1), rank)));
}

static bool require_inner_match(loom_onnx_node *node, int a_axis, int b_axis) {
  const loom_shape *a = &node->inputs[0]->shape, *b = &node->inputs[1]->shape;
  return loom_layer_require(node->layer, a->extents[a_axis] == b->extents[b_axis],
                            "cannot multiply %s by %s", loom_shape_text(node->builder, a),
                            loom_shape_text(node->builder, b));
}

/* Sums the first two inputs' products along one axis of each. The points give the other axes. */
static int contract(loom_onnx_node *node, const loom_shape *shape, loom_point in_a, int a_axis,
                    loom_point in_b, int b_axis) {
  loom_layer *layer = node->layer;
  if (!require_inner_match(node, a_axis, b_axis))
    return 0;
  int a = loom_layer_operand(layer, node->inputs[0]);
  int b = loom_layer_operand(layer, node->inputs[1]);
  loom_shape reduction = {0};
  in_a.at[a_axis] = in_b.at[b_axis] =
      loom_layer_reduce_axis(layer, shape, &reduction, node->inputs[0]->shape.extents[a_axis]);
  return loom_layer_reduce(
      layer, "matmul", shape, &reduction, LOOM_ADD,
      loom_mul(node->builder, loom_layer_read(layer, a, in_a), loom_layer_read(layer, b, in_b)));
}

static const loom_expr *scaled(loom_builder *builder, float factor, const loom_expr *value) {
  return factor == 1 ? value : loom_mul(builder, loom_real(builder, factor), value);
}

static loom_edge *build_gemm(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  const loom_shape *a = &node->inputs[0]->shape, *b = &node->inputs[1]->shape;
  LOOM_REQUIRE(node, a->rank == 2 && b->rank == 2, "A and B must be matrices");
  int a_axis = loom_onnx_int(node, "transA", 0) == 0;
  int b_axis = loom_onnx_int(node, "transB", 0) != 0;
  float alpha = loom_onnx_float(node, "alpha", 1), beta = loom_onnx_float(node, "beta", 1);
  loom_shape shape = {2, {a->extents[1 - a_axis], b->extents[1 - b_axis]}};
  const loom_expr *row = loom_variable(builder, 0), *column = loom_variable(builder, 1);
  int product = contract(node, &shape, (loom_point){{row, row}}, a_axis,
                         (loom_point){{column, column}}, b_axis);
  bool adds = node->inputs[2] != NULL && beta != 0;
  if (alpha == 1 && !adds)
    return loom_onnx_finish(node, product);
  const loom_expr *value =
      scaled(builder, alpha, loom_layer_broadcast(node->layer, product, &shape));
  if (adds)
    value = loom_add(builder, value,
                     scaled(builder, beta, loom_onnx_read(node, node->inputs[2], &shape)));
  return loom_onnx_map(node, &shape, value);
}

/* The axes before an operand's matrix. */
static loom_shape batch_of(const loom_shape *operand) {
  loom_shape batch = *operand;
  batch.rank = operand->rank > 2 ? operand->rank - 2 : 0;
  return batch;
}

static loom_point batch_point(loom_builder *builder, const loom_shape *own, const loom_shape *all) {
  loom_point point = {0};
  for (int axis = 0, outer = all->rank - own->rank; axis < own->rank; axis++, outer++)
    point.at[axis] = own->extents[axis] == all->extents[outer] ? loom_variable(builder, outer)
                                                               : loom_index(builder, 0);
  return point;
}

static loom_edge *build_matmul(loom_onnx_node *node) {
  const loom_shape *a = &node->inputs[0]->shape, *b = &node->inputs[1]->shape;
  LOOM_REQUIRE(node, a->rank > 0 && b->rank > 0, "an operand is a scalar");
  loom_shape a_batch = batch_of(a), b_batch = batch_of(b), shape = a_batch;
  loom_onnx_widen(node, &shape, &b_batch);
  loom_point in_a = batch_point(node->builder, &a_batch, &shape);
  loom_point in_b = batch_point(node->builder, &b_batch, &shape);
  if (a->rank > 1) {
    in_a.at[a->rank - 2] = loom_variable(node->builder, shape.rank);
    shape.extents[shape.rank++] = a->extents[a->rank - 2];
  }
  if (b->rank > 1) {
    in_b.at[b->rank - 1] = loom_variable(node->builder, shape.rank);
    shape.extents[shape.rank++] = b->extents[b->rank - 1];
  }
  return loom_onnx_finish(node, contract(node, &shape, in_a, a->rank - 1, in_b, b_batch.rank));
}

const loom_onnx_op loom_onnx_reduce_ops[] = {
    /* Before opset 7, `broadcast` only allowed what is always allowed now. */
    {"Gemm", .since_opset = 1, .inputs = 2, .optional_inputs = 1, .ignores = {"broadcast"},
     .build = build_gemm},
    {"MatMul", .since_opset = 1, .inputs = 2, .build = build_matmul},
    {"ReduceMean", .since_opset = 1, .inputs = 1, .optional_inputs = 1, .follows_layout = true,
     .build = build_reduce_mean},
    {"GlobalAveragePool", .since_opset = 1, .inputs = 1, .follows_layout = true,
     .build = build_global_average_pool},
    {"GlobalMaxPool", .since_opset = 1, .inputs = 1, .follows_layout = true,
     .build = build_global_max_pool},
    {"Softmax", .since_opset = 1, .inputs = 1, .follows_layout = true,
     .build = build_flattened_softmax},
    {"Softmax", .since_opset = 13, .inputs = 1, .follows_layout = true, .build = build_softmax},
    {0},
};
