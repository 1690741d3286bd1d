/* The global layout transform: benchmarks, the solver, and a race of whole modules. */
#ifndef LOOM_TRANSFORM_TRANSFORM_H
#define LOOM_TRANSFORM_TRANSFORM_H

#include "graph/operators.h"
#include "tune/tune.h"

/* The lists have an item for each operator. */
typedef struct loom_transform {
  loom_formats *plan; /* NULL, as are the other lists, if a default failed or was cut off */
  double *before_operator_ms, *after_operator_ms; /* INFINITY where there is no benchmark */
  double before_ms, after_ms;                     /* of whole modules */
  int benchmarks;
  double seconds;
  bool is_complete; /* no benchmark was left out for lack of time */
} loom_transform;

/* What a run of `tune` may spend on layouts unasked, in seconds: 0 where its budget is too small or
 * layouts matter too little, and INFINITY for no limit. */
double loom_transform_allowance(const loom_job *job, const loom_operators *operators,
                                const loom_tuning *tuning);

/* The operators are those of the job's network. Unless `always_race`, the times of the modules
 * stay 0 where the default plan has no rival. The result lies in the arena. */
loom_status loom_transform_run(const loom_job *job, const loom_operators *operators,
                               const loom_tuning *tuning, double seconds, bool always_race,
                               loom_arena *arena, loom_transform *result, loom_error *error);

#endif
