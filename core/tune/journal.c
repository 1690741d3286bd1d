/* Writes a run's trials and its verdict to the log.
 *
 * The verdict is a field of the run's last record, so that the log keeps to one line for each
 * trial. The latest record therefore waits for the next batch, or for the end of the run. */
#include <time.h>

#include "tune/run.h"
#include "tune/verdict.h"

loom_status loom_run_flush_log(loom_run *run, loom_error *error) {
  loom_status status = run->waiting ? loom_log_append(run->log, run->waiting, 1, error) : LOOM_OK;
  run->waiting = NULL;
  loom_arena_clear(&run->waiting_arena);
  return status;
}

loom_status loom_run_log(loom_run *run, const loom_record *records, size_t count,
                         loom_error *error) {
  if (!run->log || count == 0)
    return LOOM_OK;
  LOOM_TRY(loom_run_flush_log(run, error));
  run->waiting = loom_record_copy(&records[count - 1], &run->waiting_arena);
  return loom_log_append(run->log, records, run->waiting ? count - 1 : count, error);
}

/* A run with no trial of its own repeats a record. */
static loom_status repeat_a_record(loom_run *run, loom_error *error) {
  for (int i = 0; i < run->task_count; i++) {
    const loom_run_task *task = &run->tasks[i];
    if (!task->best)
      continue;
    loom_record record = loom_run_record(run, task);
    record.trace = loom_candidate_trace(task->best);
    record.result = (loom_result){.outcome = LOOM_OUTCOME_OK, .time_ms = task->best_ms};
    record.timestamp = time(NULL);
    return loom_run_log(run, &record, 1, error);
  }
  return LOOM_OK;
}

loom_status loom_run_log_verdict(loom_run *run, const loom_candidate *const *shipped,
                                 loom_error *error) {
  bool is_news = false;
  for (int i = 0; i < run->task_count; i++)
    is_news = is_news || loom_candidate_hash(shipped[i]) !=
                             loom_candidate_hash(loom_run_incumbent(&run->tasks[i]));
  if (is_news && !run->waiting)
    LOOM_TRY(repeat_a_record(run, error));
  if (!run->waiting)
    return LOOM_OK;
  cJSON *verdict = loom_verdict_create();
  bool added = verdict != NULL;
  for (int i = 0; added && i < run->task_count; i++)
    added = loom_verdict_add(verdict, run->tasks[i].task, shipped[i], run->tasks[i].best_ms);
  run->waiting->shipped = added ? verdict : NULL;
  loom_status status = loom_run_flush_log(run, error);
  cJSON_Delete(verdict);
  return added ? status : loom_fail(error, LOOM_NO_MEMORY, "out of memory");
}
