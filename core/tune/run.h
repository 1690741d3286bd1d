/* The state of one run of loom_tune, and its phases. */
#ifndef LOOM_TUNE_RUN_H
#define LOOM_TUNE_RUN_H

#include "measure/measure.h"
#include "records/log.h"
#include "tune/failures.h"
#include "tune/job.h"
#include "tune/scheduler.h"
#include "tune/strategy.h"

typedef struct loom_run_task {
  const char *name;
  loom_task *task;
  loom_strategy strategy;
  loom_candidate *fallback; /* the default schedule */
  double fallback_ms;       /* 0 while it has no time */
  bool fallback_failed;     /* in this run or an earlier one */
  loom_candidate *best;     /* NULL while no trial has succeeded */
  double best_ms;
  loom_tally tally; /* of this run */
  int64_t trials_without_gain;
} loom_run_task;

typedef struct loom_run {
  const loom_job *job;
  const loom_tuning *tuning;
  loom_arena arena;
  int task_count;
  loom_run_task *tasks; /* these three have an entry for each task */
  loom_account *accounts;
  loom_task_progress *progress;

  loom_cost_model *cost_model;
  loom_measurer *measurer;
  const char *timing;
  loom_log *log; /* or NULL */

  loom_tally tally;
  int64_t resumed;
  const char *stopped_by; /* NULL while the search goes on */
  bool lost_patience;
  double search_started;
  double propose_seconds; /* of the latest round */
  double learn_seconds;   /* of the slowest round, as a model may train only now and then */

  char *default_folder, *draft_folder; /* temporary; NULL until made */
  double write_seconds;                /* of the default module */
} loom_run;

bool loom_run_is_interrupted(const loom_run *run);
/* By loom_clock_seconds: when the time budget ends; INFINITY for never. */
double loom_run_end(const loom_run *run);
void loom_run_report(loom_run *run, int last_task);
/* A record of the task on this run's machine, which lacks a trace, a result and a timestamp. */
loom_record loom_run_record(const loom_run *run, const loom_run_task *task);
/* Takes note of the task's best and default times; true for a new best. */
bool loom_run_task_note(loom_run_task *task, const loom_candidate *candidate,
                        const loom_result *result);

/* The phases, in order. */
loom_status loom_run_check_output(const loom_run *run, loom_error *error);
loom_status loom_run_resume(loom_run *run, loom_error *error);
loom_status loom_run_write_default(loom_run *run, loom_error *error);
loom_status loom_run_search(loom_run *run, loom_error *error);
loom_status loom_run_ship(loom_run *run, loom_tune_summary *summary, loom_error *error);

/* How long loom_run_ship would take in a run of this length, by what is known now. */
double loom_run_shipping_seconds(const loom_run *run, double run_seconds);

#endif
