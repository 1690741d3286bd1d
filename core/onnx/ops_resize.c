/* Resize and Upsample. Each axis is resampled by itself: an output is a weighted run of inputs,
 * whose start and weights are worked out at compile time. Coordinates are float32, as in other
 * runtimes, since their rounding decides which neighbour is the nearest. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "onnx/movement.h"

/* Whole numbers up to here are exact as float32. */
#define MAX_EXTENT ((int64_t)1 << 24)
/* A longer run is a reduction. */
enum { MAX_UNROLLED_TAPS = 4 };

typedef enum filter { NEAREST, LINEAR, CUBIC } filter;
typedef enum transform {
  HALF_PIXEL,
  HALF_PIXEL_SYMMETRIC,
  PYTORCH_HALF_PIXEL,
  ALIGN_CORNERS,
  ASYMMETRIC,
  TF_HALF_PIXEL,
  CROP
} transform;
typedef enum rounding { HALF_DOWN, HALF_UP, DOWN, UP, UP_IF_SHRINKING } rounding;
typedef enum aspect_policy { STRETCH, NOT_LARGER, NOT_SMALLER } aspect_policy;

typedef struct resized_axis {
  int64_t from, to;
  float scale;
  float start, end; /* of the crop, as fractions */
} resized_axis;

typedef struct resize {
  loom_onnx_node *node;
  filter filter;
  transform transform;
  rounding rounding;
  bool antialias, excludes_outside;
  float cubic_a, outside_value;
  resized_axis axes[LOOM_MAX_RANK];
} resize;

static float coordinate(const resize *job, const resized_axis *axis, int64_t output) {
  float x = (float)output, last = (float)(axis->from - 1), steps = (float)(axis->to - 1);
  float centred = (x + 0.5F) / axis->scale - 0.5F, from = (float)axis->from;
  switch (job->transform) {
  case HALF_PIXEL:
    break;
  case HALF_PIXEL_SYMMETRIC:
    return from / 2 * (1 - (float)axis->to / (axis->scale * from)) + (x + 0.5F) / axis->scale -
           0.5F;
  case PYTORCH_HALF_PIXEL:
    return axis->to > 1 ? centred : 0;
  case ALIGN_CORNERS:
    return axis->to > 1 ? x * last / steps : 0;
  case ASYMMETRIC:
    return x / axis->scale;
  case TF_HALF_PIXEL:
    return (x + 0.5F) / axis->scale;
  case CROP:
    return axis->to > 1 ? axis->start * last + x * (axis->end - axis->start) * last / steps
                        : 0.5F * (axis->start + axis->end) * last;
  }
  return centred;
}

static bool is_unchanged(const resize *job, const resized_axis *axis) {
  return axis->to == axis->from &&
         (job->transform == CROP ? axis->start == 0 && axis->end == 1 : axis->scale == 1);
}

/* How much wider than a pixel of the input the filter's unit is. */
static double stretch(const resize *job, const resized_axis *axis) {
  return job->antialias && axis->scale < 1 ? fmin(1.0 / axis->scale, 2.0 * (double)axis->from) : 1;
}

static double support(const resize *job, const resized_axis *axis) {
  return (job->filter == CUBIC ? 2 : 1) * stretch(job, axis);
}

/* May lie outside the input. */
static int64_t first_tap(const resize *job, const resized_axis *axis, int64_t output) {
  double x = fmin(fmax(coordinate(job, axis, output), -MAX_EXTENT), 2 * MAX_EXTENT);
  if (job->filter != NEAREST)
    return (int64_t)floor(x - support(job, axis)) + 1;
  if (job->rounding == HALF_DOWN || job->rounding == HALF_UP)
    return (int64_t)(job->rounding == HALF_DOWN ? ceil(x - 0.5) : floor(x + 0.5));
  bool up = job->rounding == UP || (job->rounding == UP_IF_SHRINKING && axis->scale < 1);
  return (int64_t)(up ? ceil(x) : floor(x));
}

/* The first tap for the output on axis `a`: (output * from + offset) / to if some offset gives
 * them all, else from a table. */
