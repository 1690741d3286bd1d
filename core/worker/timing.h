/* Decides how many runs checked entrants get. */
#ifndef LOOM_WORKER_TIMING_H
#define LOOM_WORKER_TIMING_H

#include "worker/entrant.h"

/* Times the answer's one or two entrants, and fills in at least one run for each. The answer has
 * room for as many as `timing` allows. `arrival` is when the request came, by loom_clock_seconds.
 */
loom_status loom_time_entrants(loom_entrant *entrants, const loom_timing *timing, double arrival,
                               loom_answer *answer, loom_error *error);

#endif
