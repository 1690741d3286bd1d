/* Spends the budget: each task's default schedule first, then rounds of the strategy's candidates.
 */
#include <math.h>
#include <time.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "loader/cost_model.h"
#include "tune/run.h"

/* The candidates of a round that got a result. */
typedef struct trials {
  size_t count;
  const loom_candidate *candidates[LOOM_MAX_ROUND];
  const loom_result *results[LOOM_MAX_ROUND];
} trials;

/* When benchmarking must end, to leave time for learning from it and for the module. */
static double deadline(const loom_run *run) {
  return loom_run_end(run) - loom_run_shipping_seconds(run, run->tuning->seconds) -
         run->learn_seconds;
}

static int64_t trials_left(const loom_run *run) {
  return run->tuning->trials < 0 ? INT64_MAX : run->tuning->trials - run->tally.trials;
}

static bool must_stop(loom_run *run) {
  if (loom_run_is_interrupted(run))
    run->stopped_by = "interrupt";
  else if (trials_left(run) == 0)
    run->stopped_by = "trials";
  else if (loom_clock_seconds() + run->propose_seconds >= deadline(run))
    run->stopped_by = "time";
  return run->stopped_by != NULL;
}

static loom_status log_trials(loom_run *run, const loom_run_task *task, const trials *done,
                              loom_error *error) {
  loom_record records[LOOM_MAX_ROUND];
  for (size_t i = 0; i < done->count; i++) {
    records[i] = loom_run_record(run, task);
    records[i].trace = loom_candidate_trace(done->candidates[i]);
    records[i].result = *done->results[i];
    records[i].timestamp = time(NULL);
  }
  return loom_run_log(run, records, done->count, error);
}

static void count_trials(loom_run *run, loom_run_task *task, const trials *done) {
  for (size_t i = 0; i < done->count; i++) {
    loom_tally_add(&run->tally, done->results[i]);
    loom_tally_add(&task->tally, done->results[i]);
    bool gained = loom_run_task_note(task, done->candidates[i], done->results[i]);
    task->trials_without_gain = gained ? 0 : task->trials_without_gain + 1;
  }
}

static loom_status learn(loom_run *run, loom_run_task *task, const trials *done,
                         loom_error *error) {
  double started = loom_clock_seconds();
  LOOM_TRY(
      loom_cost_model_update(run->cost_model, done->candidates, done->results, done->count, error));
  LOOM_TRY(
      loom_strategy_notify(&task->strategy, done->candidates, done->results, done->count, error));
  run->learn_seconds = fmax(run->learn_seconds, loom_clock_seconds() - started);
  return LOOM_OK;
}

static loom_status try_candidates(loom_run *run, loom_run_task *task,
                                  loom_candidate *const *candidates, size_t count,
                                  loom_error *error) {
  loom_batch batch = {.candidates = (const loom_candidate *const *)candidates,
                      .count = count,
                      .incumbent = task->best,
                      .incumbent_ms = task->best_ms,
                      .deadline = deadline(run)};
  loom_arena arena = {0};
  const loom_result *results[LOOM_MAX_ROUND] = {0};
  loom_status status = loom_measure(run->measurer, &batch, &arena, results, error);

  trials done = {0};
  for (size_t i = 0; status == LOOM_OK && i < count; i++) {
    if (!results[i]) {
      run->stopped_by = "time";
      continue;
    }
    done.candidates[done.count] = candidates[i];
    done.results[done.count++] = results[i];
  }
  if (done.count > 0) {
    count_trials(run, task, &done);
    status = log_trials(run, task, &done, error);
    if (status == LOOM_OK && !loom_run_is_interrupted(run))
      status = learn(run, task, &done, error);
  }
  loom_arena_clear(&arena);
  return status;
}

/* A task with no schedule that is known to work must not reach the module. */
static loom_status fail_task(const loom_run *run, const loom_run_task *task, loom_error *error) {
  if (run->tally.counts[LOOM_OUTCOME_OK] == 0)
    return loom_tally_fail(&run->tally, error);
  return loom_fail_at(error, loom_tally_fail(&task->tally, error), "task %s", task->name);
}

