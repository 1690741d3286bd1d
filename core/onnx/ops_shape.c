/* Operators that rearrange or repeat all of a tensor's elements. */
#include <inttypes.h>
#include <string.h>

#include "onnx/movement.h"

static loom_edge *build_identity(loom_onnx_node *node) {
  return node->inputs[0];
}

/* Whether the input is a constant whose bits are all zero. */
static bool is_constant_zero(const loom_edge *edge) {
  static const int64_t zero = 0;
  return edge != NULL && edge->data != NULL && loom_shape_count(&edge->shape) == 1 &&
         memcmp(edge->data, &zero, loom_dtype_size(edge->dtype)) == 0;
}

static loom_edge *build_dropout(loom_onnx_node *node) {
  loom_edge *x = node->inputs[0];
  if (node->inputs[2] != NULL && !is_constant_zero(node->inputs[2]) &&
      !is_constant_zero(node->inputs[1])) {
    loom_onnx_data(node, 2);
    if (node->inputs[1] != NULL)
      loom_onnx_data(node, 1); /* a ratio of 0 would do too */
    return loom_onnx_refuse(node, "training mode");
  }
  if (loom_onnx_wants(node, 1)) {
    const loom_expr *kept = loom_integer(node->builder, node->opset < 10 ? x->dtype : LOOM_BOOL, 1);
    loom_onnx_set_output(node, 1, loom_onnx_map(node, &x->shape, kept));
  }
  return x;
}

static loom_edge *build_reshape(loom_onnx_node *node) {
  const loom_shape *from = &node->inputs[0]->shape;
  loom_onnx_list extents = loom_onnx_setting(node, "shape", 1, 5);
  bool zero_copies = loom_onnx_int(node, "allowzero", 0) == 0;
  LOOM_REQUIRE(node, extents.count <= LOOM_MAX_RANK, "more than %d axes", LOOM_MAX_RANK);
  loom_shape shape = {.rank = extents.count};
  int open_axis = -1;
  for (int axis = 0; axis < shape.rank; axis++) {
    int64_t extent = extents.items[axis];
    if (extent == 0 && zero_copies && axis < from->rank)
      extent = from->extents[axis];
    if (extent == -1 && open_axis < 0) {
      open_axis = axis;
      extent = 1;
    }
    shape.extents[axis] = extent;
  }
  LOOM_REQUIRE(node, open_axis < 0 || loom_shape_count(&shape) != 0,
               "an extent of -1 beside one of 0 could be anything");
  if (open_axis >= 0 && loom_shape_count(&shape) > 0)
    shape.extents[open_axis] = loom_shape_count(from) / loom_shape_count(&shape);
  return loom_onnx_reshape(node, node->inputs[0], &shape);
}

static loom_edge *build_flatten(loom_onnx_node *node) {
  const loom_shape *from = &node->inputs[0]->shape;
  int64_t given = loom_onnx_int(node, "axis", 1);
  int axis = given == from->rank ? from->rank : loom_onnx_axis(node, given, from->rank);
  loom_shape outer = {0}, inner = {0};
  loom_onnx_append_axes(node, &outer, from, 0, axis);
  loom_onnx_append_axes(node, &inner, from, axis, from->rank);
  loom_shape shape = {2, {loom_shape_count(&outer), loom_shape_count(&inner)}};
  return loom_onnx_reshape(node, node->inputs[0], &shape);
}

static loom_edge *build_squeeze(loom_onnx_node *node) {
  const loom_shape *from = &node->inputs[0]->shape;
  loom_onnx_list axes = loom_onnx_setting(node, "axes", 1, 13);
  uint64_t dropped = loom_onnx_axes(node, &axes, from->rank);
  for (int axis = 0; axis < from->rank; axis++)
    LOOM_REQUIRE(node, !(dropped & loom_bit(axis)) || from->extents[axis] == 1,
                 "axis %d has an extent of %" PRId64 ", not 1", axis, from->extents[axis]);
  loom_shape shape = {0};
  for (int axis = 0; axis < from->rank; axis++)
    if (axes.count > 0 ? !(dropped & loom_bit(axis)) : from->extents[axis] != 1)
      shape.extents[shape.rank++] = from->extents[axis];
  return loom_onnx_reshape(node, node->inputs[0], &shape);
}

