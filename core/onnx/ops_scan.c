/* Running sums and products. No element can build on its neighbour, so each folds the part of its
 * block before it, and then the blocks before that, which are a shorter scan. */
#include "base/numbers.h"
#include "onnx/elements.h"
#include "onnx/ops.h"

enum { BLOCK = 16 };

typedef struct scan {
  loom_onnx_node *node;
  loom_binary_op op;
  int axis;
  bool exclusive, reverse;
} scan;

/* Turns a position along the axis into a step of the scan, and back. */
static const loom_expr *mirrored(const scan *self, const loom_edge *x, const loom_expr *index) {
  loom_builder *builder = self->node->builder;
  int64_t last = x->shape.extents[self->axis] - 1;
  return self->reverse ? loom_sub(builder, loom_index(builder, last), index) : index;
}

/* Adds a stage that folds the steps of a block that come before the step `end`. */
static int fold_block(const scan *self, loom_edge *x, const loom_shape *shape,
                      const loom_expr *block, const loom_expr *end) {
  loom_builder *builder = self->node->builder;
  int64_t length = x->shape.extents[self->axis];
  loom_shape reduction = {1, {loom_least(length, BLOCK)}};
  const loom_expr *step = loom_nested(builder, block, BLOCK, loom_variable(builder, shape->rank));
  const loom_expr *inside =
      length % BLOCK == 0 ? step : loom_min(builder, step, loom_index(builder, length - 1));
  const loom_expr *value = loom_onnx_along(self->node, x, self->axis, mirrored(self, x, inside));
  value = loom_select(builder, loom_less(builder, step, end), value,
                      loom_integer(builder, x->dtype, self->op == LOOM_MUL));
  return loom_layer_reduce(self->node->layer, "block", shape, &reduction, self->op, value);
}

static loom_edge *block_totals(const scan *self, loom_edge *x) {
  loom_builder *builder = self->node->builder;
  int64_t length = x->shape.extents[self->axis];
  loom_shape shape = x->shape;
  shape.extents[self->axis] = (length + BLOCK - 1) / BLOCK;
  return loom_onnx_finish(
      self->node,
      fold_block(self, x, &shape, loom_variable(builder, self->axis), loom_index(builder, length)));
}

static loom_edge *run_scan(const scan *self, loom_edge *x) {
  loom_onnx_node *node = self->node;
  loom_builder *builder = node->builder;
  if (x == NULL)
    return NULL;
  const loom_expr *step = mirrored(self, x, loom_variable(builder, self->axis));
  const loom_expr *end = loom_add(builder, step, loom_index(builder, !self->exclusive));
  if (x->shape.extents[self->axis] <= BLOCK)
    return loom_onnx_finish(node, fold_block(self, x, &x->shape, loom_index(builder, 0), end));
  scan of_blocks = {node, self->op, self->axis, .exclusive = true};
  loom_edge *carries = run_scan(&of_blocks, block_totals(self, x));
  const loom_expr *block = loom_over(builder, step, BLOCK);
  const loom_expr *own =
      loom_layer_broadcast(node->layer, fold_block(self, x, &x->shape, block, end), &x->shape);
  return loom_onnx_map(
      node, &x->shape,
      loom_binary(builder, self->op, loom_onnx_along(node, carries, self->axis, block), own));
}

static loom_edge *build_scan(loom_onnx_node *node, loom_binary_op op) {
  loom_edge *x = node->inputs[0];
  loom_onnx_list axis = loom_onnx_setting(node, "axis", 1, 11);
  LOOM_REQUIRE(node, axis.count == 1, "'axis' must be one number");
  scan self = {node, op, loom_onnx_axis(node, axis.items[0], x->shape.rank),
               .exclusive = loom_onnx_int(node, "exclusive", 0) != 0,
               .reverse = loom_onnx_int(node, "reverse", 0) != 0};
  if (loom_layer_failed(node->layer) || loom_shape_count(&x->shape) == 0)
    return x;
  return run_scan(&self, x);
}

static loom_edge *build_cum_sum(loom_onnx_node *node) {
  return build_scan(node, LOOM_ADD);
}

static loom_edge *build_cum_prod(loom_onnx_node *node) {
  return build_scan(node, LOOM_MUL);
}

const loom_onnx_op loom_onnx_scan_ops[] = {
    {"CumSum", .since_opset = 11, .inputs = 2, .any_type = true, .takes_empty = true,
     .limits = "`axis` is a constant", .build = build_cum_sum},
    {"CumProd", .since_opset = 26, .inputs = 2, .any_type = true, .takes_empty = true,
     .limits = "`axis` is a constant", .build = build_cum_prod},
    {0},
};
