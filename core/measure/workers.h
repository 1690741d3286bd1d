/* Puts requests to workers through a runner plugin, one at a time. */
#ifndef LOOM_MEASURE_WORKERS_H
#define LOOM_MEASURE_WORKERS_H

#include "loader/target.h"
#include "measure/cutoff.h"
#include "worker/protocol.h"

/* Set `runner` and `target`, and zero the rest. */
typedef struct loom_workers {
  loom_choice runner;
  const loom_target *target;
  void *self;
  bool running; /* the runner's instance exists */
  uint64_t last_id;
} loom_workers;

/* Fills in the request's executor, needs and threads. A crash or a timeout is an outcome, with the
 * last entrant as its culprit. Reaching the cutoff is LOOM_INTERRUPTED, and stops the workers. The
 * answer lies in `arena`. */
loom_status loom_workers_ask(loom_workers *workers, loom_request request, double timeout_ms,
                             loom_cutoff cutoff, loom_arena *arena, loom_answer *answer,
                             loom_error *error);
/* Has a task set up, so that this counts against no candidate's timeout. With empty text, only
 * finds out whether the target's code can run. */
loom_status loom_workers_prepare(loom_workers *workers, const char *compute_text,
                                 loom_cutoff cutoff, loom_error *error);
/* The next request starts them again. */
void loom_workers_stop(loom_workers *workers);

#endif
