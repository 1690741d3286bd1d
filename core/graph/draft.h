/* A draft is a layer that a pass puts together from others, to look at it before it replaces any.
 * A draft that fails, say by growing too large, is merely not used. */
#ifndef LOOM_GRAPH_DRAFT_H
#define LOOM_GRAPH_DRAFT_H

#include "graph/layer.h"

/* It must not move once started. */
typedef struct loom_draft {
  loom_layer layer;
  loom_builder builder;
  loom_error error;
} loom_draft;

/* How a layer changes on its way into a draft. Zeroed, it does not. */
typedef struct loom_change {
  uint64_t through; /* placeholders, written by moves, that give way to those moves' sources */
  /* If set, the result takes this shape, with the element-wise stages that lead to it. */
  const loom_shape *shape;
  const loom_expr *offset; /* over that shape's variables: the element's old row-major offset */
} loom_change;

/* An empty draft with the name, label and arena of `like`. */
void loom_draft_start(loom_draft *draft, const loom_layer *like);
/* Adds a layer's stages. Where it reads what the draft writes, it reads that stage. */
void loom_draft_append(loom_draft *draft, const loom_layer *layer, const loom_change *change);
/* Gives a layer the draft's compute and edges; false, with no change, if the draft is unsound. */
bool loom_draft_commit(loom_draft *draft, loom_layer *layer);

/* A bit for each of the layer's placeholders that a move writes. */
uint64_t loom_moved_operands(const loom_layer *layer);

#endif
