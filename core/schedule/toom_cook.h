/* The matrices of Winograd's minimal filtering. With a filter g of `taps` and data d of `points`,
 * the `points - taps + 1` results are A ((G g) * (B d)). Traces depend on these numbers, so other
 * ones need another version of the winograd step. */
#ifndef LOOM_SCHEDULE_TOOM_COOK_H
#define LOOM_SCHEDULE_TOOM_COOK_H

#include <stdint.h>

/* With more points, float32 loses too many digits. */
enum { LOOM_MIN_POINTS = 4, LOOM_MAX_POINTS = 6 };

/* Points 1 and 2 are opposite, and so are 3 and 4 where there are six. The last is infinity. */
typedef struct loom_toom_cook {
  double data[LOOM_MAX_POINTS][LOOM_MAX_POINTS];    /* B */
  double filter[LOOM_MAX_POINTS][LOOM_MAX_POINTS];  /* G */
  double results[LOOM_MAX_POINTS][LOOM_MAX_POINTS]; /* A */
} loom_toom_cook;

/* Needs 2 <= taps < points. */
loom_toom_cook loom_toom_cook_for(int points, int taps);

/* Puts a constant's square filters through G along both of their axes. The result's axes are the
 * two of the points, then the constant's other ones. */
typedef struct loom_filter_transform {
  int points, taps;   /* 0 for none */
  int64_t strides[2]; /* of the filters' axes in the constant, the longer first */
} loom_filter_transform;

#endif
