/* Operators that sample images at coordinates which come at run time. On each spatial axis, two
 * small stages give the taps' indices and weights, which all channels then share. */
#include <inttypes.h>

#include "graph/window.h"
#include "onnx/movement.h"

/* Coordinates are kept within this, so that they convert to integers exactly. */
#define FAR_AWAY 0x1p30

typedef enum filter { LINEAR, NEAREST, CUBIC } filter;
typedef enum padding { ZEROS, BORDER, REFLECTION } padding;

/* The stages of one axis. They have the output's shape, with taps in place of channels. */
typedef struct taps {
  int64_t count;
  int indices; /* -1 for a tap that gives 0 */
  int weights;
} taps;

static const loom_expr *scale_and_shift(loom_builder *builder, const loom_expr *x, double scale,
                                        double shift) {
  return loom_add(builder, loom_mul(builder, x, loom_real(builder, scale)),
                  loom_real(builder, shift));
}

static const loom_expr *real_variable(loom_builder *builder, int axis) {
  return loom_cast(builder, LOOM_FLOAT32, loom_variable(builder, axis));
}

static const loom_expr *between(loom_builder *builder, const loom_expr *x, double low,
                                double high) {
  return loom_min(builder, loom_real(builder, high), loom_max(builder, loom_real(builder, low), x));
}

static taps add_taps(loom_layer *layer, loom_shape shape, int64_t count, const loom_expr *index,
                     const loom_expr *weight) {
  shape.extents[1] = count;
  int indices = loom_layer_map(layer, "index", &shape, index);
  return (taps){count, indices, loom_layer_map(layer, "weight", &shape, weight)};
}

/* Folds the weighted taps of image `image` of the first input. `axes` starts at the first spatial.
 */
static loom_edge *sample(loom_onnx_node *node, const loom_shape *shape, const loom_expr *image,
                         const taps *axes, loom_binary_op op) {
  loom_builder *builder = node->builder;
  loom_layer *layer = node->layer;
  loom_edge *x = node->inputs[0];
  loom_shape reduction = {0};
  loom_point source = loom_layer_here(layer), tap = source;
  const loom_expr *inside = loom_integer(builder, LOOM_BOOL, true), *weight = NULL;
  source.at[0] = image;
  for (int a = 2; a < shape->rank; a++) {
    tap.at[1] = loom_layer_reduce_axis(layer, shape, &reduction, axes[a - 2].count);
    const loom_expr *index = loom_layer_read(layer, axes[a - 2].indices, tap);
    const loom_expr *factor = loom_layer_read(layer, axes[a - 2].weights, tap);
    inside = loom_and(builder, inside, loom_less_equal(builder, loom_index(builder, 0), index));
    source.at[a] = loom_clamped(builder, index, x->shape.extents[a]);
    weight = weight == NULL ? factor : loom_mul(builder, weight, factor);
  }
  const loom_expr *value = loom_mul(builder, loom_onnx_read_at(node, x, source), weight);
  value = loom_select(builder, inside, value, loom_real(builder, 0));
  return loom_onnx_finish(node, loom_layer_reduce(layer, "sample", shape, &reduction, op, value));
}

/* The cubic is Keys's, with a = -0.75. */
static const loom_expr *filter_at(loom_builder *builder, filter kind, const loom_expr *offset) {
  const loom_expr *distance = loom_unary(builder, LOOM_ABS, offset), *one = loom_real(builder, 1);
  if (kind != CUBIC)
    return kind == NEAREST ? one : loom_sub(builder, one, distance);
  const loom_expr *square = loom_mul(builder, distance, distance);
  const loom_expr *near = loom_add(
      builder, loom_mul(builder, scale_and_shift(builder, distance, 1.25, -2.25), square), one);
  const loom_expr *rest = loom_sub(builder, distance, loom_real(builder, 2));
  const loom_expr *far = loom_mul(builder, scale_and_shift(builder, distance, -0.75, 0.75),
                                  loom_mul(builder, rest, rest));
  return loom_select(builder, loom_less_equal(builder, distance, one), near, far);
}

typedef struct grid_settings {
  filter filter;
  padding padding;
  bool aligns_corners;
} grid_settings;

static const loom_expr *padded_index(loom_builder *builder, const grid_settings *settings,
                                     const loom_expr *index, int64_t extent) {
  if (settings->padding == ZEROS)
    return loom_select(builder, loom_within(builder, index, 0, extent), index,
                       loom_index(builder, -1));
  return settings->padding == BORDER
             ? loom_clamped(builder, index, extent)
             : loom_mirrored(builder, index, extent, !settings->aligns_corners);
}

