/* What tuning and compiling both need to know of a job. */
#ifndef LOOM_TUNE_JOB_H
#define LOOM_TUNE_JOB_H

#include "records/record.h"
#include "tune/tune.h"

void loom_job_warn(const loom_job *job, const char *format, ...) LOOM_PRINTF(2, 3);

/* Refuses a log that the module would replace. The log must exist by now. */
loom_status loom_job_protect_log(const loom_job *job, loom_error *error);

/* Whether the network's constants are too large to stay in the caches from one run to the next. */
bool loom_job_weights_are_cold(const loom_job *job);

/* One of the network's tasks, and its default schedule. The caller frees both, even on failure. */
loom_status loom_job_open_task(const loom_job *job, int index, loom_task **task,
                               loom_candidate **fallback, loom_error *error);

/* Whether the record is of this task's expression and the job's target. */
bool loom_job_matches(const loom_job *job, const loom_task *task, const loom_record *record);

/* The record's candidate; NULL, counted in `stale`, where its trace no longer replays. */
loom_status loom_job_replay(const loom_job *job, const loom_task *task, const loom_record *record,
                            int64_t line, int64_t *stale, loom_candidate **candidate,
                            loom_error *error);

#endif