/* How many more trials the task may have before the run is given up. */
static int64_t allowance(const loom_run *run, const loom_run_task *task) {
  return loom_least(loom_tally_allowance(&run->tally),
                    task->best ? INT64_MAX : loom_tally_allowance(&task->tally));
}

static loom_status end_batch(loom_run *run, int index, loom_error *error) {
  loom_run_report(run, index);
  const loom_run_task *task = &run->tasks[index];
  return allowance(run, task) > 0 ? LOOM_OK : fail_task(run, task, error);
}

/* The task with most work among those whose default is untried, or -1. */
static int next_default(const loom_run *run) {
  int next = -1;
  double most_flops = -1;
  for (int i = 0; i < run->task_count; i++) {
    double flops = run->accounts[i].weight * run->accounts[i].flops;
    if (run->tasks[i].fallback_ms == 0 && run->tasks[i].tally.trials == 0 && flops > most_flops) {
      next = i;
      most_flops = flops;
    }
  }
  return next;
}

static loom_status try_default(loom_run *run, int index, loom_error *error) {
  loom_run_task *task = &run->tasks[index];
  LOOM_TRY(try_candidates(run, task, &task->fallback, 1, error));
  task->fallback_failed = task->fallback_failed || loom_tally_failed(&task->tally) > 0;
  task->trials_without_gain = 0;
  run->accounts[index].trials += task->tally.trials;
  run->accounts[index].best_ms = task->best_ms;
  return end_batch(run, index, error);
}

static int64_t patience_left(const loom_run *run, const loom_run_task *task) {
  return run->tuning->patience > 0 && task->best ? run->tuning->patience - task->trials_without_gain
                                                 : INT64_MAX;
}

static size_t round_size(const loom_run *run, int index) {
  const loom_tuning *tuning = run->tuning;
  const loom_run_task *task = &run->tasks[index];
  int64_t size = loom_scheduler_round_size(tuning->scheduler, run->accounts, run->task_count, index,
                                           tuning->trials < 0 ? INFINITY : (double)tuning->trials,
                                           deadline(run) - run->search_started);
  return (size_t)loom_least(loom_least(size, trials_left(run)),
                            loom_least(patience_left(run, task), allowance(run, task)));
}

static loom_status try_round(loom_run *run, int index, loom_error *error) {
  loom_run_task *task = &run->tasks[index];
  loom_account *account = &run->accounts[index];
  int64_t trials_before = task->tally.trials;
  double started = loom_clock_seconds();

  loom_candidate *candidates[LOOM_MAX_ROUND] = {0};
  size_t limit = round_size(run, index), count = 0;
  loom_status status = loom_strategy_propose(&task->strategy, limit, candidates, &count, error);
  run->propose_seconds = loom_clock_seconds() - started;
  if (status == LOOM_OK && count > 0)
    status = try_candidates(run, task, candidates, count, error);
  for (size_t i = 0; i < limit; i++)
    loom_candidate_release(candidates[i]);
  LOOM_TRY(status);

  loom_account_book(account, task->tally.trials - trials_before, loom_clock_seconds() - started,
                    task->best_ms);
  bool lost_patience = patience_left(run, task) <= 0;
  run->lost_patience = run->lost_patience || lost_patience;
  account->finished = count == 0 || lost_patience;
  return end_batch(run, index, error);
}

loom_status loom_run_search(loom_run *run, loom_error *error) {
  run->search_started = loom_clock_seconds();
  while (!must_stop(run)) {
    int untried = next_default(run);
    int picked = loom_scheduler_pick(run->tuning->scheduler, run->accounts, run->task_count);
    if (untried >= 0)
      LOOM_TRY(try_default(run, untried, error));
    else if (picked >= 0)
      LOOM_TRY(try_round(run, picked, error));
    else
      run->stopped_by = run->lost_patience ? "no-progress" : "exhausted";
  }
  for (int i = 0; i < run->task_count; i++) {
    loom_run_task *task = &run->tasks[i];
    LOOM_TRY(loom_strategy_finish(&task->strategy, error));
    if (!task->best && task->tally.trials > 0)
      return fail_task(run, task, error);
  }
  return LOOM_OK;
}
