/* Operators that move elements without changing them. */
#include <inttypes.h>
#include <string.h>

#include "onnx/ops.h"

static loom_edge *build_identity(loom_onnx_node *node) {
  return node->inputs[0];
}

static loom_edge *build_dropout(loom_onnx_node *node) {
  const loom_edge *training = node->inputs[2];
  if (training != NULL &&
      (loom_onnx_data(node, 2) == NULL || training->dtype != LOOM_BOOL || *(bool *)training->data))
    return loom_onnx_refuse(node, "training mode");
  return node->inputs[0];
}

/* The element of `from` that has the row-major offset of the element of `to` being computed. Runs
 * of axes with equal products are matched, so only the axes that are merged need a division. */
static loom_point same_offset(loom_builder *builder, const loom_shape *from, const loom_shape *to) {
  loom_point point;
  for (int source = 0, target = 0; source < from->rank;) {
    int first = source;
    int64_t source_count = from->extents[source++], target_count = 1;
    const loom_expr *offset = loom_index(builder, 0);
    while (source_count != target_count) {
      if (source_count < target_count) {
        source_count *= from->extents[source++];
        continue;
      }
      int64_t extent = to->extents[target++];
      target_count *= extent;
      if (extent > 1)
        offset = loom_add(builder, loom_mul(builder, offset, loom_index(builder, extent)),
                          loom_variable(builder, target - 1));
    }
    for (int axis = source - 1; axis > first; axis--) {
      const loom_expr *extent = loom_index(builder, from->extents[axis]);
      point.at[axis] = loom_mod(builder, offset, extent);
      offset = loom_div(builder, offset, extent);
    }
    point.at[first] = offset;
  }
  return point;
}

static loom_edge *reshape(loom_onnx_node *node, const loom_shape *shape) {
  loom_edge *x = node->inputs[0];
  int64_t count = loom_shape_count(&x->shape);
  LOOM_REQUIRE(node, loom_shape_count(shape) == count, "cannot reshape %s to %s",
               loom_shape_text(node->builder, &x->shape), loom_shape_text(node->builder, shape));
  if (loom_shape_equal(shape, &x->shape))
    return x;
  if (x->data != NULL) { /* weights are too large for the evaluator */
    loom_edge *copy = loom_graph_constant(node->graph, node->output, x->dtype, shape);
    if (copy != NULL)
      memcpy(copy->data, x->data, (size_t)count * loom_dtype_size(x->dtype));
    return copy;
  }
  int tensor = loom_layer_operand(node->layer, x);
  loom_point source = same_offset(node->builder, &x->shape, shape);
  return loom_onnx_map(node, shape, loom_layer_read(node->layer, tensor, source));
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
  if (open_axis >= 0 && loom_shape_count(&shape) > 0)
    shape.extents[open_axis] = loom_shape_count(from) / loom_shape_count(&shape);
  return reshape(node, &shape);
}

static loom_edge *build_flatten(loom_onnx_node *node) {
  loom_shape outer = node->inputs[0]->shape;
  int64_t axis = loom_onnx_int(node, "axis", 1), count = loom_shape_count(&outer);
  if (axis != outer.rank)
    outer.rank = loom_onnx_axis(node, axis, outer.rank);
  int64_t rows = loom_shape_count(&outer);
  return reshape(node, &(loom_shape){2, {rows, count / rows}});
}

static loom_edge *build_squeeze(loom_onnx_node *node) {
  const loom_shape *from = &node->inputs[0]->shape;
  loom_onnx_list axes = loom_onnx_setting(node, "axes", 1, 13);
  uint64_t dropped = loom_onnx_axes(node, &axes, from->rank);
  loom_shape shape = {0};
  for (int axis = 0; axis < from->rank; axis++)
    if (axes.count > 0 ? !(dropped & loom_bit(axis)) : from->extents[axis] != 1)
      shape.extents[shape.rank++] = from->extents[axis];
  return reshape(node, &shape);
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
  return reshape(node, &shape);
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
  int tensor = loom_layer_operand(node->layer, x);
  return loom_onnx_map(node, &shape, loom_layer_read(node->layer, tensor, source));
}

/* Chooses among the inputs in [first, end) by halves. starts[i] is where input i begins. */
static const loom_expr *choose_part(loom_onnx_node *node, int axis, const int64_t *starts,
                                    int first, int end) {
  loom_builder *builder = node->builder;
  const loom_expr *index = loom_variable(builder, axis);
  if (end - first == 1) {
    loom_point source = loom_layer_here(node->layer);
    source.at[axis] = loom_sub(builder, index, loom_index(builder, starts[first]));
    int tensor = loom_layer_operand(node->layer, node->inputs[first]);
    return loom_layer_read(node->layer, tensor, source);
  }
  int middle = (first + end) / 2;
  const loom_expr *lower = choose_part(node, axis, starts, first, middle);
  const loom_expr *upper = choose_part(node, axis, starts, middle, end);
  return loom_select(builder, loom_less(builder, index, loom_index(builder, starts[middle])), lower,
                     upper);
}

