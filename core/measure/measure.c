/* Builds a whole batch, and only then benchmarks it, so that no compiler disturbs a time. */
#include "measure/measure.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "measure/builders.h"
#include "measure/contest.h"
#include "space/task.h"

/* Thousands of times the clock's resolution and its own cost. */
#define NOISE_FLOOR_MS 0.25
/* A timeout that is meant for fast kernels must not fail their builds. */
#define MIN_BUILD_TIMEOUT_MS 2000.0
/* Until something has worked, this many hangs or crashes end a batch. */
enum { MAX_EARLY_LOSSES = 3 };

const loom_option *const loom_timing_options[] = {
    LOOM_OPTION(.name = "number", .type = LOOM_OPTION_INTEGER, .fallback = "0", .maximum = 1e9,
                .help = "calls in a timed run; 0 for enough to outlast the timer's noise"),
    LOOM_OPTION(.name = "repeat", .type = LOOM_OPTION_INTEGER, .fallback = "3", .minimum = 1,
                .maximum = LOOM_MAX_RUNS,
                .help = "timed runs of a candidate that is not far behind"),
    LOOM_OPTION(.name = "min_repeat_ms", .type = LOOM_OPTION_REAL, .fallback = "0", .maximum = 1e6,
                .help = "a run gets more calls until it lasts this many milliseconds"),
    LOOM_OPTION(.name = "timeout", .type = LOOM_OPTION_DURATION, .fallback = "10s", .minimum = 1e-6,
                .maximum = 1e6,
                .help = "for checking and timing one candidate, and for building it"),
    LOOM_OPTION(.name = "flush_cache", .type = LOOM_OPTION_TEXT, .fallback = "auto",
                .choices = (const char *const[]){"auto", "true", "false", NULL},
                .help = "evict every argument before each call; auto evicts a network's weights"),
    NULL,
};

/* The build of a task's incumbent. */
typedef struct kept_build {
  struct kept_build *next;
  char key[LOOM_KEY_SIZE];
  loom_text trace, build;
} kept_build;

struct loom_measurer {
  loom_builders *builders;
  loom_workers workers;
  loom_timing timing;
  double timeout_ms;
  const volatile sig_atomic_t *interrupted;
  bool succeeded; /* some candidate has */
  kept_build *kept;
};

static loom_flush flush_of(const loom_options *options, bool weights_are_cold) {
  const char *choice = loom_options_text(options, "flush_cache");
  if (choice == NULL || strcmp(choice, "auto") == 0)
    return weights_are_cold ? LOOM_FLUSH_CONSTANTS : LOOM_FLUSH_NOTHING;
  return strcmp(choice, "true") == 0 ? LOOM_FLUSH_ALL : LOOM_FLUSH_NOTHING;
}

const char *loom_timing_mode(const loom_options *runner_options, bool weights_are_cold) {
  static const char *const names[] = {[LOOM_FLUSH_NOTHING] = "warm",
                                      [LOOM_FLUSH_CONSTANTS] = "cold-weights",
                                      [LOOM_FLUSH_ALL] = "cold"};
  return names[flush_of(runner_options, weights_are_cold)];
}

static loom_timing timing_of(const loom_options *options, bool weights_are_cold) {
  int64_t number = loom_options_integer(options, "number");
  return (loom_timing){.calls = number > 0 ? number : 1,
                       .min_run_ms = fmax(loom_options_real(options, "min_repeat_ms"),
                                          number > 0 ? 0 : NOISE_FLOOR_MS),
                       .runs = (int)loom_options_integer(options, "repeat"),
                       .flush = flush_of(options, weights_are_cold)};
}

