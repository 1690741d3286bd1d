/* Reductions along whole axes, and the normalisations made of them, as stages of a layer.
 *
 * `axes` has a bit for each axis that is reduced; a row is what they span. Tensors and stages are
 * given by their numbers in the layer. */
#ifndef LOOM_GRAPH_NORMALISE_H
#define LOOM_GRAPH_NORMALISE_H

#include "graph/layer.h"

#define LOOM_NO_TENSOR (-1)

/* A bit for each axis from `first` on. */
static inline uint64_t loom_axes_from(int first, int rank) {
  return loom_bit(rank) - loom_bit(first);
}

/* A shape, seen as rows. */
typedef struct loom_rows {
  loom_shape whole;
  uint64_t axes;
  bool
      drops_axes; /* a stage with an element for each row lacks the axes; else they have extent 1 */
} loom_rows;

/* The shape with an element for each row. */
loom_shape loom_rows_shape(const loom_rows *rows);
int64_t loom_rows_length(const loom_rows *rows);
/* Rewrites an expression over the whole shape's axes for a stage that reduces each row, and gives
 * that stage's reduction. */
const loom_expr *loom_rows_walk(loom_layer *layer, const loom_rows *rows, const loom_expr *value,
                                loom_shape *reduction);
/* Adds a stage that folds each row of `value`, an expression over the whole shape's axes. */
int loom_rows_reduce(loom_layer *layer, const char *name, const loom_rows *rows, loom_binary_op op,
                     const loom_expr *value);
/* Adds the sum of each row, then its mean. Integers round towards zero. */
int loom_rows_mean(loom_layer *layer, const loom_rows *rows, const loom_expr *value);

/* These add stages, and give the last. */
int loom_softmax(loom_layer *layer, int x, uint64_t axes);
int loom_log_softmax(loom_layer *layer, int x, uint64_t axes);
/* (x - mean) / sqrt(variance + epsilon) * scale + bias. The last two broadcast to x, and each may
 * be LOOM_NO_TENSOR. */
int loom_layer_norm(loom_layer *layer, int x, uint64_t axes, float epsilon, int scale, int bias);

/* The parts of a layer norm, for its relatives. Stages have an element for each row. */
typedef struct loom_moments {
  int origin;               /* one of the row's elements */
  int mean;                 /* of x - origin; both are LOOM_NO_TENSOR where rows are not centred */
  int squares;              /* the sum of the squares of `centred` */
  const loom_expr *centred; /* x - origin - mean, over x's axes */
  int64_t length;
} loom_moments;

/* Passes over each row twice, as E[x^2] - mean^2 would lose all digits where the mean is large.
 * Differences from the origin are then exact, and their sum is small. */
loom_moments loom_rows_moments(loom_layer *layer, int x, uint64_t axes, bool centres);
/* The variance, for a stage with an element for each row. */
const loom_expr *loom_moments_variance(loom_layer *layer, const loom_moments *moments);
/* Adds the stage 1 / sqrt(variance + epsilon). */
int loom_moments_inverse_deviation(loom_layer *layer, const loom_moments *moments, float epsilon);
/* value * scale + bias for a stage of this shape. The tensors are as for loom_layer_norm. */
const loom_expr *loom_scale_and_shift(loom_layer *layer, const loom_expr *value,
                                      const loom_shape *shape, int scale, int bias);

/* A copy, as adding a stage may move the tensors. A scalar once the layer has failed. */
static inline loom_shape loom_layer_shape(const loom_layer *layer, int tensor) {
  return loom_layer_failed(layer) ? (loom_shape){0} : layer->compute.tensors[tensor].shape;
}

#endif