static loom_edge *build_concat(loom_onnx_node *node) {
  loom_shape shape = node->inputs[0]->shape;
  int64_t given = loom_onnx_int(node, "axis", INT64_MIN), starts[LOOM_ONNX_MAX_INPUTS + 1] = {0};
  LOOM_REQUIRE(node, given != INT64_MIN, "'axis' is missing");
  int axis = loom_onnx_axis(node, given, shape.rank);
  for (int i = 0; i < node->input_count; i++) {
    const loom_shape *part = &node->inputs[i]->shape;
    shape.extents[axis] = part->extents[axis];
    LOOM_REQUIRE(node, loom_shape_equal(part, &shape), "cannot join %s and %s along axis %d",
                 loom_shape_text(node->builder, &node->inputs[0]->shape),
                 loom_shape_text(node->builder, part), axis);
    starts[i + 1] = starts[i] + part->extents[axis];
  }
  shape.extents[axis] = starts[node->input_count];
  if (node->input_count == 1)
    return node->inputs[0];
  return loom_onnx_map(node, &shape, choose_part(node, axis, starts, 0, node->input_count));
}

static const loom_expr *pad_value(loom_onnx_node *node, const loom_shape *shape) {
  if (node->opset < 11)
    return loom_real(node->builder, loom_onnx_float(node, "value", 0));
  if (node->inputs[2] == NULL)
    return loom_zero(node->builder, node->inputs[0]->dtype);
  return loom_onnx_read(node, node->inputs[2], shape);
}

static loom_edge *build_pad(loom_onnx_node *node) {
  const char *mode = loom_onnx_string(node, "mode", "constant");
  if (strcmp(mode, "constant") != 0)
    return loom_onnx_refuse(node, loom_builder_name(node->builder, "the mode '%s'", mode));
  loom_edge *x = node->inputs[0];
  loom_shape shape = x->shape;
  loom_onnx_list pads = loom_onnx_setting(node, "pads", 1, 11);
  loom_onnx_list axes = loom_onnx_setting(node, "axes", 3, 18);
  loom_onnx_axes(node, &axes, shape.rank);
  int count = axes.given ? axes.count : shape.rank;
  LOOM_REQUIRE(node, pads.count == 2 * count, "'pads' needs %d values", 2 * count);
  bool changes = false;
  for (int i = 0; i < pads.count; i++) {
    LOOM_REQUIRE(node, pads.items[i] > -LOOM_MAX_ELEMENTS && pads.items[i] < LOOM_MAX_ELEMENTS,
                 "'pads' cannot hold %" PRId64, pads.items[i]);
    changes = changes || pads.items[i] != 0;
  }
  int64_t before[LOOM_MAX_RANK] = {0};
  for (int i = 0; i < count; i++) {
    int axis = axes.given ? loom_onnx_axis(node, axes.items[i], shape.rank) : i;
    before[axis] = pads.items[i];
    shape.extents[axis] += pads.items[i] + pads.items[i + count];
    LOOM_REQUIRE(node, shape.extents[axis] > 0, "'pads' leaves nothing of axis %d", axis);
  }
  int tensor = loom_layer_operand(node->layer, x);
  const loom_expr *fill = pad_value(node, &shape);
  if (!changes)
    return x;
  return loom_onnx_finish(node, loom_layer_pad(node->layer, tensor, &shape, before, fill));
}

const loom_onnx_op loom_onnx_shape_ops[] = {
    {"Identity", .since_opset = 1, .inputs = 1, .any_type = true, .build = build_identity},
    {"Dropout", .since_opset = 7, .inputs = 1, .optional_inputs = 2, .ignores = {"ratio", "seed"},
     .build = build_dropout},
    {"Reshape", .since_opset = 5, .inputs = 2, .any_type = true, .build = build_reshape},
    {"Flatten", .since_opset = 1, .inputs = 1, .any_type = true, .build = build_flatten},
    {"Squeeze", .since_opset = 1, .inputs = 1, .optional_inputs = 1, .any_type = true,
     .build = build_squeeze},
    {"Unsqueeze", .since_opset = 1, .inputs = 1, .optional_inputs = 1, .any_type = true,
     .build = build_unsqueeze},
    {"Transpose", .since_opset = 1, .inputs = 1, .any_type = true, .build = build_transpose},
    {"Concat", .since_opset = 4, .inputs = 1, .variadic = true, .any_type = true,
     .follows_layout = true, .build = build_concat},
    {"Pad", .since_opset = 2, .inputs = 1, .follows_layout = true, .build = build_pad},
    {"Pad", .since_opset = 11, .inputs = 2, .optional_inputs = 2, .any_type = true,
     .follows_layout = true, .build = build_pad},
    {0},
};
