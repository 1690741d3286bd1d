/* Recognises a sum of products in which a constant square filter slides over two axes. */
#ifndef LOOM_SCHEDULE_SLIDING_H
#define LOOM_SCHEDULE_SLIDING_H

#include "schedule/schedule.h"

/* Along one of the two directions, the data's index is position + tap + start. */
typedef struct loom_slide {
  int position, tap;          /* axes of the stage */
  int data_axis, filter_axis; /* of those two tensors */
  int64_t start;
} loom_slide;

typedef struct loom_sliding {
  const loom_expr *data, *filter; /* the reads */
  int taps;                       /* along each direction */
  loom_slide slides[2];           /* in the order of their axes in the stage and both tensors */
} loom_sliding;

/* False for a stage of any other form. */
bool loom_find_sliding(const loom_schedule *schedule, int stage, loom_sliding *sliding);

#endif
