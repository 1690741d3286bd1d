/* Matrix products. */
#include <math.h>

#include "onnx/ops.h"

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
  if (node->inputs[0]->shape.extents[a_axis] == 0 || loom_shape_count(shape) == 0)
    return loom_layer_map(layer, "zero", shape, loom_zero(node->builder, node->inputs[0]->dtype));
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
  loom_dtype dtype = value->type.dtype;
  if (factor == 1)
    return value;
  if (dtype == LOOM_FLOAT32)
    return loom_mul(builder, loom_real(builder, factor), value);
  if (factor != truncf(factor) || fabsf(factor) >= 0x1p31F)
    return loom_builder_fail(builder, LOOM_UNSUPPORTED,
                             "an 'alpha' or 'beta' of %g is not supported on integers", factor);
  return loom_mul(builder, loom_integer(builder, dtype, (int64_t)factor), value);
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

const loom_onnx_op loom_onnx_product_ops[] = {
    /* Before opset 7, `broadcast` only allowed what is always allowed now. */
    {"Gemm", .since_opset = 1, .inputs = 2, .optional_inputs = 1, .any_type = true,
     .takes_empty = true, .ignores = {"broadcast"},
     .limits = "on integers, `alpha` and `beta` are whole numbers", .build = build_gemm},
    {"MatMul", .since_opset = 1, .inputs = 2, .any_type = true, .takes_empty = true,
     .build = build_matmul},
    {0},
};