static taps grid_taps(loom_onnx_node *node, const grid_settings *settings, const loom_shape *shape,
                      int a) {
  static const int64_t counts[] = {[NEAREST] = 1, [LINEAR] = 2, [CUBIC] = 4};
  loom_builder *builder = node->builder;
  int64_t extent = node->inputs[0]->shape.extents[a], count = counts[settings->filter];
  loom_point cell = {{loom_variable(builder, 0)}};
  for (int axis = 2; axis < shape->rank; axis++)
    cell.at[axis - 1] = loom_variable(builder, axis);
  cell.at[shape->rank - 1] = loom_index(builder, shape->rank - 1 - a);
  const loom_expr *x =
      loom_add(builder, loom_onnx_read_at(node, node->inputs[1], cell), loom_real(builder, 1));
  x = settings->aligns_corners ? scale_and_shift(builder, x, (double)(extent - 1) / 2, 0)
                               : scale_and_shift(builder, x, (double)extent / 2, -0.5);
  x = between(builder, x, -FAR_AWAY, FAR_AWAY);
  const loom_expr *whole =
      loom_unary(builder, settings->filter == NEAREST ? LOOM_ROUND : LOOM_FLOOR, x);
  const loom_expr *step = loom_shifted(builder, loom_variable(builder, 1), -((count - 1) / 2));
  const loom_expr *index = loom_add(builder, loom_cast(builder, LOOM_INT64, whole), step);
  const loom_expr *offset =
      loom_sub(builder, loom_sub(builder, x, whole), loom_cast(builder, LOOM_FLOAT32, step));
  return add_taps(node->layer, *shape, count, padded_index(builder, settings, index, extent),
                  filter_at(builder, settings->filter, offset));
}

static loom_edge *build_grid_sample(loom_onnx_node *node) {
  /* The modes were renamed at opset 20. */
  static const char *const filters[] = {"linear",  "nearest", "cubic", "bilinear",
                                        "nearest", "bicubic", NULL};
  static const char *const paddings[] = {"zeros", "border", "reflection", NULL};
  grid_settings settings = {.filter = (filter)(loom_onnx_choice(node, "mode", filters) % 3),
                            .padding = (padding)loom_onnx_choice(node, "padding_mode", paddings),
                            .aligns_corners = loom_onnx_int(node, "align_corners", 0) != 0};
  loom_shape shape = node->inputs[0]->shape;
  const loom_shape *grid = &node->inputs[1]->shape;
  LOOM_REQUIRE(node,
               shape.rank > 2 && grid->rank == shape.rank && grid->extents[0] == shape.extents[0] &&
                   grid->extents[grid->rank - 1] == shape.rank - 2,
               "a grid of %s does not fit an input of %s", loom_shape_text(node->builder, grid),
               loom_shape_text(node->builder, &shape));
  for (int a = 2; a < shape.rank; a++)
    shape.extents[a] = grid->extents[a - 1];
  loom_layer_operand(node->layer, node->inputs[0]);
  taps axes[LOOM_MAX_SPATIAL_RANK] = {0};
  for (int a = 2; a < shape.rank; a++)
    axes[a - 2] = grid_taps(node, &settings, &shape, a);
  return sample(node, &shape, loom_variable(node->builder, 0), axes, LOOM_ADD);
}

static loom_edge *build_affine_grid(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  loom_edge *theta = node->inputs[0];
  bool aligns_corners = loom_onnx_int(node, "align_corners", 0) != 0;
  loom_onnx_list size = loom_onnx_setting(node, "size", 1, 1);
  int rank = size.count - 2;
  LOOM_REQUIRE(node, rank == 2 || rank == 3, "'size' needs 4 or 5 values");
  LOOM_REQUIRE(
      node,
      theta->dtype == LOOM_FLOAT32 &&
          loom_shape_equal(&theta->shape, &(loom_shape){3, {size.items[0], rank, rank + 1}}),
      "'theta' must be float32 of %" PRId64 "x%dx%d", size.items[0], rank, rank + 1);
  loom_shape shape = {size.count, {size.items[0]}};
  shape.extents[rank + 1] = rank;
  loom_point entry = {
      {loom_variable(builder, 0), loom_variable(builder, rank + 1), loom_index(builder, rank)}};
  const loom_expr *sum = loom_onnx_read_at(node, theta, entry);
  for (int a = 1; a <= rank; a++) {
    int64_t extent = shape.extents[a] = size.items[a + 1];
    LOOM_REQUIRE(node, extent > 0, "'size' cannot hold %" PRId64, extent);
    double step = 2 / (double)(aligns_corners && extent > 1 ? extent - 1 : extent);
    const loom_expr *x = scale_and_shift(builder, real_variable(builder, a), step,
                                         aligns_corners ? -1 : step / 2 - 1);
    entry.at[2] = loom_index(builder, rank - a);
    sum = loom_add(builder, sum, loom_mul(builder, loom_onnx_read_at(node, theta, entry), x));
  }
  return loom_onnx_map(node, &shape, sum);
}

typedef struct region_settings {
  float scale;
  int64_t samples; /* in a bin, on each axis */
  bool half_pixel, averages;
} region_settings;

