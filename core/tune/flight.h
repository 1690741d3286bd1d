/* A batch of candidates from its launch until its results are there. */
#ifndef LOOM_TUNE_FLIGHT_H
#define LOOM_TUNE_FLIGHT_H

#include <pthread.h>

#include "measure/measure.h"
#include "tune/scheduler.h"

/* Set the first fields, and zero the rest. It owns its candidates and its batch's incumbent. */
typedef struct loom_flight {
  struct loom_flight *next;
  int task;
  bool is_default;
  double started; /* by loom_clock_seconds */
  loom_measurer *measurer;
  loom_candidate *candidates[LOOM_MAX_ROUND];
  loom_batch batch;

  bool has_thread;
  pthread_t thread;
  atomic_int untried;
  atomic_bool arrived; /* what follows may be read from then on */
  loom_status status;
  loom_error error;
  loom_arena arena;
  const loom_result *results[LOOM_MAX_ROUND];
} loom_flight;

/* Measures the batch on a thread of its own, or else before returning. */
void loom_flight_launch(loom_flight *flight, bool on_thread);
/* Waits for its thread. */
void loom_flight_destroy(loom_flight *flight);

#endif