loom_status loom_measurer_create(const loom_measurer_settings *settings, loom_measurer **measurer,
                                 loom_error *error) {
  loom_measurer *self = malloc(sizeof *self);
  *measurer = NULL;
  if (self == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  const loom_options *options = settings->runner.options;
  *self = (loom_measurer){.workers = {.runner = settings->runner, .target = settings->target},
                          .timing = timing_of(options, settings->weights_are_cold),
                          .timeout_ms = loom_options_real(options, "timeout") * 1e3,
                          .interrupted = settings->interrupted};
  loom_status status =
      loom_workers_prepare(&self->workers, "", (loom_cutoff){INFINITY, self->interrupted}, error);
  if (status == LOOM_UNSUPPORTED)
    loom_fail_at(error, status, "cannot benchmark code for %s", settings->target->info.identity);
  /* After an interrupt every batch is cut off, which is how the caller learns of it. */
  if (status == LOOM_OK || status == LOOM_INTERRUPTED)
    status =
        loom_builders_create(settings->target, settings->jobs,
                             fmax(self->timeout_ms, MIN_BUILD_TIMEOUT_MS), &self->builders, error);
  if (status == LOOM_OK)
    *measurer = self;
  else
    loom_measurer_destroy(self);
  return status;
}

void loom_measurer_destroy(loom_measurer *measurer) {
  if (measurer == NULL)
    return;
  loom_builders_destroy(measurer->builders);
  loom_workers_stop(&measurer->workers);
  while (measurer->kept != NULL) {
    kept_build *first = measurer->kept;
    measurer->kept = first->next;
    loom_text_clear(&first->trace);
    loom_text_clear(&first->build);
    free(first);
  }
  free(measurer);
}

/* An empty one for a new task; NULL when out of memory. */
static kept_build *kept_for(loom_measurer *measurer, const loom_task *task) {
  for (kept_build *kept = measurer->kept; kept != NULL; kept = kept->next)
    if (strcmp(kept->key, loom_task_key(task)) == 0)
      return kept;
  kept_build *added = calloc(1, sizeof *added);
  if (added != NULL) {
    strncpy(added->key, loom_task_key(task), sizeof added->key - 1);
    added->next = measurer->kept;
    measurer->kept = added;
  }
  return added;
}

static bool keeps(const kept_build *kept, const char *trace) {
  return kept->build.length > 0 && !kept->trace.failed &&
         strcmp(loom_text_string(&kept->trace), trace) == 0;
}

static void keep(kept_build *kept, const char *trace, loom_bytes build) {
  loom_text_clear(&kept->trace);
  loom_text_clear(&kept->build);
  loom_text_append(&kept->trace, trace, strlen(trace));
  loom_text_append(&kept->build, build.data, build.length);
}

/* jobs[0] is the incumbent's, which is built only when it is not kept. */
static loom_status build_batch(loom_measurer *measurer, const loom_batch *batch, kept_build *kept,
                               loom_build_job *jobs, loom_arena *scratch, loom_error *error) {
  jobs[0].trace = batch->incumbent != NULL ? loom_candidate_trace(batch->incumbent) : NULL;
  for (size_t i = 0; i < batch->count; i++)
    jobs[i + 1].trace = loom_candidate_trace(batch->candidates[i]);
  size_t skipped = jobs[0].trace == NULL || keeps(kept, jobs[0].trace) ? 1 : 0;
  loom_build_plan plan = {.compute_text = loom_task_text(loom_candidate_task(batch->candidates[0])),
                          .jobs = jobs + skipped,
                          .count = batch->count + 1 - skipped,
                          .cutoff = {batch->deadline, measurer->interrupted},
                          /* What is built must still be benchmarked. */
                          .last_start = (loom_clock_seconds() + batch->deadline) / 2,
                          .max_timeouts = measurer->succeeded ? INT_MAX : MAX_EARLY_LOSSES};
  LOOM_TRY(loom_builders_run(measurer->builders, &plan, scratch, error));
  if (jobs[0].build.data != NULL)
    keep(kept, jobs[0].trace, jobs[0].build);
  else if (jobs[0].trace != NULL && skipped == 1)
    jobs[0].build = loom_bytes_of(&kept->build);
  return LOOM_OK;
}

static loom_status report_build_failure(const char *failure, loom_arena *arena,
                                        const loom_result **result, loom_error *error) {
  loom_result failed = {.size = sizeof failed,
                        .outcome = LOOM_OUTCOME_BUILD_FAILED,
                        .message = loom_arena_format(arena, "%s", failure)};
  *result = failed.message != NULL ? loom_arena_copy(arena, &failed, sizeof failed) : NULL;
  return *result != NULL ? LOOM_OK : loom_fail(error, LOOM_NO_MEMORY, "out of memory");
}

/* The fastest of the batch is the likely next incumbent. */
static void note_successes(loom_measurer *measurer, const loom_contest *contest,
                           const loom_build_job *jobs, kept_build *kept) {
  double best_ms = contest->incumbent.data != NULL ? contest->incumbent_ms : INFINITY;
  for (size_t i = 0; i < contest->count; i++) {
    const loom_result *result = contest->entries[i].result;
    if (result == NULL || result->outcome != LOOM_OUTCOME_OK)
      continue;
    measurer->succeeded = true;
    if (result->time_ms < best_ms)
      keep(kept, jobs[i].trace, jobs[i].build);
    best_ms = fmin(best_ms, result->time_ms);
  }
}

static loom_status measure_batch(loom_measurer *measurer, const loom_batch *batch,
                                 loom_arena *scratch, loom_arena *arena,
                                 const loom_result **results, loom_error *error) {
  const loom_task *task = loom_candidate_task(batch->candidates[0]);
  kept_build *kept = kept_for(measurer, task);
  loom_build_job *jobs = LOOM_NEW(scratch, loom_build_job, batch->count + 1);
  loom_entry *entries = LOOM_NEW(scratch, loom_entry, batch->count);
  if (kept == NULL || jobs == NULL || entries == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  LOOM_TRY(build_batch(measurer, batch, kept, jobs, scratch, error));
  for (size_t i = 0; i < batch->count; i++)
    entries[i].build = jobs[i + 1].build;
  loom_contest contest = {.workers = &measurer->workers,
                          .compute_text = loom_task_text(task),
                          .timing = measurer->timing,
                          .timeout_ms = measurer->timeout_ms,
                          .cutoff = {batch->deadline, measurer->interrupted},
                          .max_losses = measurer->succeeded ? INT_MAX : MAX_EARLY_LOSSES,
                          .incumbent = jobs[0].build,
                          .incumbent_ms = batch->incumbent_ms,
                          .rival_ms = batch->rival_ms,
                          .entries = entries,
                          .count = batch->count};
  LOOM_TRY(loom_contest_run(&contest, arena, error));
  note_successes(measurer, &contest, jobs + 1, kept);
  for (size_t i = 0; i < batch->count; i++) {
    results[i] = entries[i].result;
    if (jobs[i + 1].failure != NULL)
      LOOM_TRY(report_build_failure(jobs[i + 1].failure, arena, &results[i], error));
  }
  return LOOM_OK;
}

loom_status loom_measure(loom_measurer *measurer, const loom_batch *batch, loom_arena *arena,
                         const loom_result **results, loom_error *error) {
  for (size_t i = 0; i < batch->count; i++)
    results[i] = NULL;
  if (batch->count == 0)
    return LOOM_OK;
  loom_arena scratch = {0};
  loom_status status = measure_batch(measurer, batch, &scratch, arena, results, error);
  loom_arena_clear(&scratch);
  return status;
}
