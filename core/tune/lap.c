/* Reads the clock between layers, so that each meets the caches as the network leaves them. */
#include "tune/lap.h"

#include <string.h>

#include "base/clock.h"

/* Longer than another module's threads spin for. */
#define LEAST_SECONDS 0.002

static void time_runs(loom_module *module, int layer_count, int task_count, double *task_ms) {
  memset(task_ms, 0, (size_t)task_count * sizeof *task_ms);
  double before = loom_clock_seconds(), end = before + LEAST_SECONDS;
  int runs = 0;
  for (; runs == 0 || before < end; runs++) {
    for (int i = 0; i < layer_count; i++) {
      loom_module_run_layer(module, i);
      double after = loom_clock_seconds();
      task_ms[loom_module_layer(module, i).task] += (after - before) * 1e3;
      before = after;
    }
  }
  for (int i = 0; i < task_count; i++)
    task_ms[i] /= runs;
}

void loom_lap_time(loom_module *module, int layer_count, int task_count, double *task_ms) {
  time_runs(module, layer_count, task_count, task_ms); /* wakes the threads, and fills the caches */
  time_runs(module, layer_count, task_count, task_ms);
}
