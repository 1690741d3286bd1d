/* Operators that read at indices which come from a tensor. A constant index that is out of range
 * is an error; one that comes at run time is clamped. */
#include <inttypes.h>

#include "base/numbers.h"
#include "onnx/movement.h"

/* Constant indices as a sum over their own axes, which are the variables from `first_variable`;
 * NULL unless they are evenly spaced along each. */
static const loom_expr *as_affine(loom_builder *builder, const loom_edge *indices,
                                  int first_variable, int64_t extent) {
  const loom_shape *shape = &indices->shape;
  int64_t start = loom_floor_mod(loom_onnx_integer_at(indices, 0), extent), run = 1;
  const loom_expr *sum = loom_index(builder, start);
  for (int axis = shape->rank - 1; axis >= 0; run *= shape->extents[axis--]) {
    if (shape->extents[axis] == 1)
      continue;
    int64_t step = loom_floor_mod(loom_onnx_integer_at(indices, run), extent) - start;
    for (int64_t i = run; i < run * shape->extents[axis]; i++)
      if (loom_floor_mod(loom_onnx_integer_at(indices, i), extent) !=
          loom_floor_mod(loom_onnx_integer_at(indices, i - run), extent) + step)
        return NULL;
    sum = loom_add(builder,
                   loom_times(builder, loom_variable(builder, first_variable + axis), step), sum);
  }
  return sum;
}

/* Variable first + v on each axis v. */
static loom_point variables_from(loom_builder *builder, int first) {
  loom_point point;
  for (int axis = 0; axis < LOOM_MAX_RANK; axis++)
    point.at[axis] = loom_variable(builder, first + axis);
  return point;
}

static loom_edge *build_gather(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  loom_edge *x = node->inputs[0], *indices = node->inputs[1];
  int axis = loom_onnx_axis(node, loom_onnx_int(node, "axis", 0), x->shape.rank);
  int64_t extent = x->shape.extents[axis];
  loom_shape shape = {0};
  if (!loom_onnx_check_indices(node, indices, &extent, 1) ||
      !loom_onnx_append_axes(node, &shape, &x->shape, 0, axis) ||
      !loom_onnx_append_axes(node, &shape, &indices->shape, 0, indices->shape.rank) ||
      !loom_onnx_append_axes(node, &shape, &x->shape, axis + 1, x->shape.rank))
    return NULL;
  if (loom_shape_count(&shape) == 0)
    return loom_onnx_empty(node, x->dtype, &shape);
  LOOM_REQUIRE(node, extent > 0, "'%s' is empty", x->name);
  loom_point source = loom_layer_here(node->layer);
  for (int later = axis + 1; later < x->shape.rank; later++)
    source.at[later] = loom_variable(builder, later - 1 + indices->shape.rank);
  source.at[axis] = indices->data == NULL ? NULL : as_affine(builder, indices, axis, extent);
  if (source.at[axis] == NULL)
    source.at[axis] = loom_guard_index(
        builder, loom_onnx_read_at(node, indices, variables_from(builder, axis)), extent);
  return loom_onnx_move(node, x, &shape, source);
}

static loom_edge *build_gather_elements(loom_onnx_node *node) {
  loom_edge *x = node->inputs[0], *indices = node->inputs[1];
  int axis = loom_onnx_axis(node, loom_onnx_int(node, "axis", 0), x->shape.rank);
  if (!loom_onnx_check_element_indices(node, axis))
    return NULL;
  if (loom_shape_count(&indices->shape) == 0)
    return loom_onnx_empty(node, x->dtype, &indices->shape);
  LOOM_REQUIRE(node, x->shape.extents[axis] > 0, "'%s' is empty", x->name);
  loom_point source = loom_layer_here(node->layer);
  source.at[axis] = loom_guard_index(node->builder, loom_onnx_read_at(node, indices, source),
                                     x->shape.extents[axis]);
  return loom_onnx_move(node, x, &indices->shape, source);
}

static loom_edge *build_gather_tuples(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  loom_edge *x = node->inputs[0], *indices = node->inputs[1];
  int64_t given = loom_onnx_int(node, "batch_dims", 0);
  int last = indices->shape.rank - 1;
  LOOM_REQUIRE(node, given >= 0 && given <= last && given < x->shape.rank,
               "'batch_dims' cannot be %" PRId64, given);
  int batch = (int)given;
  loom_shape shape;
  if (!loom_onnx_check_index_tuples(node, batch, &shape))
    return NULL;
  for (int axis = 0; axis < batch; axis++)
    LOOM_REQUIRE(node, shape.extents[axis] == x->shape.extents[axis],
                 "the data and the indices differ on batch axis %d", axis);
  if (loom_shape_count(&shape) == 0)
    return loom_onnx_empty(node, x->dtype, &shape);
  LOOM_REQUIRE(node, loom_shape_count(&x->shape) > 0, "'%s' is empty", x->name);
  loom_point source = loom_layer_here(node->layer), tuple = source;
  int end = batch + (int)indices->shape.extents[last];
  for (int axis = batch; axis < end; axis++) {
    tuple.at[last] = loom_index(builder, axis - batch);
    source.at[axis] =
        loom_guard_index(builder, loom_onnx_read_at(node, indices, tuple), x->shape.extents[axis]);
  }
  for (int axis = end; axis < x->shape.rank; axis++)
    source.at[axis] = loom_variable(builder, last + axis - end);
  return loom_onnx_move(node, x, &shape, source);
}

