/* Convolution and pooling as tensor expressions, for ONNX operators and workloads alike. */
#include "graph/window.h"

#include <inttypes.h>
#include <math.h>

#include "base/numbers.h"
#include "graph/indices.h"

/* What a window's stage ranges over. */
typedef struct sweep {
  loom_shape shape, reduction;
  int source;         /* the operand, or its padded copy */
  loom_point element; /* of the source */
  loom_point tap;     /* on the spatial axes: the place within the window */
} sweep;

static int64_t count_positions(const loom_window_axis *axis, int64_t extent, bool rounds_up) {
  int64_t room = axis->before + extent + axis->after - loom_window_span(axis);
  int64_t last = rounds_up ? loom_ceil_div(room, axis->stride) : loom_floor_div(room, axis->stride);
  bool starts_in_padding = last * axis->stride >= axis->before + extent;
  return rounds_up && starts_in_padding ? last : last + 1;
}

static bool start_sweep(loom_layer *layer, loom_edge *x, const loom_window *window, double fill,
                        sweep *made) {
  loom_builder *builder = layer->builder;
  layer->layout_rule = LOOM_LAYOUT_CHANNELS_LAST;
  *made = (sweep){
      .shape = x->shape, .source = loom_layer_operand(layer, x), .element = loom_layer_here(layer)};
  loom_shape padded = x->shape;
  int64_t before[LOOM_MAX_RANK] = {0};
  bool pads = false;
  for (int a = 2; a < x->shape.rank; a++) {
    const loom_window_axis *axis = &window->axes[a - 2];
    int64_t extent = x->shape.extents[a], span = loom_window_span(axis);
    int64_t positions = count_positions(axis, extent, window->rounds_up);
    if (!loom_layer_require(layer, positions > 0,
                            "a window of %" PRId64 " does not fit a padded extent of %" PRId64,
                            span, axis->before + extent + axis->after))
      return false;
    made->shape.extents[a] = positions;
    before[a] = axis->before;
    padded.extents[a] = (positions - 1) * axis->stride + span;
    pads = pads || axis->before > 0 || padded.extents[a] > extent;
    made->tap.at[a] = loom_layer_reduce_axis(layer, &made->shape, &made->reduction, axis->size);
    made->element.at[a] = loom_add(builder, loom_times(builder, made->element.at[a], axis->stride),
                                   loom_times(builder, made->tap.at[a], axis->dilation));
  }
  if (pads)
    made->source = loom_layer_pad(layer, made->source, &padded, before, loom_real(builder, fill));
  return !loom_layer_failed(layer);
}

static bool channels_agree(loom_layer *layer, const loom_edge *x, const loom_edge *weights,
                           int64_t groups) {
  int64_t inputs = x->shape.extents[1], outputs = weights->shape.extents[0];
  return loom_layer_require(layer, groups > 0 && inputs % groups == 0 && outputs % groups == 0,
                            "%" PRId64 " groups do not divide %" PRId64 " input and %" PRId64
                            " output channels",
                            groups, inputs, outputs) &&
         loom_layer_require(layer, weights->shape.extents[1] == inputs / groups,
                            "the weights take %" PRId64 " channels a group, but the input has "
                            "%" PRId64,
                            weights->shape.extents[1], inputs / groups);
}

int loom_conv(loom_layer *layer, loom_edge *x, loom_edge *weights, loom_edge *bias,
              const loom_window *window, int64_t groups) {
  loom_builder *builder = layer->builder;
  if (!channels_agree(layer, x, weights, groups))
    return 0;
  layer->kind = LOOM_LAYER_CONV;
  layer->input = x;
  layer->factor = weights;
  loom_layer_operand(layer, x);
  int filter = loom_layer_operand(layer, weights);
  sweep over;
  if (!start_sweep(layer, x, window, 0, &over))
    return 0;
  int64_t outputs = weights->shape.extents[0], group_inputs = weights->shape.extents[1];
  over.shape.extents[1] = outputs;
  over.tap.at[0] = loom_variable(builder, 1);
  over.tap.at[1] = loom_layer_reduce_axis(layer, &over.shape, &over.reduction, group_inputs);
  over.element.at[1] = over.tap.at[1];
  if (groups > 1) {
    const loom_expr *group =
        loom_div(builder, over.tap.at[0], loom_index(builder, outputs / groups));
    over.element.at[1] =
        loom_add(builder, loom_times(builder, group, group_inputs), over.tap.at[1]);
  }
  const loom_expr *product = loom_mul(builder, loom_layer_read(layer, over.source, over.element),
                                      loom_layer_read(layer, filter, over.tap));
  int sum = loom_layer_reduce(layer, "conv", &over.shape, &over.reduction, LOOM_ADD, product);
  return bias == NULL ? sum : loom_conv_bias(layer, sum, bias);
}

int loom_conv_bias(loom_layer *layer, int sum, loom_edge *bias) {
  if (loom_layer_failed(layer))
    return 0;
  loom_shape shape = layer->compute.tensors[sum].shape;
  if (!loom_layer_require(
          layer, bias->shape.rank == 1 && bias->shape.extents[0] == shape.extents[1],
          "the bias must have one value for each of %" PRId64 " channels", shape.extents[1]))
    return 0;
  layer->addend = bias;
  const loom_expr *value = loom_layer_broadcast(layer, sum, &shape);
  value = loom_add(layer->builder, value, loom_layer_channel(layer, bias));
  return loom_layer_map(layer, "bias", &shape, value);
}

