/* Recognises the layers that lay their operands side by side. */
#ifndef LOOM_GRAPH_CONCAT_H
#define LOOM_GRAPH_CONCAT_H

#include "graph/layer.h"

/* From `start` on along the axis, the concat's value is this read. */
typedef struct loom_concat_part {
  const loom_expr *read;
  int64_t start, extent;
} loom_concat_part;

typedef struct loom_concat {
  int axis, count;
  loom_concat_part parts[LOOM_MAX_TENSORS];
} loom_concat;

/* False unless the layer is a concat whose parts could be written straight into its result. */
bool loom_find_concat(const loom_layer *layer, loom_concat *concat);

static inline bool loom_is_concat(const loom_layer *layer) {
  loom_concat concat;
  return loom_find_concat(layer, &concat);
}

#endif
