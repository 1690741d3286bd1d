/* Compares elements with what is expected of them. */
#ifndef LOOM_MODULE_COMPARE_H
#define LOOM_MODULE_COMPARE_H

#include "base/npy.h"

/* How a tensor's elements, or a sample of them, compare. */
typedef struct loom_comparison {
  loom_shape shape;
  int64_t compared, wrong;
  double scale;         /* the largest size expected */
  double largest_error; /* infinite where just one side is a NaN or an infinity */
  /* The worst of the wrong elements. */
  int64_t offset;
  double found, wanted;
} loom_comparison;

/* Widens the scale to take in an expected value. */
void loom_comparison_expect(loom_comparison *comparison, double wanted);
void loom_comparison_add(loom_comparison *comparison, int64_t offset, double found, double wanted,
                         bool agrees);
/* As "3 of 1000 elements differ; [0, 7] is 1.5, not 2". Some must be wrong. */
void loom_comparison_print(const loom_comparison *comparison, loom_text *text);

/* `found` has the type and shape of `wanted`. A float may be off by `tolerance` times the scale;
 * other types must be equal. */
loom_comparison loom_compare_arrays(const void *found, const loom_array *wanted, double tolerance);

#endif