static const loom_expr *read_first_tap(const resize *job, int a) {
  loom_onnx_node *node = job->node;
  loom_builder *builder = node->builder;
  const resized_axis *axis = &job->axes[a];
  int64_t common = loom_gcd(axis->from, axis->to), from = axis->from / common,
          to = axis->to / common;
  int64_t lowest = INT64_MIN, highest = INT64_MAX;
  for (int64_t output = 0; output < axis->to; output++) {
    int64_t offset = first_tap(job, axis, output) * to - output * from;
    lowest = loom_most(lowest, offset);
    highest = loom_least(highest, offset + to - 1);
  }
  const loom_expr *here = loom_variable(builder, a);
  if (lowest <= highest)
    return loom_over(builder, loom_shifted(builder, loom_times(builder, here, from), lowest), to);
  loom_edge *table =
      loom_graph_constant(node->graph, node->output, LOOM_INT32, &(loom_shape){1, {axis->to}});
  if (table == NULL)
    return here;
  for (int64_t output = 0; output < axis->to; output++)
    ((int32_t *)table->data)[output] = (int32_t)first_tap(job, axis, output);
  return loom_cast(builder, LOOM_INT64, loom_onnx_read_at(node, table, (loom_point){{here}}));
}

/* Clamps only where it must, so that a whole scale gives a plain division. */
static const loom_expr *nearest_input(const resize *job, int a) {
  const resized_axis *axis = &job->axes[a];
  const loom_expr *index = read_first_tap(job, a);
  bool stays_inside = loom_about(index)->tensors == 0 && first_tap(job, axis, 0) >= 0 &&
                      first_tap(job, axis, axis->to - 1) < axis->from;
  return stays_inside ? index : loom_clamped(job->node->builder, index, axis->from);
}

static double filter_at(const resize *job, double distance) {
  double a = job->cubic_a;
  if (job->filter == LINEAR)
    return fmax(0, 1 - distance);
  if (distance <= 1)
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

/* A table of [tap, output]. */
static loom_edge *weigh_taps(const resize *job, const resized_axis *axis, int64_t taps) {
  loom_edge *table = loom_graph_constant(job->node->graph, job->node->output, LOOM_FLOAT32,
                                         &(loom_shape){2, {taps, axis->to}});
  for (int64_t output = 0; table != NULL && output < axis->to; output++) {
    float *weights = (float *)table->data + output;
    int64_t first = first_tap(job, axis, output);
    double x = coordinate(job, axis, output), total = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
      int64_t input = first + tap;
      if (!job->excludes_outside || (input >= 0 && input < axis->from))
        weights[tap * axis->to] =
            (float)filter_at(job, fabs((double)input - x) / stretch(job, axis));
      total += weights[tap * axis->to];
    }
    for (int64_t tap = 0; tap < taps && total != 0; tap++)
      weights[tap * axis->to] = (float)(weights[tap * axis->to] / total);
  }
  return table;
}

/* Adds the stage that resamples axis `a` of a tensor, and sets that axis of its shape. */
static int interpolate(const resize *job, int tensor, loom_shape *shape, int a) {
  loom_layer *layer = job->node->layer;
  loom_builder *builder = layer->builder;
  const resized_axis *axis = &job->axes[a];
  int64_t taps = (int64_t)ceil(2 * support(job, axis));
  loom_edge *weights = weigh_taps(job, axis, taps);
  if (weights == NULL)
    return 0;
  shape->extents[a] = axis->to;
  loom_shape reduction = {0};
  bool unrolled = taps <= MAX_UNROLLED_TAPS;
  const loom_expr *first = read_first_tap(job, a), *sum = NULL;
  for (int64_t term = 0; term < (unrolled ? taps : 1); term++) {
    const loom_expr *tap = unrolled ? loom_index(builder, term)
                                    : loom_layer_reduce_axis(layer, shape, &reduction, taps);
    loom_point source = loom_layer_here(layer);
    const loom_expr *weight =
        loom_onnx_read_at(job->node, weights, (loom_point){{tap, source.at[a]}});
    source.at[a] = loom_clamped(builder, loom_add(builder, first, tap), axis->from);
    const loom_expr *product = loom_mul(builder, loom_layer_read(layer, tensor, source), weight);
    sum = sum == NULL ? product : loom_add(builder, sum, product);
  }
  return loom_layer_reduce(layer, "resize", shape, &reduction, LOOM_ADD, sum);
}

/* Whether the element being computed lies within the input, for a crop that may leave it. */
static const loom_expr *is_inside(const resize *job, int rank) {
  loom_builder *builder = job->node->builder;
  const loom_expr *inside = loom_integer(builder, LOOM_BOOL, true);
  for (int a = 0; a < rank && job->transform == CROP; a++) {
    const resized_axis *axis = &job->axes[a];
    int64_t first = axis->to, end = 0;
    for (int64_t output = 0; output < axis->to; output++) {
      float x = coordinate(job, axis, output);
      if (is_unchanged(job, axis) || (x >= 0 && x <= (float)(axis->from - 1))) {
        first = loom_least(first, output);
        end = output + 1;
      }
    }
    if (first > 0 || end < axis->to)
      inside =
          loom_and(builder, inside, loom_within(builder, loom_variable(builder, a), first, end));
  }
  return inside;
}

