/* The order in which a tensor's elements are stored, kept apart from the expression that fills it.
 */
#ifndef LOOM_GRAPH_LAYOUT_H
#define LOOM_GRAPH_LAYOUT_H

#include "expr/compute.h"

/* Stored axis i is logical axis axes[i]. A zeroed layout is the logical order, at any rank. */
typedef struct loom_layout {
  bool permuted;
  int axes[LOOM_MAX_RANK];
  /* If not 0, axis 1 counts blocks of this many channels, and a further last axis is their lanes.
   */
  int block;
} loom_layout;

/* A layout of images, at any rank: one of these two, or else a block's number of channels. */
typedef int loom_format;
enum { LOOM_NCHW, LOOM_NHWC, LOOM_MAX_BLOCK = 256, LOOM_FORMAT_NAME_SIZE = 20 };

/* "nchw", "nhwc", or as "nchw8c". Gives `name`. */
const char *loom_format_name(loom_format format, char name[LOOM_FORMAT_NAME_SIZE]);
bool loom_format_parse(const char *name, loom_format *format);
/* The format itself, or LOOM_NHWC where its blocks do not divide the channels. */
loom_format loom_format_fit(loom_format format, const loom_shape *shape);
/* Whether both put each element of this shape in the same place. */
bool loom_formats_agree(loom_format a, loom_format b, const loom_shape *shape);
/* The layout of the format that fits. */
loom_layout loom_format_layout(loom_format format, const loom_shape *shape);
/* The inverse, for such a layout. */
loom_format loom_layout_format(const loom_layout *layout);

/* Axis 1 moves to the end. */
loom_layout loom_channels_last(int rank);
loom_shape loom_layout_shape(const loom_layout *layout, const loom_shape *logical);
/* Rewrites a compute in logical order so that each tensor t is stored in layouts[t]. A reduction
 * over blocked channels becomes one over blocks and lanes, so that its reads need no division. */
void loom_layout_apply(loom_builder *builder, loom_compute *compute, const loom_layout *layouts);

#endif
