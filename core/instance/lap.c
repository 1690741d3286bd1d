/* Reads the clock between layers, so that each meets the caches as the network leaves them. */
#include "instance/lap.h"

#include <string.h>

#include "base/clock.h"

/* Longer than another module's threads spin for. */
#define LEAST_SECONDS 0.002

static void time_runs(loom_instance *instance, int task_count, double *task_ms) {
  memset(task_ms, 0, (size_t)task_count * sizeof *task_ms);
  double before = loom_clock_seconds(), end = before + LEAST_SECONDS;
  int runs = 0;
  for (; runs == 0 || before < end; runs++) {
    for (int i = 0; i < instance->info.layer_count; i++) {
      instance->inspector->run_layer(instance->state, i);
      double after = loom_clock_seconds();
      int task = instance->inspector->layer(instance->state, i).task;
      if (task < task_count)
        task_ms[task] += (after - before) * 1e3;
      before = after;
    }
  }
  for (int i = 0; i < task_count; i++)
    task_ms[i] /= runs;
}

loom_status loom_instance_lap(loom_instance *instance, const loom_buffers *buffers, int task_count,
                              double *task_ms, loom_error *error) {
  LOOM_TRY(loom_instance_bind(instance, buffers->inputs, buffers->outputs, error));
  time_runs(instance, task_count, task_ms); /* wakes the threads, and fills the caches */
  time_runs(instance, task_count, task_ms);
  return LOOM_OK;
}