static loom_edge *resample(const resize *job) {
  loom_onnx_node *node = job->node;
  loom_builder *builder = node->builder;
  loom_edge *x = node->inputs[0];
  loom_shape shape = x->shape, result = x->shape;
  bool changes = false;
  for (int a = 0; a < shape.rank; a++) {
    result.extents[a] = job->axes[a].to;
    changes = changes || !is_unchanged(job, &job->axes[a]);
  }
  if (loom_layer_failed(node->layer) || !changes)
    return x;
  if (loom_shape_count(&result) <= 0)
    return loom_onnx_empty(node, x->dtype, &result);
  LOOM_REQUIRE(node, loom_shape_count(&shape) > 0, "'%s' is empty", x->name);
  if (job->filter != NEAREST && x->dtype != LOOM_FLOAT32)
    return loom_onnx_refuse(node, "interpolation of anything but float32");
  int tensor = loom_layer_operand(node->layer, x);
  loom_point source = loom_layer_here(node->layer);
  for (int a = 0; a < shape.rank; a++) {
    if (is_unchanged(job, &job->axes[a]))
      continue;
    if (job->filter == NEAREST)
      source.at[a] = nearest_input(job, a);
    else
      tensor = interpolate(job, tensor, &shape, a);
  }
  const loom_expr *inside = is_inside(job, shape.rank);
  if (job->filter != NEAREST && loom_is_integer(inside, true))
    return loom_onnx_finish(node, tensor);
  const loom_expr *outside = loom_cast(builder, x->dtype, loom_real(builder, job->outside_value));
  return loom_onnx_map(
      node, &result,
      loom_select(builder, inside, loom_layer_read(node->layer, tensor, source), outside));
}

static bool is_given(const loom_onnx_node *node, int input) {
  return node->inputs[input] != NULL && loom_shape_count(&node->inputs[input]->shape) > 0;
}

/* A constant input of `count` floats, or NULL. */
static const float *read_floats(loom_onnx_node *node, int input, const char *name, int count) {
  const loom_edge *edge = node->inputs[input];
  LOOM_REQUIRE(
      node, edge != NULL && edge->dtype == LOOM_FLOAT32 && loom_shape_count(&edge->shape) == count,
      "'%s' needs %d float32 values", name, count);
  return loom_onnx_data(node, input);
}

/* The axes that the node's lists speak of, counted from the start; none on failure. */
static loom_onnx_list start_axes(resize *job) {
  loom_onnx_node *node = job->node;
  const loom_shape *shape = &node->inputs[0]->shape;
  loom_onnx_list axes = node->opset >= 18 ? loom_onnx_ints(node, "axes") : (loom_onnx_list){0};
  loom_onnx_axes(node, &axes, shape->rank);
  for (int a = 0; a < shape->rank; a++) {
    job->axes[a] = (resized_axis){shape->extents[a], shape->extents[a], .scale = 1, .end = 1};
    loom_layer_require(node->layer, shape->extents[a] <= MAX_EXTENT, "axis %d is too long", a);
    if (!axes.given)
      axes.items[axes.count++] = a;
  }
  for (int i = 0; i < axes.count; i++)
    axes.items[i] = loom_onnx_axis(node, axes.items[i], shape->rank);
  return loom_layer_failed(node->layer) ? (loom_onnx_list){0} : axes;
}

static void set_scales(resize *job, const loom_onnx_list *axes, const float *scales) {
  for (int i = 0; scales != NULL && i < axes->count; i++) {
    resized_axis *axis = &job->axes[axes->items[i]];
    float extent = scales[i] * (float)axis->from;
    if (!loom_layer_require(job->node->layer, scales[i] > 0 && extent <= MAX_EXTENT,
                            "'scales' cannot hold %g", scales[i]))
      return;
    axis->scale = scales[i];
    axis->to = (int64_t)extent;
    /* ONNX's releases disagree on whether the far corner is that of the rounded extent. For
     * PyTorch it is, and ONNX Runtime agrees. */
    if (job->transform == ALIGN_CORNERS && axis->to > 1 && extent != (float)axis->to &&
        strcmp(job->node->producer, "pytorch") != 0)
      loom_onnx_refuse(job->node, "align_corners with 'scales' that give no whole extent");
  }
}

