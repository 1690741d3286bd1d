/* Operators whose result is a constant, as in the arithmetic that exporters do on shapes. */
#include <inttypes.h>
#include <math.h>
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

/* A tensor never gets here: steps.c treats it as an initializer. */
static loom_edge *build_constant(loom_onnx_node *node) {
  const Onnx__AttributeProto *given =
      loom_onnx_attribute(node, "value_float", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT);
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
  return loom_onnx_refuse(node, "a value that is no tensor, number or list of numbers");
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

static loom_edge *build_size(loom_onnx_node *node) {
  int64_t count = loom_shape_count(&node->inputs[0]->shape);
  return constant_of(node, LOOM_INT64, 0, 1, &count);
}

static loom_edge *build_constant_of_shape(loom_onnx_node *node) {
  loom_onnx_list extents = loom_onnx_setting(node, "input", 0, 9);
  LOOM_REQUIRE(node, extents.count <= LOOM_MAX_RANK, "more than %d axes", LOOM_MAX_RANK);
  loom_shape shape = {.rank = extents.count};
  memcpy(shape.extents, extents.items, (size_t)extents.count * sizeof *extents.items);
  const Onnx__AttributeProto *given =
      loom_onnx_attribute(node, "value", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR);
  loom_edge *value = given != NULL && given->t != NULL
                         ? loom_onnx_read_tensor(node->graph, node->home, "value", given->t, NULL)
                         : constant_of(node, LOOM_FLOAT32, 0, 1, &(float){0});
  LOOM_REQUIRE(node, value != NULL && loom_shape_count(&value->shape) == 1,
               "'value' must have one element");
  value->shape.rank = 0;
  return loom_onnx_map(node, &shape, loom_onnx_read(node, value, &shape));
}

/* The data of an input that is one constant number of this type; NULL on failure. */
static const void *number(loom_onnx_node *node, int input, loom_dtype dtype) {
  const loom_edge *edge = node->inputs[input];
  LOOM_REQUIRE(node, loom_shape_count(&edge->shape) == 1 && edge->dtype == dtype,
               "'%s' must be one %s", edge->name, loom_dtype_name(dtype));
  return loom_onnx_data(node, input);
}

static loom_edge *real_range(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  float start = *(const float *)node->inputs[0]->data,
        limit = *(const float *)node->inputs[1]->data;
  float delta = *(const float *)node->inputs[2]->data;
  double count = ceil((double)(limit - start) / delta);
  LOOM_REQUIRE(node, isfinite(delta) && delta != 0 && fabs(count) <= (double)LOOM_MAX_ELEMENTS,
               "cannot step from %g to %g by %g", start, limit, delta);
  const loom_expr *place = loom_cast(builder, LOOM_FLOAT32, loom_variable(builder, 0));
  return loom_onnx_map(node, &(loom_shape){1, {loom_most(0, (int64_t)count)}},
                       loom_add(builder, loom_real(builder, start),
                                loom_mul(builder, place, loom_real(builder, delta))));
}

static loom_edge *integer_range(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  int64_t start = loom_onnx_integer_at(node->inputs[0], 0), span = 0;
  int64_t limit = loom_onnx_integer_at(node->inputs[1], 0),
          delta = loom_onnx_integer_at(node->inputs[2], 0);
  bool overflows =
      __builtin_sub_overflow(delta > 0 ? limit : start, delta > 0 ? start : limit, &span);
  LOOM_REQUIRE(node, !overflows && delta != 0 && delta != INT64_MIN,
               "cannot step from %" PRId64 " to %" PRId64 " by %" PRId64, start, limit, delta);
  loom_shape shape = {1, {loom_most(0, loom_ceil_div(span, delta > 0 ? delta : -delta))}};
  const loom_expr *value =
      loom_add(builder, loom_index(builder, start),
               loom_mul(builder, loom_variable(builder, 0), loom_index(builder, delta)));
  return loom_onnx_map(node, &shape, loom_cast(builder, node->inputs[0]->dtype, value));
}

static loom_edge *build_range(loom_onnx_node *node) {
  loom_dtype dtype = node->inputs[0]->dtype;
  LOOM_REQUIRE(node, dtype != LOOM_BOOL, "it needs numbers");
  for (int i = 0; i < node->input_count; i++)
    if (number(node, i, dtype) == NULL)
      return NULL;
  return dtype == LOOM_FLOAT32 ? real_range(node) : integer_range(node);
}

static loom_dtype type_attribute(loom_onnx_node *node, const char *name, loom_dtype dtype) {
  int64_t type = loom_onnx_int(node, name, 0);
  if (type != 0 && !loom_layer_failed(node->layer))
    node->builder->status = loom_onnx_dtype((int32_t)type, &dtype, node->builder->error);
  return dtype;
}

static loom_edge *build_eye(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  const loom_shape *shape = &node->inputs[0]->shape;
  LOOM_REQUIRE(node, shape->rank == 2, "the input must have 2 axes");
  int64_t diagonal =
      loom_most(-LOOM_MAX_ELEMENTS, loom_least(loom_onnx_int(node, "k", 0), LOOM_MAX_ELEMENTS));
  const loom_expr *column =
      loom_add(builder, loom_variable(builder, 0), loom_index(builder, diagonal));
  const loom_expr *hit = loom_binary(builder, LOOM_EQUAL, column, loom_variable(builder, 1));
  return loom_onnx_map(
      node, shape, loom_cast(builder, type_attribute(node, "dtype", node->inputs[0]->dtype), hit));
}

/* a0 - a1 cos(t) + a2 cos(2 t), with t going once round the circle. */
static loom_edge *cosine_window(loom_onnx_node *node, double a0, double a1, double a2) {
  loom_onnx_list size = loom_onnx_setting(node, "size", 0, 17);
  LOOM_REQUIRE(node, size.count == 1 && size.items[0] >= 0,
               "the size must be one number, and not negative");
  int64_t count = size.items[0], period = count - (loom_onnx_int(node, "periodic", 1) == 0);
  if (type_attribute(node, "output_datatype", LOOM_FLOAT32) != LOOM_FLOAT32)
    return loom_onnx_refuse(node, "a window of integers");
  loom_edge *window =
      loom_graph_constant(node->graph, node->output, LOOM_FLOAT32, &(loom_shape){1, {count}});
  for (int64_t i = 0; window != NULL && i < count; i++) {
    double angle = 2 * M_PI * (double)i / (double)period;
    ((float *)window->data)[i] = (float)(a0 - a1 * cos(angle) + a2 * cos(2 * angle));
  }
  return window;
}

static loom_edge *build_hann(loom_onnx_node *node) {
  return cosine_window(node, 0.5, 0.5, 0);
}

static loom_edge *build_hamming(loom_onnx_node *node) {
  return cosine_window(node, 25.0 / 46, 21.0 / 46, 0);
}

static loom_edge *build_blackman(loom_onnx_node *node) {
  return cosine_window(node, 0.42, 0.5, 0.08);
}

/* Gives the condition, by which build.c takes a branch. */
static loom_edge *build_condition(loom_onnx_node *node) {
  loom_onnx_attribute(node, "then_branch", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__GRAPH);
  loom_onnx_attribute(node, "else_branch", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__GRAPH);
  return number(node, 0, LOOM_BOOL) == NULL ? NULL : node->inputs[0];
}

const loom_onnx_op loom_onnx_constant_ops[] = {
    {"Constant", .since_opset = 1, .build = build_constant, .limits = "no strings"},
    {"Shape", .since_opset = 1, .inputs = 1, .any_type = true, .converts = true,
     .takes_empty = true, .build = build_shape},
    {"Size", .since_opset = 1, .inputs = 1, .any_type = true, .converts = true, .takes_empty = true,
     .build = build_size},
    {"ConstantOfShape", .since_opset = 9, .inputs = 1, .any_type = true, .takes_empty = true,
     .build = build_constant_of_shape, .limits = "the shape is a constant"},
    {"Range", .since_opset = 11, .inputs = 3, .any_type = true, .ignores = {"stash_type"},
     .build = build_range, .limits = "the inputs are constants"},
    {"EyeLike", .since_opset = 9, .inputs = 1, .any_type = true, .takes_empty = true,
     .build = build_eye},
    {"HannWindow", .since_opset = 17, .inputs = 1, .any_type = true, .build = build_hann,
     .limits = "the size is a constant; gives float32"},
    {"HammingWindow", .since_opset = 17, .inputs = 1, .any_type = true, .build = build_hamming,
     .limits = "the size is a constant; gives float32"},
    {"BlackmanWindow", .since_opset = 17, .inputs = 1, .any_type = true, .build = build_blackman,
     .limits = "the size is a constant; gives float32"},
    {"If", .since_opset = 1, .inputs = 1, .any_type = true, .build = build_condition,
     .limits = "the condition is a constant"},
    {0},
};