int loom_max_pool(loom_layer *layer, loom_edge *x, const loom_window *window) {
  sweep over;
  if (!start_sweep(layer, x, window, -INFINITY, &over))
    return 0;
  return loom_layer_reduce(layer, "max", &over.shape, &over.reduction, LOOM_MAX,
                           loom_layer_read(layer, over.source, over.element));
}

static const loom_expr *to_column_major(loom_builder *builder, const loom_shape *shape,
                                        const loom_expr *offset) {
  const loom_expr *within = loom_index(builder, 0);
  int64_t plane = 1;
  for (int a = shape->rank - 1; a >= 2; a--) {
    int64_t extent = shape->extents[a];
    within = loom_add(builder, loom_times(builder, within, extent),
                      loom_modulo(builder, loom_over(builder, offset, plane), extent));
    plane *= extent;
  }
  return loom_add(builder, loom_times(builder, loom_over(builder, offset, plane), plane), within);
}

int loom_max_pool_offsets(loom_layer *layer, loom_edge *x, loom_edge *maxima,
                          const loom_window *window, bool column_major) {
  loom_builder *builder = layer->builder;
  sweep over;
  if (!start_sweep(layer, x, window, -INFINITY, &over))
    return 0;
  const loom_expr *maximum =
      loom_layer_broadcast(layer, loom_layer_operand(layer, maxima), &over.shape);
  const loom_expr *value = loom_layer_read(layer, over.source, over.element);
  const loom_expr *found = loom_unary(builder, LOOM_NOT, loom_less(builder, value, maximum));
  for (int a = 2; a < x->shape.rank; a++) {
    over.element.at[a] = loom_shifted(builder, over.element.at[a], -window->axes[a - 2].before);
    found =
        loom_and(builder, found, loom_within(builder, over.element.at[a], 0, x->shape.extents[a]));
  }
  const loom_expr *offset =
      loom_select(builder, found, loom_offset_of(builder, &x->shape, over.element.at),
                  loom_index(builder, loom_shape_count(&x->shape) - 1));
  int first = loom_layer_reduce(layer, "first", &over.shape, &over.reduction, LOOM_MIN, offset);
  if (!column_major)
    return first;
  offset = loom_layer_broadcast(layer, first, &over.shape);
  return loom_layer_map(layer, "offset", &over.shape, to_column_major(builder, &x->shape, offset));
}

int loom_norm_pool(loom_layer *layer, loom_edge *x, const loom_window *window, int p) {
  loom_builder *builder = layer->builder;
  sweep over;
  if (!start_sweep(layer, x, window, 0, &over))
    return 0;
  const loom_expr *value = loom_layer_read(layer, over.source, over.element);
  const loom_expr *power = p % 2 == 0 ? value : loom_unary(builder, LOOM_ABS, value);
  for (int i = 1; i < p; i++)
    power = loom_mul(builder, power, value);
  int sum = loom_layer_reduce(layer, "sum", &over.shape, &over.reduction, LOOM_ADD, power);
  if (p == 1)
    return sum;
  const loom_expr *total = loom_layer_broadcast(layer, sum, &over.shape);
  const loom_expr *root = p == 2
                              ? loom_unary(builder, LOOM_SQRT, total)
                              : loom_binary(builder, LOOM_POW, total, loom_real(builder, 1.0 / p));
  return loom_layer_map(layer, "root", &over.shape, root);
}

/* How many taps of the window at `position` lie before `limit`, a place on the padded axis. */
static const loom_expr *taps_before(loom_builder *builder, const loom_window_axis *axis,
                                    const loom_expr *position, int64_t limit) {
  const loom_expr *reach = loom_sub(builder, loom_index(builder, limit + axis->dilation - 1),
                                    loom_times(builder, position, axis->stride));
  const loom_expr *taps = loom_div(builder, reach, loom_index(builder, axis->dilation));
  return loom_min(builder, loom_index(builder, axis->size),
                  loom_max(builder, loom_index(builder, 0), taps));
}

int loom_average_pool(loom_layer *layer, loom_edge *x, const loom_window *window,
                      bool counts_padding) {
  loom_builder *builder = layer->builder;
  sweep over;
  if (!start_sweep(layer, x, window, 0, &over))
    return 0;
  int sum = loom_layer_reduce(layer, "sum", &over.shape, &over.reduction, LOOM_ADD,
                              loom_layer_read(layer, over.source, over.element));
  const loom_expr *count = loom_index(builder, 1);
  for (int a = 2; a < x->shape.rank; a++) {
    const loom_window_axis *axis = &window->axes[a - 2];
    const loom_expr *position = loom_variable(builder, a), *taps = loom_index(builder, axis->size);
    int64_t end = axis->before + x->shape.extents[a] + (counts_padding ? axis->after : 0);
    if ((over.shape.extents[a] - 1) * axis->stride + loom_window_span(axis) > end)
      taps = taps_before(builder, axis, position, end);
    if (!counts_padding && axis->before > 0)
      taps = loom_sub(builder, taps, taps_before(builder, axis, position, axis->before));
    count = loom_mul(builder, count, taps);
  }
  return loom_layer_map(layer, "mean", &over.shape,
                        loom_div(builder, loom_layer_broadcast(layer, sum, &over.shape),
                                 loom_cast(builder, LOOM_FLOAT32, count)));
}