/* Each sample has two taps. */
static taps region_taps(loom_onnx_node *node, const region_settings *settings,
                        const loom_shape *shape, int a) {
  loom_builder *builder = node->builder;
  int64_t extent = node->inputs[0]->shape.extents[a];
  const loom_expr *ends[2], *one = loom_real(builder, 1), *tap = loom_variable(builder, 1);
  for (int i = 0; i < 2; i++) {
    loom_point corner = {{loom_variable(builder, 0), loom_index(builder, 2 * i + 3 - a)}};
    ends[i] = scale_and_shift(builder, loom_onnx_read_at(node, node->inputs[1], corner),
                              settings->scale, settings->half_pixel ? -0.5 : 0);
  }
  const loom_expr *size = loom_sub(builder, ends[1], ends[0]);
  if (!settings->half_pixel)
    size = loom_max(builder, one, size);
  double share = 1 / (double)settings->samples;
  const loom_expr *within = scale_and_shift(
      builder, loom_cast(builder, LOOM_FLOAT32, loom_over(builder, tap, 2)), share, share / 2);
  const loom_expr *bin = loom_div(builder, size, loom_real(builder, (double)shape->extents[a]));
  const loom_expr *x =
      loom_add(builder, ends[0],
               loom_mul(builder, loom_add(builder, real_variable(builder, a), within), bin));
  const loom_expr *inside =
      loom_binary(builder, LOOM_EQUAL, x, between(builder, x, -1, (double)extent));
  x = between(builder, x, 0, (double)(extent - 1));
  const loom_expr *whole = loom_add(builder, loom_unary(builder, LOOM_FLOOR, x),
                                    loom_cast(builder, LOOM_FLOAT32, loom_modulo(builder, tap, 2)));
  const loom_expr *weight = filter_at(builder, LINEAR, loom_sub(builder, x, whole));
  return add_taps(
      node->layer, *shape, 2 * settings->samples,
      loom_select(builder, inside, loom_cast(builder, LOOM_INT64, whole), loom_index(builder, -1)),
      settings->averages ? loom_mul(builder, weight, loom_real(builder, share)) : weight);
}

static loom_edge *build_roi_align(loom_onnx_node *node) {
  static const char *const transforms[] = {"half_pixel", "output_half_pixel", NULL};
  loom_edge *x = node->inputs[0], *regions = node->inputs[1], *images = node->inputs[2];
  region_settings settings = {
      .scale = loom_onnx_float(node, "spatial_scale", 1),
      .samples = loom_onnx_int(node, "sampling_ratio", 0),
      .half_pixel = node->opset >= 16 &&
                    loom_onnx_choice(node, "coordinate_transformation_mode", transforms) == 0,
      .averages = loom_onnx_choice(node, "mode", (const char *[]){"avg", "max", NULL}) == 0};
  if (settings.samples <= 0 || settings.samples > LOOM_MAX_STEP)
    return loom_onnx_refuse(
        node, loom_builder_name(node->builder, "a 'sampling_ratio' of %" PRId64, settings.samples));
  loom_shape shape = {4,
                      {images->shape.extents[0], x->shape.extents[1],
                       loom_onnx_int(node, "output_height", 1),
                       loom_onnx_int(node, "output_width", 1)}};
  LOOM_REQUIRE(node, x->dtype == LOOM_FLOAT32 && x->shape.rank == 4,
               "the input must be float32 with 4 axes");
  LOOM_REQUIRE(node,
               images->shape.rank == 1 &&
                   loom_shape_equal(&regions->shape, &(loom_shape){2, {shape.extents[0], 4}}),
               "each region needs 4 coordinates and a batch index");
  LOOM_REQUIRE(node, shape.extents[2] > 0 && shape.extents[3] > 0,
               "the output's size must be positive");
  loom_onnx_check_indices(node, images, x->shape.extents, 1);
  const loom_expr *image = loom_onnx_read_at(node, images, loom_layer_here(node->layer));
  taps axes[LOOM_MAX_SPATIAL_RANK] = {0};
  for (int a = 2; a < shape.rank; a++)
    axes[a - 2] = region_taps(node, &settings, &shape, a);
  return sample(node, &shape, loom_guard_index(node->builder, image, x->shape.extents[0]), axes,
                settings.averages ? LOOM_ADD : LOOM_MAX);
}

const loom_onnx_op loom_onnx_sample_ops[] = {
    {"GridSample", .since_opset = 16, .inputs = 2, .follows_layout = true,
     .build = build_grid_sample},
    {"AffineGrid", .since_opset = 20, .inputs = 2, .any_type = true,
     .limits = "`size` is a constant", .build = build_affine_grid},
    {"RoiAlign", .since_opset = 10, .inputs = 3, .any_type = true, .follows_layout = true,
     .limits = "`sampling_ratio` is positive", .build = build_roi_align},
    {0},
};
