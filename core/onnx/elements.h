/* Shorthands for operators that are written as several layers, one edge after another. */
#ifndef LOOM_ONNX_ELEMENTS_H
#define LOOM_ONNX_ELEMENTS_H

#include "onnx/movement.h"

/* Reads an edge at the element being computed, but at `index` along one axis. */
static inline const loom_expr *loom_onnx_along(loom_onnx_node *node, loom_edge *edge, int axis,
                                               const loom_expr *index) {
  loom_point point = loom_layer_here(node->layer);
  point.at[axis] = index;
  return loom_onnx_read_at(node, edge, point);
}

/* Ends the layer with a sum over the variable that follows the shape's. */
static inline loom_edge *loom_onnx_sum(loom_onnx_node *node, const char *name,
                                       const loom_shape *shape, int64_t extent,
                                       const loom_expr *value) {
  loom_shape reduction = {1, {extent}};
  return loom_onnx_finish(node,
                          loom_layer_reduce(node->layer, name, shape, &reduction, LOOM_ADD, value));
}

#endif
