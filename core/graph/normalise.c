/* Writes the stages of row reductions, softmax and layer norm. */
#include "graph/normalise.h"

static bool is_reduced(const loom_rows *rows, int axis) {
  return (rows->axes & loom_bit(axis)) != 0;
}

loom_shape loom_rows_shape(const loom_rows *rows) {
  loom_shape shape = {0};
  for (int axis = 0; axis < rows->whole.rank; axis++)
    if (!is_reduced(rows, axis) || !rows->drops_axes)
      shape.extents[shape.rank++] = is_reduced(rows, axis) ? 1 : rows->whole.extents[axis];
  return shape;
}

int64_t loom_rows_length(const loom_rows *rows) {
  loom_shape row = {0};
  for (int axis = 0; axis < rows->whole.rank; axis++)
    if (is_reduced(rows, axis))
      row.extents[row.rank++] = rows->whole.extents[axis];
  return loom_shape_count(&row);
}

const loom_expr *loom_rows_walk(loom_layer *layer, const loom_rows *rows, const loom_expr *value,
                                loom_shape *reduction) {
  loom_shape shape = loom_rows_shape(rows);
  loom_point point = {0};
  *reduction = (loom_shape){0};
  for (int axis = 0, kept = 0; axis < rows->whole.rank; axis++) {
    point.at[axis] =
        is_reduced(rows, axis)
            ? loom_layer_reduce_axis(layer, &shape, reduction, rows->whole.extents[axis])
            : loom_variable(layer->builder, rows->drops_axes ? kept++ : axis);
  }
  return loom_substitute(layer->builder, value, point.at, rows->whole.rank);
}

int loom_rows_reduce(loom_layer *layer, const char *name, const loom_rows *rows, loom_binary_op op,
                     const loom_expr *value) {
  loom_shape shape = loom_rows_shape(rows), reduction;
  value = loom_rows_walk(layer, rows, value, &reduction);
  return loom_layer_reduce(layer, name, &shape, &reduction, op, value);
}

int loom_rows_mean(loom_layer *layer, const loom_rows *rows, const loom_expr *value) {
  loom_builder *builder = layer->builder;
  loom_dtype dtype = value->type.dtype;
  loom_shape shape = loom_rows_shape(rows);
  int64_t length = loom_rows_length(rows);
  const loom_expr *sum =
      loom_layer_broadcast(layer, loom_rows_reduce(layer, "sum", rows, LOOM_ADD, value), &shape);
  if (dtype != LOOM_FLOAT32)
    sum = loom_select(builder, loom_less(builder, sum, loom_zero(builder, dtype)),
                      loom_add(builder, sum, loom_integer(builder, dtype, length - 1)), sum);
  return loom_layer_map(layer, "mean", &shape,
                        loom_div(builder, sum, loom_integer(builder, dtype, length)));
}

/* Adds each row's maximum, and gives x less that, whose exponential cannot overflow. */
static const loom_expr *below_peak(loom_layer *layer, int x, const loom_rows *rows) {
  const loom_expr *value = loom_layer_broadcast(layer, x, &rows->whole);
  int peak = loom_rows_reduce(layer, "max", rows, LOOM_MAX, value);
  return loom_sub(layer->builder, value, loom_layer_broadcast(layer, peak, &rows->whole));
}

int loom_softmax(loom_layer *layer, int x, uint64_t axes) {
  loom_builder *builder = layer->builder;
  loom_rows rows = {.whole = loom_layer_shape(layer, x), .axes = axes};
  const loom_shape *shape = &rows.whole;
  int powers = loom_layer_map(layer, "exp", shape,
                              loom_unary(builder, LOOM_EXP, below_peak(layer, x, &rows)));
  const loom_expr *power = loom_layer_broadcast(layer, powers, shape);
  int sum = loom_rows_reduce(layer, "sum", &rows, LOOM_ADD, power);
  return loom_layer_map(layer, "softmax", shape,
                        loom_div(builder, power, loom_layer_broadcast(layer, sum, shape)));
}

