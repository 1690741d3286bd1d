/* Writes the tuned module and the default one, times both, and ships the faster. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "module/module.h"
#include "module/write.h"
#include "tune/run.h"

/* Timing takes this share of the run, within these limits. */
#define TIMING_SHARE 0.08
#define LEAST_TIMING_SECONDS 0.1
#define MOST_TIMING_SECONDS 5.0
/* A short run takes this long for a steady figure, if its budget allows. */
#define STEADY_TIMING_SECONDS 0.6

/* Tuned code is larger than default code, and opening a module reads its weights. */
#define WRITE_MARGIN 1.3
/* Stands in for a task that has no time yet: 20 GFLOP/s. */
#define GUESSED_FLOPS_PER_MS 2e7

enum { LEAST_RUNS_PER_TURN = 4, STEADY_TURNS = 3, MOST_TURNS = 7 };

typedef struct contestant {
  loom_module *module;
  double turn_ms[MOST_TURNS];
  double median_ms;
} contestant;

static loom_status make_folder_in(const char *parent, loom_arena *arena, char **folder,
                                  loom_error *error) {
  char *path = loom_arena_format(arena, "%s/loomtune-XXXXXX", parent);
  if (!path)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  if (!mkdtemp(path))
    return loom_fail(error, LOOM_FAILED, "%s: cannot write in the folder: %s", parent,
                     strerror(errno));
  *folder = path;
  return LOOM_OK;
}

static loom_status make_temporary_folder(loom_run *run, char **folder, loom_error *error) {
  const char *parent = getenv("TMPDIR");
  loom_status status =
      make_folder_in(parent && *parent ? parent : "/tmp", &run->arena, folder, error);
  return status == LOOM_OK ? LOOM_OK : loom_fail_at(error, status, "TMPDIR");
}

loom_status loom_run_check_output(const loom_run *run, loom_error *error) {
  const char *output = run->job->output_path;
  if (!output)
    return LOOM_OK;
  loom_arena arena = {0};
  char *probe = NULL;
  bool writable = loom_folder_make(output, error) == LOOM_OK &&
                  make_folder_in(output, &arena, &probe, error) == LOOM_OK;
  if (probe)
    rmdir(probe);
  loom_arena_clear(&arena);
  return writable ? LOOM_OK : LOOM_BAD_INPUT;
}

static loom_status write_module(loom_run *run, bool tuned, const char *folder, loom_error *error) {
  const loom_job *job = run->job;
  const char **traces = LOOM_NEW(&run->arena, const char *, (size_t)run->task_count);
  if (!traces)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  for (int i = 0; i < run->task_count; i++) {
    const loom_run_task *task = &run->tasks[i];
    traces[i] = loom_candidate_trace(tuned && task->best ? task->best : task->fallback);
  }
  return loom_module_write(job->network, traces, job->target, job->prefix, folder, error);
}

loom_status loom_run_write_default(loom_run *run, loom_error *error) {
  LOOM_TRY(make_temporary_folder(run, &run->default_folder, error));
  double started = loom_clock_seconds();
  LOOM_TRY(write_module(run, false, run->default_folder, error));
  run->write_seconds = loom_clock_seconds() - started;
  return LOOM_OK;
}

/* The least that one turn of each module takes. */
static double turn_seconds(const loom_run *run) {
  double total_ms = 0;
  for (int i = 0; i < run->task_count; i++) {
    const loom_run_task *task = &run->tasks[i];
    double best_ms = task->best ? task->best_ms : run->accounts[i].flops / GUESSED_FLOPS_PER_MS;
    total_ms += run->accounts[i].weight * (best_ms + fmax(best_ms, task->fallback_ms));
  }
  return LEAST_RUNS_PER_TURN * total_ms / 1000;
}

static double timing_share(double run_seconds) {
  return fmax(fmin(TIMING_SHARE * run_seconds, MOST_TIMING_SECONDS), LEAST_TIMING_SECONDS);
}

static double planned_timing_seconds(const loom_run *run, double run_seconds) {
  double steady = fmax(STEADY_TIMING_SECONDS, STEADY_TURNS * turn_seconds(run));
  double wanted = fmax(timing_share(run_seconds), steady);
  if (run->tuning->seconds > 0)
    wanted = fmin(wanted, timing_share(run->tuning->seconds));
  return fmax(wanted, turn_seconds(run));
}