/* 0 on failure. */
static int64_t read_depth(loom_onnx_node *node) {
  const loom_edge *edge = node->inputs[1];
  const float *real = loom_onnx_data(node, 1);
  double depth = 0;
  if (real != NULL && loom_shape_count(&edge->shape) == 1 && edge->dtype != LOOM_BOOL)
    depth = edge->dtype == LOOM_FLOAT32 ? *real : (double)loom_onnx_integer_at(edge, 0);
  bool fits = depth >= 1 && depth <= (double)LOOM_MAX_ELEMENTS;
  return loom_layer_require(node->layer, fits, "'depth' must be one positive number")
             ? (int64_t)depth
             : 0;
}

static loom_edge *build_one_hot(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  loom_edge *indices = node->inputs[0], *values = node->inputs[2];
  int rank = indices->shape.rank;
  int axis = loom_onnx_axis(node, loom_onnx_int(node, "axis", -1), rank + 1);
  loom_shape shape = {0}, depth = {1, {read_depth(node)}};
  loom_onnx_append_axes(node, &shape, &indices->shape, 0, axis);
  loom_onnx_append_axes(node, &shape, &depth, 0, 1);
  loom_onnx_append_axes(node, &shape, &indices->shape, axis, rank);
  LOOM_REQUIRE(node, loom_shape_equal(&values->shape, &(loom_shape){1, {2}}),
               "'values' must be a list of two");
  loom_point source = loom_layer_here(node->layer);
  const loom_expr *place = source.at[axis];
  for (int later = axis; later < rank; later++)
    source.at[later] = loom_variable(builder, later + 1);
  const loom_expr *index = loom_cast(builder, LOOM_INT64, loom_onnx_read_at(node, indices, source));
  const loom_expr *hot = loom_binary(builder, LOOM_EQUAL, index, place);
  if (node->opset >= 11)
    hot = loom_binary(
        builder, LOOM_OR, hot,
        loom_binary(builder, LOOM_EQUAL, index, loom_shifted(builder, place, -depth.extents[0])));
  const loom_expr *off = loom_onnx_read_at(node, values, (loom_point){{loom_index(builder, 0)}});
  const loom_expr *on = loom_onnx_read_at(node, values, (loom_point){{loom_index(builder, 1)}});
  return loom_onnx_map(node, &shape, loom_select(builder, hot, on, off));
}

static loom_edge *build_reverse_sequence(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  loom_edge *x = node->inputs[0], *lengths = node->inputs[1];
  int batch = loom_onnx_axis(node, loom_onnx_int(node, "batch_axis", 1), x->shape.rank);
  int time = loom_onnx_axis(node, loom_onnx_int(node, "time_axis", 0), x->shape.rank);
  loom_onnx_check_indices(node, lengths, NULL, 0);
  LOOM_REQUIRE(node, batch != time, "'batch_axis' and 'time_axis' are the same");
  LOOM_REQUIRE(node, loom_shape_equal(&lengths->shape, &(loom_shape){1, {x->shape.extents[batch]}}),
               "'%s' needs a length for each sequence", lengths->name);
  loom_point source = loom_layer_here(node->layer);
  int64_t steps = x->shape.extents[time];
  const loom_expr *length = loom_onnx_read_at(node, lengths, (loom_point){{source.at[batch]}});
  length = loom_clamped(builder, loom_cast(builder, LOOM_INT64, length), steps + 1);
  const loom_expr *step = source.at[time];
  const loom_expr *reversed = loom_sub(builder, loom_shifted(builder, length, -1), step);
  source.at[time] = loom_clamped(
      builder, loom_select(builder, loom_less(builder, step, length), reversed, step), steps);
  return loom_onnx_move(node, x, &x->shape, source);
}

const loom_onnx_op loom_onnx_gather_ops[] = {
    {"Gather", .since_opset = 1, .inputs = 2, .any_type = true, .moves = true, .takes_empty = true,
     .follows_layout = true, .build = build_gather},
    {"GatherElements", .since_opset = 11, .inputs = 2, .any_type = true, .takes_empty = true,
     .follows_layout = true, .build = build_gather_elements},
    {"GatherND", .since_opset = 11, .inputs = 2, .any_type = true, .takes_empty = true,
     .build = build_gather_tuples},
    {"OneHot", .since_opset = 9, .inputs = 3, .any_type = true, .takes_empty = true,
     .limits = "`depth` is a constant", .build = build_one_hot},
    {"ReverseSequence", .since_opset = 10, .inputs = 2, .any_type = true, .follows_layout = true,
     .build = build_reverse_sequence},
    {0},
};
