/* What the operators that move and resample elements share. Edges are NULL on failure. */
#ifndef LOOM_ONNX_MOVEMENT_H
#define LOOM_ONNX_MOVEMENT_H

#include "graph/indices.h"
#include "onnx/ops.h"

/* The place of a string attribute among `words`, which end with NULL. The first is the default. */
int loom_onnx_choice(loom_onnx_node *node, const char *name, const char *const *words);
/* Fails unless the edge holds int64 or int32, and, if it is a constant and `extents` is not NULL,
 * unless element i is an index, maybe from the end, into extents[i % extent_count]. */
bool loom_onnx_check_indices(loom_onnx_node *node, const loom_edge *indices, const int64_t *extents,
                             int extent_count);
/* Checks that the second input has an index along `axis` for elements of the first. */
bool loom_onnx_check_element_indices(loom_onnx_node *node, int axis);
/* Checks that the second input's last axis holds indices into the first's axes from `first_axis`
 * on, and gives the shape of all that they pick. */
bool loom_onnx_check_index_tuples(loom_onnx_node *node, int first_axis, loom_shape *picked);
/* Appends the axes [first, end) of `from`. False, with an error, if they do not fit. */
bool loom_onnx_append_axes(loom_onnx_node *node, loom_shape *shape, const loom_shape *from,
                           int first, int end);

/* The edge may be NULL once the node has failed. */
const loom_expr *loom_onnx_read_at(loom_onnx_node *node, loom_edge *edge, loom_point point);
/* Reads an edge of one element, whatever its rank. */
const loom_expr *loom_onnx_read_only_element(loom_onnx_node *node, loom_edge *edge);
/* These end the layer, which must have nothing in it but what `source` reads. */
loom_edge *loom_onnx_move(loom_onnx_node *node, loom_edge *x, const loom_shape *shape,
                          loom_point source);
loom_edge *loom_onnx_reshape(loom_onnx_node *node, loom_edge *x, const loom_shape *shape);

#endif
