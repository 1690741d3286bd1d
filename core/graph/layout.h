/* The order in which a tensor's axes are stored, kept apart from the expression that fills it. */
#ifndef LOOM_GRAPH_LAYOUT_H
#define LOOM_GRAPH_LAYOUT_H

#include "expr/compute.h"

/* Stored axis i is logical axis axes[i]. A zeroed layout is the logical order, at any rank. */
typedef struct loom_layout {
  bool permuted;
  int axes[LOOM_MAX_RANK];
} loom_layout;

/* Axis 1 moves to the end. */
loom_layout loom_channels_last(int rank);
loom_shape loom_layout_shape(const loom_layout *layout, const loom_shape *logical);
/* Rewrites a compute in logical order so that each tensor t is stored in layouts[t]. */
void loom_layout_apply(loom_builder *builder, loom_compute *compute, const loom_layout *layouts);

#endif
