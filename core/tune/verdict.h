/* Which schedules a run shipped, as the `shipped` field of a record keeps it. */
#ifndef LOOM_TUNE_VERDICT_H
#define LOOM_TUNE_VERDICT_H

#include "records/record.h"
#include "tune/tune.h"

/* A verdict with no tasks yet, for the caller to delete. NULL when out of memory. */
cJSON *loom_verdict_create(void);
/* Adds the next of the network's tasks. `best_ms` is its best time on record, or 0 for none. */
bool loom_verdict_add(cJSON *verdict, const loom_task *task, const loom_candidate *shipped,
                      double best_ms);

/* Whether the verdict, which may be NULL, has as many tasks as the network and this one at `index`.
 * It is the network's if that holds for every task. */
bool loom_verdict_covers(const cJSON *verdict, const loom_network *network, int index,
                         const loom_task *task);
/* What was shipped for a task, for the caller to release. NULL where the trace no longer replays,
 * or where `best_ms` shows that the log has gained a candidate that the verdict knew nothing of. */
loom_candidate *loom_verdict_choice(const cJSON *verdict, int index, const loom_task *task,
                                    double best_ms);

#endif
