/* Transposed convolution that never multiplies by the zeros between strided inputs.
 *
 * On one axis, tap k of input i lands at i * stride + k * dilation. Taps that are a period apart
 * land a whole number of strides apart, and form a phase. Each phase is a plain convolution, with
 * its result `step` landing at step * stride + phase * dilation. Phases with equally many taps
 * share a stage, and a last stage interleaves them. */
#include <inttypes.h>

#include "base/numbers.h"
#include "graph/indices.h"
#include "graph/window.h"

/* A stage has two axes for each spatial one. */
#define MAX_AXES (LOOM_MAX_SPATIAL_RANK / 2)

typedef struct phased_axis {
  loom_window_axis window;
  int64_t spacing; /* taps land only on its multiples */
  int64_t period;
  int64_t reach;            /* the inputs from one tap of a phase to the next */
  int64_t taps, long_count; /* the first `long_count` phases have one more than `taps` */
  int64_t first_step, step_count;
  int64_t history; /* how far before its step a phase reads, at most */
} phased_axis;

typedef struct phased_conv {
  loom_layer *layer;
  loom_shape shape;
  phased_axis axes[MAX_AXES];
  int source, filter;
  int64_t groups, group_inputs, group_outputs;
} phased_conv;

/* Phases of one axis that have equally many taps. */
typedef struct phase_run {
  int64_t first, count, taps;
} phase_run;

static phased_axis split_in_phases(const loom_window_axis *window, int64_t output_extent) {
  phased_axis axis = {*window, .spacing = loom_gcd(window->stride, window->dilation)};
  axis.period = window->stride / axis.spacing;
  axis.reach = window->dilation / axis.spacing;
  axis.taps = window->size / axis.period;
  axis.long_count = window->size % axis.period;
  axis.history = (loom_ceil_div(window->size, axis.period) - 1) * axis.reach;
  int64_t lag = axis.reach == 1 ? 0 : (axis.period - 1) * window->dilation;
  axis.first_step = loom_floor_div(window->before - lag, window->stride);
  axis.step_count =
      loom_floor_div(window->before + output_extent - 1, window->stride) - axis.first_step + 1;
  return axis;
}

/* The number that gives 1 modulo `modulus` when multiplied by `value`. They share no factor. */
static int64_t modular_inverse(int64_t value, int64_t modulus) {
  int64_t inverse = 1;
  while ((inverse * value - 1) % modulus != 0)
    inverse++;
  return inverse;
}

/* The place being computed on spatial axis `a`, before any padding is cut off. */
static const loom_expr *place_on(const phased_conv *conv, int a) {
  loom_builder *builder = conv->layer->builder;
  return loom_shifted(builder, loom_variable(builder, a + 2), conv->axes[a].window.before);
}

static const loom_expr *phase_on(const phased_conv *conv, int a) {
  loom_builder *builder = conv->layer->builder;
  const phased_axis *axis = &conv->axes[a];
  const loom_expr *slot = loom_over(builder, place_on(conv, a), axis->spacing);
  return loom_modulo(builder, loom_times(builder, slot, modular_inverse(axis->reach, axis->period)),
                     axis->period);
}

static const loom_expr *step_on(const phased_conv *conv, int a) {
  loom_builder *builder = conv->layer->builder;
  const phased_axis *axis = &conv->axes[a];
  const loom_expr *place = place_on(conv, a);
  if (axis->reach > 1)
    place = loom_sub(builder, place, loom_times(builder, phase_on(conv, a), axis->window.dilation));
  return loom_shifted(builder, loom_over(builder, place, axis->window.stride), -axis->first_step);
}

/* Adds the stage [batch, channel, step, phase, step, phase...] for a run of phases on each axis,
 * and reads it at the element being computed. A run of one phase gets no axis. */
