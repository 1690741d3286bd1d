/* Operators whose result is a constant, as in the arithmetic that exporters do on shapes. */
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "onnx/ops.h"

/* A list of `count` values, or with rank 0 a single one. */
static loom_edge *constant_of(loom_onnx_node *node, loom_dtype dtype, int rank, size_t count,
                              const void *values) {
  loom_shape shape = {rank, {(int64_t)count}};
  loom_edge *edge = loom_graph_constant(node->graph, node->output, dtype, &shape);
  if (edge != NULL && count > 0)
    memcpy(edge->data, values, count * loom_dtype_size(dtype));
  return edge;
}

static loom_edge *build_constant(loom_onnx_node *node) {
  const Onnx__AttributeProto *given =
      loom_onnx_attribute(node, "value", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR);
  if (given != NULL && given->t != NULL)
    return loom_onnx_constant(node->graph, node->output, given->t);
  given = loom_onnx_attribute(node, "value_float", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT);
  if (given != NULL)
    return constant_of(node, LOOM_FLOAT32, 0, 1, &given->f);
  given = loom_onnx_attribute(node, "value_floats", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOATS);
  if (given != NULL)
    return constant_of(node, LOOM_FLOAT32, 1, given->n_floats, given->floats);
  given = loom_onnx_attribute(node, "value_int", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT);
  if (given != NULL)
    return constant_of(node, LOOM_INT64, 0, 1, &given->i);
  given = loom_onnx_attribute(node, "value_ints", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS);
  if (given != NULL)
    return constant_of(node, LOOM_INT64, 1, given->n_ints, given->ints);
  return loom_onnx_refuse(node, "a value that is no dense tensor, number or list of numbers");
}

static int64_t clamped_axis(int64_t axis, int rank) {
  return loom_least(loom_most(axis < 0 ? axis + rank : axis, 0), rank);
}

static loom_edge *build_shape(loom_onnx_node *node) {
  const loom_shape *shape = &node->inputs[0]->shape;
  int64_t start = clamped_axis(loom_onnx_int(node, "start", 0), shape->rank);
  int64_t end = clamped_axis(loom_onnx_int(node, "end", shape->rank), shape->rank);
  return constant_of(node, LOOM_INT64, 1, (size_t)loom_most(0, end - start),
                     shape->extents + start);
}

static void append_axes(loom_shape *shape, const loom_shape *from, int first, int end) {
  for (int axis = first; axis < end; axis++)
    shape->extents[shape->rank++] = from->extents[axis];
}

static loom_edge *build_gather(loom_onnx_node *node) {
  const loom_edge *x = node->inputs[0], *indices = node->inputs[1];
  if (x->data == NULL || indices->data == NULL)
    return loom_onnx_refuse(node, "an operand that is no constant");
  int axis = loom_onnx_axis(node, loom_onnx_int(node, "axis", 0), x->shape.rank);
  LOOM_REQUIRE(node, indices->dtype == LOOM_INT64 || indices->dtype == LOOM_INT32,
               "the indices must be integers");
  LOOM_REQUIRE(node, x->shape.rank - 1 + indices->shape.rank <= LOOM_MAX_RANK, "more than %d axes",
               LOOM_MAX_RANK);
  loom_shape shape = {0};
  append_axes(&shape, &x->shape, 0, axis);
  int64_t rows = loom_shape_count(&shape), extent = x->shape.extents[axis];
  append_axes(&shape, &indices->shape, 0, indices->shape.rank);
  append_axes(&shape, &x->shape, axis + 1, x->shape.rank);
  loom_edge *result = loom_graph_constant(node->graph, node->output, x->dtype, &shape);
  int64_t picks = loom_shape_count(&indices->shape);
  int64_t run_bytes =
      loom_shape_count(&x->shape) / rows / extent * (int64_t)loom_dtype_size(x->dtype);
  for (int64_t i = 0; result != NULL && i < rows * picks; i++) {
    int64_t index = loom_onnx_integer_at(indices, i % picks);
    LOOM_REQUIRE(node, index >= -extent && index < extent, "index %" PRId64 " is out of range",
                 index);
    int64_t source = i / picks * extent + loom_floor_mod(index, extent);
    memcpy((char *)result->data + i * run_bytes, (const char *)x->data + source * run_bytes,
           (size_t)run_bytes);
  }
  return result;
}

const loom_onnx_op loom_onnx_constant_ops[] = {
    {"Constant", .since_opset = 1, .build = build_constant},
    {"Shape", .since_opset = 1, .inputs = 1, .any_type = true, .build = build_shape},
    {"Gather", .since_opset = 1, .inputs = 2, .any_type = true, .build = build_gather},
    {0},
};