static loom_edge *build_unsqueeze(loom_onnx_node *node) {
  const loom_shape *from = &node->inputs[0]->shape;
  loom_onnx_list axes = loom_onnx_setting(node, "axes", 1, 13);
  loom_shape shape = {.rank = from->rank + axes.count};
  uint64_t added = loom_onnx_axes(node, &axes, shape.rank);
  LOOM_REQUIRE(node, axes.given, "'axes' is missing");
  LOOM_REQUIRE(node, shape.rank <= LOOM_MAX_RANK, "more than %d axes", LOOM_MAX_RANK);
  for (int axis = 0, kept = 0; axis < shape.rank; axis++)
    shape.extents[axis] = added & loom_bit(axis) ? 1 : from->extents[kept++];
  return loom_onnx_reshape(node, node->inputs[0], &shape);
}

static loom_edge *build_transpose(loom_onnx_node *node) {
  loom_edge *x = node->inputs[0];
  loom_shape shape = {.rank = x->shape.rank};
  loom_onnx_list order = loom_onnx_ints(node, "perm");
  uint64_t named = loom_onnx_axes(node, &order, shape.rank);
  LOOM_REQUIRE(node, !order.given || named == loom_bit(shape.rank) - 1,
               "'perm' must name each of the %d axes", shape.rank);
  loom_point source = {0};
  for (int axis = 0; axis < shape.rank; axis++) {
    int from = loom_onnx_axis(node, order.given ? order.items[axis] : -1 - axis, shape.rank);
    shape.extents[axis] = x->shape.extents[from];
    source.at[from] = loom_variable(node->builder, axis);
  }
  return loom_onnx_move(node, x, &shape, source);
}

/* The second input, as extents or counts. */
static loom_shape read_extents(loom_onnx_node *node, const char *name) {
  loom_onnx_list list = loom_onnx_setting(node, name, 1, 1);
  loom_shape shape = {0};
  loom_layer_require(node->layer, list.count <= LOOM_MAX_RANK, "more than %d axes", LOOM_MAX_RANK);
  for (int i = 0; i < list.count; i++)
    if (loom_layer_require(node->layer, list.items[i] >= 0 && list.items[i] <= LOOM_MAX_ELEMENTS,
                           "'%s' cannot hold %" PRId64, name, list.items[i]))
      shape.extents[shape.rank++] = list.items[i];
  return shape;
}

static loom_edge *build_expand(loom_onnx_node *node) {
  loom_edge *x = node->inputs[0];
  loom_shape shape = read_extents(node, "shape");
  loom_onnx_widen(node, &shape, &x->shape);
  if (loom_shape_equal(&shape, &x->shape))
    return x;
  return loom_onnx_map(node, &shape, loom_onnx_read(node, x, &shape));
}

static loom_edge *build_tile(loom_onnx_node *node) {
  loom_edge *x = node->inputs[0];
  loom_shape shape = read_extents(node, "repeats");
  LOOM_REQUIRE(node, shape.rank == x->shape.rank, "'repeats' needs %d values", x->shape.rank);
  loom_point source = loom_layer_here(node->layer);
  for (int axis = 0; axis < shape.rank; axis++) {
    int64_t extent = x->shape.extents[axis], repeats = shape.extents[axis];
    LOOM_REQUIRE(node, !__builtin_mul_overflow(extent, repeats, &shape.extents[axis]),
                 "the result is too large");
    if (repeats > 1 && extent > 0)
      source.at[axis] = loom_modulo(node->builder, source.at[axis], extent);
  }
  return loom_shape_equal(&shape, &x->shape) ? x : loom_onnx_move(node, x, &shape, source);
}

/* Gives the side of the square of pixels that trades places with channels, or 0 on failure.
 * `channel_major` tells whether the pixels of one square are neighbours among the channels. */
static int64_t read_block(loom_onnx_node *node, bool *channel_major) {
  *channel_major = loom_onnx_choice(node, "mode", (const char *[]){"DCR", "CRD", NULL}) == 1;
  int64_t side = loom_onnx_int(node, "blocksize", 0);
  loom_layer_require(node->layer, node->inputs[0]->shape.rank == 4, "the input must have 4 axes");
  return loom_layer_require(node->layer, side > 0 && side <= INT32_MAX,
                            "'blocksize' cannot be %" PRId64, side)
             ? side
             : 0;
}