static const loom_expr *convolve(const phased_conv *conv, const phase_run *runs) {
  loom_layer *layer = conv->layer;
  loom_builder *builder = layer->builder;
  loom_shape shape = conv->shape, reduction = {0};
  loom_point element = loom_layer_here(layer), tap = {0}, result = element;
  shape.rank = 2;
  for (int a = 0; a < conv->shape.rank - 2; a++) {
    element.at[a + 2] = loom_variable(builder, shape.rank);
    result.at[shape.rank] = step_on(conv, a);
    shape.extents[shape.rank++] = conv->axes[a].step_count;
    tap.at[a + 2] = loom_index(builder, runs[a].first);
    if (runs[a].count == 1)
      continue;
    tap.at[a + 2] = loom_shifted(builder, loom_variable(builder, shape.rank), runs[a].first);
    result.at[shape.rank] = loom_shifted(builder, phase_on(conv, a), -runs[a].first);
    shape.extents[shape.rank++] = runs[a].count;
  }
  for (int a = 0; a < conv->shape.rank - 2; a++) {
    const phased_axis *axis = &conv->axes[a];
    /* Taps are taken last first, so that the input is read forwards. */
    const loom_expr *turn = loom_layer_reduce_axis(layer, &shape, &reduction, runs[a].taps);
    const loom_expr *back = loom_sub(builder, loom_index(builder, runs[a].taps - 1), turn);
    tap.at[a + 2] = loom_add(builder, tap.at[a + 2], loom_times(builder, back, axis->period));
    element.at[a + 2] = loom_shifted(
        builder, loom_add(builder, element.at[a + 2], loom_times(builder, turn, axis->reach)),
        axis->history - (runs[a].taps - 1) * axis->reach);
  }
  const loom_expr *input = loom_layer_reduce_axis(layer, &shape, &reduction, conv->group_inputs);
  tap.at[1] = element.at[1];
  if (conv->groups > 1) {
    const loom_expr *group = loom_over(builder, tap.at[1], conv->group_outputs);
    input = loom_add(builder, loom_times(builder, group, conv->group_inputs), input);
    tap.at[1] = loom_modulo(builder, tap.at[1], conv->group_outputs);
  }
  tap.at[0] = element.at[1] = input;
  const loom_expr *product = loom_mul(builder, loom_layer_read(layer, conv->source, element),
                                      loom_layer_read(layer, conv->filter, tap));
  int sum = loom_layer_reduce(layer, "phase", &shape, &reduction, LOOM_ADD, product);
  return loom_layer_read(layer, sum, result);
}

/* The element being computed, given the runs of its phases on the axes before `a`. */
static const loom_expr *interleave(const phased_conv *conv, phase_run *runs, int a) {
  if (a == conv->shape.rank - 2)
    return convolve(conv, runs);
  loom_builder *builder = conv->layer->builder;
  const phased_axis *axis = &conv->axes[a];
  const loom_expr *zero = loom_real(builder, 0), *value = zero;
  if (axis->taps > 0) {
    runs[a] = (phase_run){axis->long_count, axis->period - axis->long_count, axis->taps};
    value = interleave(conv, runs, a + 1);
  }
  if (axis->long_count > 0) {
    runs[a] = (phase_run){0, axis->long_count, axis->taps + 1};
    value = loom_select(builder, loom_below(builder, phase_on(conv, a), axis->long_count),
                        interleave(conv, runs, a + 1), value);
  }
  const loom_expr *past = loom_modulo(builder, place_on(conv, a), axis->spacing);
  return loom_select(builder, loom_below(builder, past, 1), value, zero);
}

static bool operands_agree(loom_layer *layer, const loom_shape *x, const loom_shape *weights,
                           int64_t groups) {
  if (x->rank - 2 > MAX_AXES)
    loom_builder_fail(layer->builder, LOOM_UNSUPPORTED,
                      "more than %d spatial axes are not supported", MAX_AXES);
  return loom_layer_require(layer, groups > 0 && x->extents[1] % groups == 0,
                            "%" PRId64 " groups do not divide %" PRId64 " input channels", groups,
                            x->extents[1]) &&
         loom_layer_require(layer, weights->extents[0] == x->extents[1],
                            "the weights take %" PRId64 " channels, but the input has %" PRId64,
                            weights->extents[0], x->extents[1]);
}

int loom_transposed_conv(loom_layer *layer, loom_edge *x, loom_edge *weights, loom_edge *bias,
                         const loom_window *window, int64_t groups) {
  if (!operands_agree(layer, &x->shape, &weights->shape, groups))
    return 0;
  layer->layout_rule = LOOM_LAYOUT_CHANNELS_LAST;
  phased_conv conv = {layer, x->shape, .groups = groups,
                      .group_inputs = x->shape.extents[1] / groups,
                      .group_outputs = weights->shape.extents[1]};
  conv.source = loom_layer_operand(layer, x);
  conv.filter = loom_layer_operand(layer, weights);
  conv.shape.extents[1] = conv.group_outputs * groups;
  loom_shape padded = x->shape;
  int64_t before[LOOM_MAX_RANK] = {0};
  bool pads = false;
  for (int a = 2; a < x->shape.rank; a++) {
    const loom_window_axis *given = &window->axes[a - 2];
    int64_t extent = loom_transposed_extent(given, x->shape.extents[a]);
    if (!loom_layer_require(layer, extent > 0, "the padding leaves nothing of axis %d", a))
      return 0;
    phased_axis axis = split_in_phases(given, extent);
    conv.axes[a - 2] = axis;
    conv.shape.extents[a] = extent;
    before[a] = axis.history - axis.first_step;
    padded.extents[a] = axis.history + axis.step_count;
    pads = pads || before[a] != 0 || padded.extents[a] > x->shape.extents[a];
  }
  if (pads)
    conv.source = loom_layer_pad(layer, conv.source, &padded, before, loom_real(layer->builder, 0));
  phase_run runs[MAX_AXES];
  int sum = loom_layer_map(layer, "interleave", &conv.shape, interleave(&conv, runs, 0));
  return bias == NULL ? sum : loom_conv_bias(layer, sum, bias);
}
