/* Requests to check and time code, and their answers. */
#ifndef LOOM_MEASURE_TRIAL_H
#define LOOM_MEASURE_TRIAL_H

#include "loader/target.h"
#include "measure/workers.h"
#include "worker/protocol.h"

typedef struct loom_trial {
  loom_workers *workers;
  loom_ticket ticket;
  int entrant_count;
} loom_trial;

/* Set `workers` and the ticket's timeout and urgency first. Fills in the request's executor, needs
 * and threads. The trial stays where it is until it is collected. */
void loom_trial_post(loom_trial *trial, const loom_target *target, loom_request request);
/* A crash or a timeout is an outcome, with the last entrant as its culprit. Reaching the cutoff
 * first is LOOM_INTERRUPTED. The answer lies in `arena`. */
loom_status loom_trial_collect(loom_trial *trial, loom_cutoff cutoff, loom_arena *arena,
                               loom_answer *answer, loom_error *error);

/* Has a task set up in one worker. With empty text, only finds out whether the target's code can
 * run. */
loom_status loom_trial_prepare(loom_workers *workers, const loom_target *target,
                               const char *compute_text, loom_cutoff cutoff, loom_error *error);

#endif