int loom_log_softmax(loom_layer *layer, int x, uint64_t axes) {
  loom_builder *builder = layer->builder;
  loom_rows rows = {.whole = loom_layer_shape(layer, x), .axes = axes};
  loom_shape each = loom_rows_shape(&rows);
  const loom_expr *shifted = below_peak(layer, x, &rows);
  int sum = loom_rows_reduce(layer, "sum", &rows, LOOM_ADD, loom_unary(builder, LOOM_EXP, shifted));
  int logarithm = loom_layer_map(
      layer, "log", &each, loom_unary(builder, LOOM_LOG, loom_layer_broadcast(layer, sum, &each)));
  return loom_layer_map(
      layer, "log_softmax", &rows.whole,
      loom_sub(builder, shifted, loom_layer_broadcast(layer, logarithm, &rows.whole)));
}

/* Adds a stage with the middle element of each row. An image's first is a corner, and so often
 * unlike the rest. */
static int pick_middle(loom_layer *layer, int x, const loom_rows *rows) {
  loom_shape each = loom_rows_shape(rows);
  loom_point point = loom_layer_here(layer);
  for (int axis = 0; axis < each.rank; axis++)
    if (each.extents[axis] == 1)
      point.at[axis] = loom_index(layer->builder, rows->whole.extents[axis] / 2);
  return loom_layer_map(layer, "origin", &each, loom_layer_read(layer, x, point));
}

loom_moments loom_rows_moments(loom_layer *layer, int x, uint64_t axes, bool centres) {
  loom_builder *builder = layer->builder;
  loom_rows rows = {.whole = loom_layer_shape(layer, x), .axes = axes};
  loom_moments moments = {.origin = LOOM_NO_TENSOR,
                          .mean = LOOM_NO_TENSOR,
                          .centred = loom_layer_broadcast(layer, x, &rows.whole),
                          .length = loom_rows_length(&rows)};
  if (centres) {
    moments.origin = pick_middle(layer, x, &rows);
    const loom_expr *shifted = loom_sub(builder, moments.centred,
                                        loom_layer_broadcast(layer, moments.origin, &rows.whole));
    moments.mean = loom_rows_mean(layer, &rows, shifted);
    moments.centred =
        loom_sub(builder, shifted, loom_layer_broadcast(layer, moments.mean, &rows.whole));
  }
  moments.squares = loom_rows_reduce(layer, "squares", &rows, LOOM_ADD,
                                     loom_mul(builder, moments.centred, moments.centred));
  return moments;
}

const loom_expr *loom_moments_variance(loom_layer *layer, const loom_moments *moments) {
  loom_shape each = loom_layer_shape(layer, moments->squares);
  return loom_div(layer->builder, loom_layer_broadcast(layer, moments->squares, &each),
                  loom_real(layer->builder, (double)moments->length));
}

int loom_moments_inverse_deviation(loom_layer *layer, const loom_moments *moments, float epsilon) {
  loom_builder *builder = layer->builder;
  loom_shape each = loom_layer_shape(layer, moments->squares);
  const loom_expr *spread =
      loom_add(builder, loom_moments_variance(layer, moments), loom_real(builder, epsilon));
  return loom_layer_map(
      layer, "inverse_deviation", &each,
      loom_div(builder, loom_real(builder, 1), loom_unary(builder, LOOM_SQRT, spread)));
}

const loom_expr *loom_scale_and_shift(loom_layer *layer, const loom_expr *value,
                                      const loom_shape *shape, int scale, int bias) {
  if (scale != LOOM_NO_TENSOR)
    value = loom_mul(layer->builder, value, loom_layer_broadcast(layer, scale, shape));
  if (bias != LOOM_NO_TENSOR)
    value = loom_add(layer->builder, value, loom_layer_broadcast(layer, bias, shape));
  return value;
}

int loom_layer_norm(loom_layer *layer, int x, uint64_t axes, float epsilon, int scale, int bias) {
  loom_shape shape = loom_layer_shape(layer, x);
  loom_moments moments = loom_rows_moments(layer, x, axes, true);
  int inverse = loom_moments_inverse_deviation(layer, &moments, epsilon);
  const loom_expr *value =
      loom_mul(layer->builder, moments.centred, loom_layer_broadcast(layer, inverse, &shape));
  return loom_layer_map(layer, "layer_norm", &shape,
                        loom_scale_and_shift(layer, value, &shape, scale, bias));
}