static void set_sizes(resize *job, const loom_onnx_list *axes, aspect_policy policy) {
  loom_onnx_node *node = job->node;
  loom_onnx_list sizes = loom_onnx_setting(node, "sizes", 3, 1);
  loom_layer_require(node->layer, sizes.count == axes->count, "'sizes' needs %d values",
                     axes->count);
  float common = policy == NOT_LARGER ? INFINITY : 0;
  for (int i = 0; i < axes->count; i++) {
    resized_axis *axis = &job->axes[axes->items[i]];
    if (!loom_layer_require(node->layer, sizes.items[i] >= 0 && sizes.items[i] <= MAX_EXTENT,
                            "'sizes' cannot hold %" PRId64, sizes.items[i]))
      return;
    axis->to = sizes.items[i];
    axis->scale = (float)axis->to / (float)loom_most(axis->from, 1);
    common = policy == NOT_LARGER ? fminf(common, axis->scale) : fmaxf(common, axis->scale);
  }
  for (int i = 0; policy != STRETCH && i < axes->count; i++) {
    resized_axis *axis = &job->axes[axes->items[i]];
    axis->scale = common;
    axis->to = llroundf(common * (float)axis->from);
    loom_layer_require(node->layer, axis->to <= MAX_EXTENT, "the result is too large");
  }
}

static void set_crop(resize *job, const loom_onnx_list *axes) {
  const float *roi = read_floats(job->node, 1, "roi", 2 * axes->count);
  for (int i = 0; roi != NULL && i < axes->count; i++) {
    job->axes[axes->items[i]].start = roi[i];
    job->axes[axes->items[i]].end = roi[axes->count + i];
  }
}

static loom_edge *build_resize(loom_onnx_node *node) {
  static const char *const filters[] = {"nearest", "linear", "cubic", NULL};
  static const char *const transforms[] = {
      "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
  static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                          "ceil", NULL};
  static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};
  resize job = {node,
                .filter = (filter)loom_onnx_choice(node, "mode", filters),
                .transform =
                    (transform)loom_onnx_choice(node, "coordinate_transformation_mode", transforms),
                .rounding = (rounding)loom_onnx_choice(node, "nearest_mode", roundings),
                .antialias = loom_onnx_int(node, "antialias", 0) != 0,
                .excludes_outside = loom_onnx_int(node, "exclude_outside", 0) != 0,
                .cubic_a = loom_onnx_float(node, "cubic_coeff_a", -0.75F),
                .outside_value = loom_onnx_float(node, "extrapolation_value", 0)};
  int policy = loom_onnx_choice(node, "keep_aspect_ratio_policy", policies);
  loom_onnx_list axes = start_axes(&job);
  LOOM_REQUIRE(node, is_given(node, 2) != is_given(node, 3),
               "it needs one of 'scales' and 'sizes'");
  if (is_given(node, 2))
    set_scales(&job, &axes, read_floats(node, 2, "scales", axes.count));
  else
    set_sizes(&job, &axes, (aspect_policy)policy);
  if (job.transform == CROP)
    set_crop(&job, &axes);
  return resample(&job);
}

/* Also Resize at opset 10. */
static loom_edge *build_upsample(loom_onnx_node *node) {
  resize job = {
      node,
      .filter = (filter)loom_onnx_choice(node, "mode", (const char *[]){"nearest", "linear", NULL}),
      .transform = ASYMMETRIC, .rounding = UP_IF_SHRINKING};
  loom_onnx_list axes = start_axes(&job);
  if (node->opset >= 9) {
    set_scales(&job, &axes, read_floats(node, 1, "scales", axes.count));
    return resample(&job);
  }
  const Onnx__AttributeProto *scales =
      loom_onnx_attribute(node, "scales", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOATS);
  LOOM_REQUIRE(node, scales != NULL && scales->n_floats == (size_t)axes.count,
               "'scales' needs %d values", axes.count);
  set_scales(&job, &axes, scales == NULL ? NULL : scales->floats);
  return resample(&job);
}

#define UPSAMPLE_LIMITS "`scales` is a constant; only float32 is interpolated"

const loom_onnx_op loom_onnx_resize_ops[] = {
    {"Upsample", .since_opset = 7, .inputs = 1, .any_type = true, .follows_layout = true,
     .limits = UPSAMPLE_LIMITS, .build = build_upsample},
    {"Upsample", .since_opset = 9, .inputs = 2, .any_type = true, .follows_layout = true,
     .limits = UPSAMPLE_LIMITS, .build = build_upsample},
    {"Resize", .since_opset = 10, .inputs = 2, .any_type = true, .follows_layout = true,
     .limits = UPSAMPLE_LIMITS, .build = build_upsample},
    {"Resize", .since_opset = 11, .inputs = 1, .optional_inputs = 3, .any_type = true,
     .takes_empty = true, .follows_layout = true,
     .limits = "`roi`, `scales` and `sizes` are constants; only float32 is interpolated; with "
               "`align_corners`, `scales` must give whole extents unless PyTorch wrote the model",
     .build = build_resize},
    {0},
};
