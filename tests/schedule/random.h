/* Random tensor expressions and traces. */
#ifndef LOOM_TESTS_SCHEDULE_RANDOM_H
#define LOOM_TESTS_SCHEDULE_RANDOM_H

#include "expr/compute.h"

static inline int below(loom_random *random, int64_t bound) {
  return (int)loom_random_below(random, bound);
}

/* Given small whole inputs it computes only whole numbers, which every order sums alike. */
void random_compute(loom_builder *builder, loom_random *random, loom_compute *compute);
/* Tries random steps, and keeps those that are legal. */
void random_trace(loom_random *random, const loom_compute *compute, loom_text *trace);

#endif
