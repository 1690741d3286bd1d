/* A plan gives each operator its formats. Logs and transformed models keep it as JSON. */
#ifndef LOOM_TRANSFORM_PLAN_H
#define LOOM_TRANSFORM_PLAN_H

#include <cJSON.h>

#include "graph/operators.h"
#include "tune/tune.h"

/* What comes nearest to one format throughout; LOOM_NHWC gives the default plan. */
void loom_plan_single(const loom_operators *operators, loom_format format, loom_formats *plan);
bool loom_plan_is_default(const loom_operators *operators, const loom_formats *plan);
bool loom_plans_equal(const loom_operators *operators, const loom_formats *a,
                      const loom_formats *b);
/* For the same model in other shapes. An operator with no namesake gets its default. */
void loom_plan_transfer(const loom_operators *from, const loom_formats *plan,
                        const loom_operators *to, loom_formats *transferred);

/* A list of objects with `name`, `reads` and `writes`. NULL when out of memory. */
cJSON *loom_plan_to_json(const loom_operators *operators, const loom_formats *plan);
/* With `by_name`, the names must be the operators' too. */
loom_status loom_plan_from_json(const loom_operators *operators, const cJSON *list, bool by_name,
                                loom_formats *plan, loom_error *error);

typedef enum loom_logged {
  LOOM_LOGGED_NONE,
  LOOM_LOGGED_ELSEWHERE, /* for other hardware or another thread count */
  LOOM_LOGGED_HERE,
} loom_logged;

/* Whether the job has a log that exists, and can be read more than once. */
bool loom_job_can_scan_log(const loom_job *job);
/* The log's latest plan for this graph and target, preferring the same thread count and then the
 * same hardware. Leaves `plan` alone if there is none. */
loom_status loom_plan_recall(const loom_job *job, const loom_operators *operators,
                             loom_formats *plan, loom_logged *logged, loom_error *error);
loom_status loom_plan_log(const loom_job *job, const loom_operators *operators,
                          const loom_formats *plan, loom_error *error);

#endif
