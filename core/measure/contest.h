/* Benchmarks a batch of built candidates, and finds out whether one beats the incumbent. */
#ifndef LOOM_MEASURE_CONTEST_H
#define LOOM_MEASURE_CONTEST_H

#include "measure/workers.h"

/* Set `build`, and zero the rest. One without a build takes no part. */
typedef struct loom_entry {
  loom_bytes build;
  loom_result *result; /* stays NULL for one that is cut off */
} loom_entry;

typedef struct loom_contest {
  loom_workers *workers;
  const char *compute_text;
  loom_timing timing; /* the user's; its rival and limit are ignored */
  double timeout_ms;
  loom_cutoff cutoff;
  int max_losses;       /* crashes and timeouts before the first success that end the contest */
  loom_bytes incumbent; /* no data for none */
  double incumbent_ms;
  double rival_ms; /* as a batch's */
  loom_entry *entries;
  size_t count;
} loom_contest;

/* Results lie in `arena`. Reaching the cutoff is no error. */
loom_status loom_contest_run(const loom_contest *contest, loom_arena *arena, loom_error *error);

#endif