double loom_run_shipping_seconds(const loom_run *run, double run_seconds) {
  return WRITE_MARGIN * run->write_seconds + planned_timing_seconds(run, run_seconds);
}

/* Where time ended the search, timing takes up what the estimates got wrong, either way. */
static double timing_seconds(const loom_run *run) {
  double now = loom_clock_seconds();
  double left = fmax(loom_run_end(run) - now, LEAST_TIMING_SECONDS);
  return fmin(left, strcmp(run->stopped_by, "time") == 0
                        ? 2 * planned_timing_seconds(run, run->tuning->seconds)
                        : planned_timing_seconds(run, now - run->tuning->started));
}

/* The modules take turns, so that a drift in the machine's speed touches them alike. */
static loom_status race(const loom_run *run, contestant *contestants, int count,
                        loom_error *error) {
  double seconds = timing_seconds(run), end = loom_clock_seconds() + seconds;
  int turns = (int)fmax(1, fmin(seconds / turn_seconds(run), MOST_TURNS)), taken = 0;
  for (double last_seconds = 0; taken < turns; taken++) {
    double started = loom_clock_seconds();
    if (taken > 0 && started + last_seconds / 2 > end)
      break;
    for (int i = 0; i < count; i++) {
      if (loom_run_is_interrupted(run))
        return LOOM_INTERRUPTED;
      loom_latency latency;
      LOOM_TRY(loom_module_time(contestants[i].module, (end - started) / (turns - taken) / count,
                                &latency, error));
      contestants[i].turn_ms[taken] = latency.median_ms;
    }
    last_seconds = loom_clock_seconds() - started;
  }
  for (int i = 0; i < count; i++)
    contestants[i].median_ms = loom_median(contestants[i].turn_ms, (size_t)taken);
  return LOOM_OK;
}

static loom_status time_modules(const loom_run *run, const char *const *folders, int count,
                                contestant *contestants, loom_error *error) {
  loom_status status = LOOM_OK;
  for (int i = 0; status == LOOM_OK && i < count; i++)
    status = loom_module_open(folders[i], run->job->target->hardware.threads,
                              &contestants[i].module, error);
  if (status == LOOM_OK)
    status = race(run, contestants, count, error);
  for (int i = 0; i < count; i++)
    loom_module_close(contestants[i].module);
  return status;
}

loom_status loom_run_ship(loom_run *run, loom_tune_summary *summary, loom_error *error) {
  bool differs = false, default_failed = false;
  for (int i = 0; i < run->task_count; i++) {
    const loom_run_task *task = &run->tasks[i];
    differs = differs || (task->best &&
                          loom_candidate_hash(task->best) != loom_candidate_hash(task->fallback));
    default_failed = default_failed || (task->fallback_failed && task->fallback_ms == 0);
  }
  const char *output = run->job->output_path;
  if (!output && differs)
    LOOM_TRY(make_temporary_folder(run, &run->draft_folder, error));
  const char *folder = output ? output : run->draft_folder;
  if (folder)
    LOOM_TRY(write_module(run, true, folder, error));

  /* A default schedule that failed its trial is never run in this process. */
  int count = differs && !default_failed ? 2 : 1;
  const char *folders[] = {folder ? folder : run->default_folder, run->default_folder};
  contestant contestants[2] = {0};
  LOOM_TRY(time_modules(run, folders, count, contestants, error));
  summary->latency_ms = contestants[0].median_ms;
  summary->untuned_latency_ms = differs ? contestants[1].median_ms : summary->latency_ms;
  if (count == 1 || summary->untuned_latency_ms >= summary->latency_ms)
    return LOOM_OK;

  loom_job_warn(run->job,
                "the default schedules are kept: the module took %.4g ms with them, and %.4g ms "
                "with the tuned ones",
                summary->untuned_latency_ms, summary->latency_ms);
  summary->latency_ms = summary->untuned_latency_ms;
  return output ? write_module(run, false, output, error) : LOOM_OK;
}
