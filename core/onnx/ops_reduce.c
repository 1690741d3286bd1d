/* Operators that fold whole axes: the Reduce family and the global pools. */
#include <math.h>

#include "graph/normalise.h"
#include "onnx/ops.h"

/* Adds the stages that fold each row of `x`, and gives the last. */
typedef int folder(loom_layer *layer, const loom_rows *rows, const loom_expr *x);

static const loom_expr *each_row(loom_layer *layer, const loom_rows *rows, int stage) {
  loom_shape shape = loom_rows_shape(rows);
  return loom_layer_broadcast(layer, stage, &shape);
}

static int map_rows(loom_layer *layer, const loom_rows *rows, const loom_expr *value) {
  loom_shape shape = loom_rows_shape(rows);
  return loom_layer_map(layer, layer->label, &shape, value);
}

static int sum(loom_layer *layer, const loom_rows *rows, const loom_expr *x) {
  return loom_rows_reduce(layer, "sum", rows, LOOM_ADD, x);
}

static int product(loom_layer *layer, const loom_rows *rows, const loom_expr *x) {
  return loom_rows_reduce(layer, "product", rows, LOOM_MUL, x);
}

static int maximum(loom_layer *layer, const loom_rows *rows, const loom_expr *x) {
  return loom_rows_reduce(layer, "max", rows, LOOM_MAX, x);
}

static int minimum(loom_layer *layer, const loom_rows *rows, const loom_expr *x) {
  return loom_rows_reduce(layer, "min", rows, LOOM_MIN, x);
}

/* A mean of int32 fits where their sum does not. */
static int mean(loom_layer *layer, const loom_rows *rows, const loom_expr *x) {
  return loom_rows_mean(layer, rows,
                        x->type.dtype == LOOM_INT32 ? loom_cast(layer->builder, LOOM_INT64, x) : x);
}

static int sum_of_sizes(loom_layer *layer, const loom_rows *rows, const loom_expr *x) {
  return sum(layer, rows, loom_unary(layer->builder, LOOM_ABS, x));
}

static int sum_of_squares(loom_layer *layer, const loom_rows *rows, const loom_expr *x) {
  return sum(layer, rows, loom_mul(layer->builder, x, x));
}

static int euclidean_norm(loom_layer *layer, const loom_rows *rows, const loom_expr *x) {
  int squares = sum_of_squares(layer, rows, loom_cast(layer->builder, LOOM_FLOAT32, x));
  return map_rows(layer, rows,
                  loom_unary(layer->builder, LOOM_SQRT, each_row(layer, rows, squares)));
}

static int log_sum(loom_layer *layer, const loom_rows *rows, const loom_expr *x) {
  int total = sum(layer, rows, loom_cast(layer->builder, LOOM_FLOAT32, x));
  return map_rows(layer, rows, loom_unary(layer->builder, LOOM_LOG, each_row(layer, rows, total)));
}

/* Shifts by the row's maximum, unless that is infinite: inf - inf would give NaN. */
static int log_sum_exp(loom_layer *layer, const loom_rows *rows, const loom_expr *x) {
  loom_builder *builder = layer->builder;
  loom_rows kept = {.whole = rows->whole, .axes = rows->axes};
  x = loom_cast(builder, LOOM_FLOAT32, x);
  const loom_expr *peak = each_row(layer, &kept, maximum(layer, &kept, x));
  const loom_expr *is_finite =
      loom_less(builder, loom_unary(builder, LOOM_ABS, peak), loom_real(builder, INFINITY));
  int shifts = map_rows(layer, &kept, loom_select(builder, is_finite, peak, loom_real(builder, 0)));
  const loom_expr *shift = loom_layer_broadcast(layer, shifts, &rows->whole);
  int total = sum(layer, rows, loom_unary(builder, LOOM_EXP, loom_sub(builder, x, shift)));
  loom_shape unused;
  return map_rows(layer, rows,
                  loom_add(builder, loom_unary(builder, LOOM_LOG, each_row(layer, rows, total)),
                           loom_rows_walk(layer, rows, shift, &unused)));
}

/* An infinity stands for the end of the type's range. */
static const loom_expr *saturated(loom_builder *builder, loom_dtype dtype, double value) {
  if (dtype == LOOM_BOOL)
    return loom_integer(builder, dtype, value > 0);
  return loom_cast(builder, dtype, loom_real(builder, value));
}

/* `of_nothing` is the result for an empty row. */
static loom_edge *fold_rows(loom_onnx_node *node, const loom_rows *rows, folder *fold,
                            double of_nothing) {
  loom_builder *builder = node->builder;
  loom_layer *layer = node->layer;
  loom_dtype dtype = node->inputs[0]->dtype;
  loom_shape shape = loom_rows_shape(rows);
  LOOM_REQUIRE(node, dtype != LOOM_BOOL || fold == maximum || fold == minimum,
               "it does not take bool");
  if (loom_shape_count(&rows->whole) == 0)
    return loom_onnx_map(node, &shape, saturated(builder, dtype, of_nothing));
  const loom_expr *x = loom_onnx_read(node, node->inputs[0], &rows->whole);
  int stage = fold(layer, rows, dtype == LOOM_BOOL ? loom_cast(builder, LOOM_INT32, x) : x);
  const loom_expr *result = each_row(layer, rows, stage);
  if (result->type.dtype != dtype)
    stage = map_rows(layer, rows, loom_cast(builder, dtype, result));
  return loom_onnx_finish(node, stage);
}

