/* When to give up waiting: at a deadline, or when the user interrupts. */
#ifndef LOOM_MEASURE_CUTOFF_H
#define LOOM_MEASURE_CUTOFF_H

#include <math.h>
#include <signal.h>
#include <stdbool.h>

#include "base/clock.h"

typedef struct loom_cutoff {
  double deadline;                          /* by loom_clock_seconds; INFINITY for none */
  const volatile sig_atomic_t *interrupted; /* or NULL */
} loom_cutoff;

static inline double loom_cutoff_left_ms(loom_cutoff cutoff) {
  if (cutoff.interrupted != NULL && *cutoff.interrupted != 0)
    return 0;
  return fmax(0, (cutoff.deadline - loom_clock_seconds()) * 1e3);
}

static inline bool loom_cutoff_reached(loom_cutoff cutoff) {
  return loom_cutoff_left_ms(cutoff) == 0;
}

/* How long to wait before looking at the cutoff again. */
static inline double loom_cutoff_wait_ms(loom_cutoff cutoff) {
  return fmin(loom_cutoff_left_ms(cutoff), 50);
}

#endif
