/* Tells how long the tasks of a network take. Each distinct task is benchmarked once. */
#ifndef LOOM_TRANSFORM_PRICES_H
#define LOOM_TRANSFORM_PRICES_H

#include "measure/measure.h"
#include "tune/tune.h"

typedef struct loom_prices {
  const loom_job *job;
  const loom_tuning *tuning;
  loom_arena arena;
  loom_measurer *measurer;
  struct loom_price *known;
  double deadline; /* by loom_clock_seconds; the caller may move it */
  bool was_cut_off;
  int benchmarks, failed;
  loom_error failure; /* the first */
} loom_prices;

/* Borrows both. A task gets its best schedule in the job's log, or else its default one. Close the
 * prices even after a failure. */
loom_status loom_prices_open(loom_prices *prices, const loom_job *job, const loom_tuning *tuning,
                             loom_error *error);
void loom_prices_close(loom_prices *prices);

/* The time of all its calls: INFINITY if one fails its trial, or the deadline has passed. A task
 * that is far slower than `rival_ms`, unless that is 0, gets a single run. */
loom_status loom_prices_total(loom_prices *prices, const loom_network *network, double rival_ms,
                              double *total_ms, loom_error *error);

#endif
