/* Layers that slide a window over the spatial axes of x[batch, channel, spatial...]. Each returns
 * its last stage. Padding is a stage of its own, so that the reduction has no conditions. */
#ifndef LOOM_GRAPH_WINDOW_H
#define LOOM_GRAPH_WINDOW_H

#include "graph/layer.h"

#define LOOM_MAX_SPATIAL_RANK (LOOM_MAX_RANK - 2)
/* The most for a stride, a dilation or padding: keeps their products with extents in range. */
#define LOOM_MAX_STEP ((int64_t)1 << 24)
#define LOOM_MAX_NORM 64

typedef struct loom_window_axis {
  int64_t size, stride, dilation, before, after;
} loom_window_axis;

typedef struct loom_window {
  loom_window_axis axes[LOOM_MAX_SPATIAL_RANK];
  bool rounds_up; /* a last window may hang over the padding's end */
} loom_window;

static inline int64_t loom_window_span(const loom_window_axis *axis) {
  return (axis->size - 1) * axis->dilation + 1;
}

/* The weights are [output channel, input channel in its group, window...]. `bias` may be NULL. */
int loom_conv(loom_layer *layer, loom_edge *x, loom_edge *weights, loom_edge *bias,
              const loom_window *window, int64_t groups);
/* The extent that a transposed convolution makes of an input's. Its padding is cut off the output,
 * and negative padding adds to it: an output padding of 1 takes 1 from `after`. */
static inline int64_t loom_transposed_extent(const loom_window_axis *axis, int64_t extent) {
  return (extent - 1) * axis->stride + loom_window_span(axis) - axis->before - axis->after;
}

/* The weights are [input channel, output channel in its group, window...], with up to 3 spatial
 * axes. `bias` may be NULL. Internal stages can have more axes than x; channels stay axis 1. */
int loom_transposed_conv(loom_layer *layer, loom_edge *x, loom_edge *weights, loom_edge *bias,
                         const loom_window *window, int64_t groups);
/* Adds a bias stage after the stage of a conv that has none. */
int loom_conv_bias(loom_layer *layer, int sum, loom_edge *bias);
int loom_max_pool(loom_layer *layer, loom_edge *x, const loom_window *window);
/* For each of a max pool's `maxima`, the row-major offset in x of the first element that has its
 * value. With `column_major`, the spatial axes count in reverse order. */
int loom_max_pool_offsets(loom_layer *layer, loom_edge *x, loom_edge *maxima,
                          const loom_window *window, bool column_major);
/* Each window's p-norm, for p from 1 to LOOM_MAX_NORM. */
int loom_norm_pool(loom_layer *layer, loom_edge *x, const loom_window *window, int p);
int loom_average_pool(loom_layer *layer, loom_edge *x, const loom_window *window,
                      bool counts_padding);

#endif
