/* The pieces that layers are written with. */
#include "graph/layer.h"

#include <stdio.h>

bool loom_layer_require(loom_layer *layer, bool holds, const char *format, ...) {
  if (!holds) {
    loom_error cause;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    loom_builder_fail(layer->builder, LOOM_BAD_INPUT, "%s", cause.text);
  }
  return !loom_layer_failed(layer);
}

const char *loom_shape_text(loom_builder *builder, const loom_shape *shape) {
  loom_text text = {0};
  loom_shape_print(shape, &text);
  const char *kept = loom_builder_name(builder, "%s", loom_text_string(&text));
  loom_text_clear(&text);
  return kept;
}

int loom_layer_operand(loom_layer *layer, loom_edge *edge) {
  for (int t = 0; t < layer->compute.tensor_count; t++)
    if (layer->edges[t] == edge)
      return t;
  bool constant = edge->data != NULL;
  int tensor = loom_compute_placeholder(layer->builder, &layer->compute, constant ? "w" : "x",
                                        constant ? LOOM_ROLE_CONSTANT : LOOM_ROLE_INPUT,
                                        edge->dtype, &edge->shape);
  if (!loom_layer_failed(layer))
    layer->edges[tensor] = edge;
  return tensor;
}

const loom_expr *loom_layer_read(loom_layer *layer, int tensor, loom_point point) {
  if (loom_layer_failed(layer))
    return loom_index(layer->builder, 0);
  return loom_compute_read(layer->builder, &layer->compute, tensor, point.at);
}

loom_point loom_layer_here(loom_layer *layer) {
  loom_point point;
  for (int axis = 0; axis < LOOM_MAX_RANK; axis++)
    point.at[axis] = loom_variable(layer->builder, axis);
  return point;
}

const loom_expr *loom_layer_broadcast(loom_layer *layer, int tensor, const loom_shape *shape) {
  loom_builder *builder = layer->builder;
  if (loom_layer_failed(layer))
    return loom_index(builder, 0);
  const loom_shape *own = &layer->compute.tensors[tensor].shape;
  loom_point point = {0};
  for (int axis = 0; axis < own->rank; axis++) {
    int outer = axis + shape->rank - own->rank;
    bool same = outer >= 0 && own->extents[axis] == shape->extents[outer];
    if (outer < 0 || (!same && own->extents[axis] != 1))
      return loom_builder_fail(builder, LOOM_BAD_INPUT, "cannot broadcast %s to %s",
                               loom_shape_text(builder, own), loom_shape_text(builder, shape));
    point.at[axis] = same ? loom_variable(builder, outer) : loom_index(builder, 0);
  }
  return loom_layer_read(layer, tensor, point);
}

const loom_expr *loom_layer_channel(loom_layer *layer, loom_edge *vector) {
  int tensor = loom_layer_operand(layer, vector);
  return loom_layer_read(layer, tensor, (loom_point){{loom_variable(layer->builder, 1)}});
}

const loom_expr *loom_layer_reduce_axis(loom_layer *layer, const loom_shape *shape,
                                        loom_shape *reduction, int64_t extent) {
  if (extent == 1)
    return loom_index(layer->builder, 0);
  reduction->extents[reduction->rank] = extent;
  return loom_variable(layer->builder, shape->rank + reduction->rank++);
}

static bool can_hold(loom_layer *layer, const loom_shape *shape) {
  if (loom_shape_count(shape) < 0)
    loom_builder_fail(layer->builder, LOOM_UNSUPPORTED, "a tensor of %s is too large",
                      loom_shape_text(layer->builder, shape));
  return !loom_layer_failed(layer);
}

int loom_layer_map(loom_layer *layer, const char *name, const loom_shape *shape,
                   const loom_expr *value) {
  if (!can_hold(layer, shape))
    return 0;
  return loom_compute_map(layer->builder, &layer->compute, name, shape, value);
}

int loom_layer_reduce(loom_layer *layer, const char *name, const loom_shape *shape,
                      const loom_shape *reduction, loom_binary_op op, const loom_expr *value) {
  if (reduction->rank == 0)
    return loom_layer_map(layer, name, shape, value);
  if (!can_hold(layer, shape) || !can_hold(layer, reduction))
    return 0;
  return loom_compute_reduce(layer->builder, &layer->compute, name, shape, reduction, op, value);
}

static const loom_expr *both(loom_builder *builder, const loom_expr *earlier,
                             const loom_expr *condition) {
  return earlier == NULL ? condition : loom_and(builder, earlier, condition);
}

int loom_layer_pad(loom_layer *layer, int tensor, const loom_shape *shape, const int64_t *before,
                   const loom_expr *fill) {
  loom_builder *builder = layer->builder;
  if (loom_layer_failed(layer))
    return 0;
  loom_point source = loom_layer_here(layer);
  const loom_expr *inside = NULL;
  for (int axis = 0; axis < shape->rank; axis++) {
    const loom_expr *index = source.at[axis], *start = loom_index(builder, before[axis]);
    int64_t end = before[axis] + layer->compute.tensors[tensor].shape.extents[axis];
    if (before[axis] > 0)
      inside = both(builder, inside, loom_less_equal(builder, start, index));
    if (end < shape->extents[axis])
      inside = both(builder, inside, loom_less(builder, index, loom_index(builder, end)));
    if (before[axis] != 0)
      source.at[axis] = loom_sub(builder, index, start);
  }
  const loom_expr *value = loom_layer_read(layer, tensor, source);
  return loom_layer_map(layer, "pad", shape,
                        inside == NULL ? value : loom_select(builder, inside, value, fill));
}

int loom_channel_scale(loom_layer *layer, loom_edge *x, loom_edge *scale, loom_edge *shift) {
  layer->kind = LOOM_LAYER_CHANNEL_SCALE;
  layer->layout_rule = LOOM_LAYOUT_FOLLOWS;
  layer->input = x;
  layer->factor = scale;
  layer->addend = shift;
  const loom_expr *value = loom_layer_broadcast(layer, loom_layer_operand(layer, x), &x->shape);
  value = loom_mul(layer->builder, value, loom_layer_channel(layer, scale));
  value = loom_add(layer->builder, value, loom_layer_channel(layer, shift));
  return loom_layer_map(layer, "scale", &x->shape, value);
}
