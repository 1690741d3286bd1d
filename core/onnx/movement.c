/* Reads at computed places, and reshapes. */
#include "onnx/movement.h"

#include <inttypes.h>
#include <string.h>

int loom_onnx_choice(loom_onnx_node *node, const char *name, const char *const *words) {
  const char *given = loom_onnx_string(node, name, words[0]);
  for (int i = 0; words[i] != NULL; i++)
    if (strcmp(given, words[i]) == 0)
      return i;
  loom_layer_require(node->layer, false, "unknown %s '%s'", name, given);
  return 0;
}

bool loom_onnx_check_indices(loom_onnx_node *node, const loom_edge *indices, const int64_t *extents,
                             int extent_count) {
  if (!loom_layer_require(node->layer, indices->dtype == LOOM_INT64 || indices->dtype == LOOM_INT32,
                          "'%s' must hold integers", indices->name))
    return false;
  int64_t count = indices->data == NULL || extents == NULL ? 0 : loom_shape_count(&indices->shape);
  for (int64_t i = 0; i < count; i++) {
    int64_t index = loom_onnx_integer_at(indices, i), extent = extents[i % extent_count];
    if (index < -extent || index >= extent)
      return loom_layer_require(node->layer, false,
                                "index %" PRId64 " is out of range for an extent of %" PRId64,
                                index, extent);
  }
  return true;
}

bool loom_onnx_check_element_indices(loom_onnx_node *node, int axis) {
  const loom_shape *data = &node->inputs[0]->shape, *indices = &node->inputs[1]->shape;
  bool fits = data->rank == indices->rank;
  for (int other = 0; other < data->rank && fits; other++)
    fits = other == axis || indices->extents[other] <= data->extents[other];
  return loom_layer_require(node->layer, fits, "indices of %s do not fit data of %s",
                            loom_shape_text(node->builder, indices),
                            loom_shape_text(node->builder, data)) &&
         loom_onnx_check_indices(node, node->inputs[1], &data->extents[axis], 1);
}

bool loom_onnx_check_index_tuples(loom_onnx_node *node, int first_axis, loom_shape *picked) {
  const loom_shape *data = &node->inputs[0]->shape, *indices = &node->inputs[1]->shape;
  int64_t length = indices->rank == 0 ? 0 : indices->extents[indices->rank - 1];
  *picked = (loom_shape){0};
  return loom_layer_require(node->layer, length > 0 && length <= data->rank - first_axis,
                            "the indices' last axis must have an extent from 1 to %d",
                            data->rank - first_axis) &&
         loom_onnx_check_indices(node, node->inputs[1], &data->extents[first_axis], (int)length) &&
         loom_onnx_append_axes(node, picked, indices, 0, indices->rank - 1) &&
         loom_onnx_append_axes(node, picked, data, first_axis + (int)length, data->rank);
}

bool loom_onnx_append_axes(loom_onnx_node *node, loom_shape *shape, const loom_shape *from,
                           int first, int end) {
  if (!loom_layer_require(node->layer, shape->rank + end - first <= LOOM_MAX_RANK,
                          "more than %d axes", LOOM_MAX_RANK))
    return false;
  for (int axis = first; axis < end; axis++)
    shape->extents[shape->rank++] = from->extents[axis];
  return true;
}

const loom_expr *loom_onnx_read_at(loom_onnx_node *node, loom_edge *edge, loom_point point) {
  if (edge == NULL)
    return loom_index(node->builder, 0);
  return loom_layer_read(node->layer, loom_layer_operand(node->layer, edge), point);
}

const loom_expr *loom_onnx_read_only_element(loom_onnx_node *node, loom_edge *edge) {
  loom_layer_require(node->layer, loom_shape_count(&edge->shape) == 1, "'%s' must hold one value",
                     edge->name);
  if (edge->shape.rank == 0)
    return loom_onnx_read(node, edge, &edge->shape);
  loom_point origin;
  for (int axis = 0; axis < LOOM_MAX_RANK; axis++)
    origin.at[axis] = loom_index(node->builder, 0);
  return loom_onnx_read_at(node, edge, origin);
}

loom_edge *loom_onnx_move(loom_onnx_node *node, loom_edge *x, const loom_shape *shape,
                          loom_point source) {
  return loom_onnx_map(node, shape, loom_onnx_read_at(node, x, source));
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

loom_edge *loom_onnx_reshape(loom_onnx_node *node, loom_edge *x, const loom_shape *shape) {
  int64_t count = loom_shape_count(&x->shape);
  LOOM_REQUIRE(node, loom_shape_count(shape) == count, "cannot reshape %s to %s",
               loom_shape_text(node->builder, &x->shape), loom_shape_text(node->builder, shape));
  if (loom_shape_equal(shape, &x->shape))
    return x;
  if (count == 0)
    return loom_onnx_empty(node, x->dtype, shape);
  if (x->data != NULL) { /* weights are too large for the evaluator */
    loom_edge *copy = loom_graph_constant(node->graph, node->output, x->dtype, shape);
    if (copy != NULL)
      memcpy(copy->data, x->data, (size_t)count * loom_dtype_size(x->dtype));
    return copy;
  }
  return loom_onnx_move(node, x, shape, same_offset(node->builder, &x->shape, shape));
}
