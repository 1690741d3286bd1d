/* A move is a layer that only rearranges elements: tensor 0 is its source, and tensor 1 a stage
 * whose value is one read. Reshapes, transposes, slices and broadcasts are moves. */
#ifndef LOOM_GRAPH_MOVE_H
#define LOOM_GRAPH_MOVE_H

#include "graph/layer.h"

/* Element i of `shape` is the source's element at offset + sum(i[axis] * strides[axis]). The shape
 * is the result's, with an axis split wherever one stride cannot describe it. */
typedef struct loom_strided {
  loom_shape shape;
  int64_t strides[LOOM_MAX_RANK], offset;
  int64_t source_count;
} loom_strided;

/* The layer may be NULL. */
bool loom_is_move(const loom_layer *layer);
/* False for a move that strides cannot describe. */
bool loom_move_strides(const loom_layer *move, loom_strided *strided);
/* Whether the elements lie one after another in the source, so that they need not move. */
bool loom_strided_is_dense(const loom_strided *strided);
/* Whether each of the source's elements is used exactly once. */
bool loom_strided_is_bijective(const loom_strided *strided);
/* The place in the source of the element at the variables of the strided shape. */
const loom_expr *loom_strided_offset(loom_builder *builder, const loom_strided *strided);
/* For a bijection: the row-major offset in the result of the source's element at `offset`. */
const loom_expr *loom_strided_invert(loom_builder *builder, const loom_strided *strided,
                                     const loom_expr *offset);

/* The element of a shape at a row-major offset, not simplified. */
loom_point loom_point_at(loom_builder *builder, const loom_shape *shape, const loom_expr *offset);

#endif