static loom_edge *build_depth_to_space(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  bool channel_major = false;
  int64_t side = read_block(node, &channel_major), area = side * side;
  if (side == 0)
    return NULL;
  loom_shape shape = node->inputs[0]->shape;
  LOOM_REQUIRE(node, shape.extents[1] % area == 0,
               "%" PRId64 " channels do not make blocks of %" PRId64, shape.extents[1], area);
  shape.extents[1] /= area;
  loom_point source = loom_layer_here(node->layer);
  const loom_expr *pixel = loom_index(builder, 0);
  for (int axis = 2; axis < 4; axis++) {
    shape.extents[axis] *= side;
    pixel = loom_add(builder, loom_times(builder, pixel, side),
                     loom_modulo(builder, source.at[axis], side));
    source.at[axis] = loom_over(builder, source.at[axis], side);
  }
  source.at[1] = loom_add(builder, loom_times(builder, source.at[1], channel_major ? area : 1),
                          loom_times(builder, pixel, channel_major ? 1 : shape.extents[1]));
  return loom_onnx_move(node, node->inputs[0], &shape, source);
}

static loom_edge *build_space_to_depth(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  bool channel_major = false;
  int64_t side = read_block(node, &channel_major), area = side * side;
  if (side == 0)
    return NULL;
  loom_shape shape = node->inputs[0]->shape;
  LOOM_REQUIRE(node, shape.extents[2] % side == 0 && shape.extents[3] % side == 0,
               "blocks of %" PRId64 " do not divide %s", side, loom_shape_text(builder, &shape));
  loom_point source = loom_layer_here(node->layer);
  int64_t inner = channel_major ? area : shape.extents[1];
  const loom_expr *major = loom_over(builder, source.at[1], inner);
  const loom_expr *minor = loom_modulo(builder, source.at[1], inner);
  const loom_expr *pixel = channel_major ? minor : major;
  source.at[1] = channel_major ? major : minor;
  source.at[2] =
      loom_add(builder, loom_times(builder, source.at[2], side), loom_over(builder, pixel, side));
  source.at[3] =
      loom_add(builder, loom_times(builder, source.at[3], side), loom_modulo(builder, pixel, side));
  shape.extents[1] *= area;
  shape.extents[2] /= side;
  shape.extents[3] /= side;
  return loom_onnx_move(node, node->inputs[0], &shape, source);
}

const loom_onnx_op loom_onnx_shape_ops[] = {
    {"Identity", .since_opset = 1, .inputs = 1, .any_type = true, .moves = true,
     .takes_empty = true, .build = build_identity},
    {"Dropout", .since_opset = 7, .inputs = 1, .optional_inputs = 2, .takes_empty = true,
     .ignores = {"ratio", "seed"}, .limits = "no training mode", .build = build_dropout},
    {"Reshape", .since_opset = 5, .inputs = 2, .any_type = true, .moves = true, .takes_empty = true,
     .limits = "`shape` is a constant", .build = build_reshape},
    {"Flatten", .since_opset = 1, .inputs = 1, .any_type = true, .moves = true, .takes_empty = true,
     .build = build_flatten},
    {"Squeeze", .since_opset = 1, .inputs = 1, .optional_inputs = 1, .any_type = true,
     .moves = true, .takes_empty = true, .limits = "`axes` is a constant", .build = build_squeeze},
    {"Unsqueeze", .since_opset = 1, .inputs = 1, .optional_inputs = 1, .any_type = true,
     .moves = true, .takes_empty = true, .limits = "`axes` is a constant",
     .build = build_unsqueeze},
    {"Transpose", .since_opset = 1, .inputs = 1, .any_type = true, .moves = true,
     .takes_empty = true, .build = build_transpose},
    {"Expand", .since_opset = 8, .inputs = 2, .any_type = true, .moves = true, .takes_empty = true,
     .follows_layout = true, .limits = "`shape` is a constant", .build = build_expand},
    {"Tile", .since_opset = 6, .inputs = 2, .any_type = true, .moves = true, .takes_empty = true,
     .follows_layout = true, .limits = "`repeats` is a constant", .build = build_tile},
    {"DepthToSpace", .since_opset = 1, .inputs = 1, .any_type = true, .follows_layout = true,
     .build = build_depth_to_space},
    {"SpaceToDepth", .since_opset = 1, .inputs = 1, .any_type = true, .follows_layout = true,
     .build = build_space_to_depth},
    {0},
};