/* With no axes to fold, the steps before and after still apply: ReduceL1 then gives |x|. */
static loom_edge *reduce(loom_onnx_node *node, folder *fold, double of_nothing) {
  int64_t axes_are_input_since = fold == sum ? 13 : 18;
  loom_onnx_list axes = loom_onnx_setting(node, "axes", 1, axes_are_input_since);
  loom_rows rows = {.whole = node->inputs[0]->shape,
                    .drops_axes = loom_onnx_int(node, "keepdims", 1) == 0};
  bool empty_means_none =
      node->opset >= axes_are_input_since && loom_onnx_int(node, "noop_with_empty_axes", 0) != 0;
  rows.axes = axes.count > 0 || empty_means_none ? loom_onnx_axes(node, &axes, rows.whole.rank)
                                                 : loom_axes_from(0, rows.whole.rank);
  return fold_rows(node, &rows, fold, of_nothing);
}

static loom_edge *build_sum(loom_onnx_node *node) {
  return reduce(node, sum, 0);
}

static loom_edge *build_product(loom_onnx_node *node) {
  return reduce(node, product, 1);
}

static loom_edge *build_max(loom_onnx_node *node) {
  return reduce(node, maximum, -INFINITY);
}

static loom_edge *build_min(loom_onnx_node *node) {
  return reduce(node, minimum, INFINITY);
}

/* ONNX leaves the mean of nothing open; ONNX Runtime gives 0. */
static loom_edge *build_mean(loom_onnx_node *node) {
  return reduce(node, mean, 0);
}

static loom_edge *build_l1(loom_onnx_node *node) {
  return reduce(node, sum_of_sizes, 0);
}

static loom_edge *build_l2(loom_onnx_node *node) {
  return reduce(node, euclidean_norm, 0);
}

static loom_edge *build_sum_square(loom_onnx_node *node) {
  return reduce(node, sum_of_squares, 0);
}

static loom_edge *build_log_sum(loom_onnx_node *node) {
  return reduce(node, log_sum, -INFINITY);
}

static loom_edge *build_log_sum_exp(loom_onnx_node *node) {
  return reduce(node, log_sum_exp, -INFINITY);
}

static loom_edge *pool_globally(loom_onnx_node *node, folder *fold) {
  const loom_shape *shape = &node->inputs[0]->shape;
  LOOM_REQUIRE(node, shape->rank > 2, "the input has no spatial axis");
  loom_rows rows = {.whole = *shape, .axes = loom_axes_from(2, shape->rank)};
  return fold_rows(node, &rows, fold, 0);
}

static loom_edge *build_global_average_pool(loom_onnx_node *node) {
  return pool_globally(node, mean);
}

static loom_edge *build_global_max_pool(loom_onnx_node *node) {
  return pool_globally(node, maximum);
}

#define REDUCTION                                                                                  \
  .since_opset = 1, .inputs = 1, .optional_inputs = 1, .any_type = true, .follows_layout = true,   \
  .takes_empty = true
#define CONSTANT_AXES "`axes` is a constant"
#define THROUGH_FLOAT CONSTANT_AXES "; integers are computed in float32"

const loom_onnx_op loom_onnx_reduce_ops[] = {
    {"ReduceSum", REDUCTION, .limits = CONSTANT_AXES, .build = build_sum},
    {"ReduceProd", REDUCTION, .limits = CONSTANT_AXES, .build = build_product},
    {"ReduceMax", REDUCTION, .limits = CONSTANT_AXES, .build = build_max},
    {"ReduceMin", REDUCTION, .limits = CONSTANT_AXES, .build = build_min},
    {"ReduceMean", REDUCTION, .limits = CONSTANT_AXES, .build = build_mean},
    {"ReduceL1", REDUCTION, .limits = CONSTANT_AXES, .build = build_l1},
    {"ReduceL2", REDUCTION, .limits = THROUGH_FLOAT, .build = build_l2},
    {"ReduceSumSquare", REDUCTION, .limits = CONSTANT_AXES, .build = build_sum_square},
    {"ReduceLogSum", REDUCTION, .limits = THROUGH_FLOAT, .build = build_log_sum},
    {"ReduceLogSumExp", REDUCTION, .limits = THROUGH_FLOAT, .build = build_log_sum_exp},
    {"GlobalAveragePool", .since_opset = 1, .inputs = 1, .follows_layout = true,
     .build = build_global_average_pool},
    {"GlobalMaxPool", .since_opset = 1, .inputs = 1, .follows_layout = true,
     .build = build_global_max_pool},
    {0},
};
