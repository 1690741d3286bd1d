/* Drives one candidate through the executor. */
#include "worker/entrant.h"

#include <math.h>

#include "base/numbers.h"
#include "worker/check.h"

/* No call takes less, and a time of 0 would make ratios meaningless. */
#define MIN_CALL_MS 1e-7
/* Winograd's transforms amplify rounding errors: to 1.25 times the tolerance at 512 channels. */
#define WINOGRAD_SLACK 8.0

loom_status loom_entrant_load(loom_entrant *entrant, loom_bytes build, loom_store *store,
                              loom_arena *arena, loom_error *error) {
  LOOM_TRY(loom_build_read(build, arena, &entrant->build, error));
  const loom_build *parts = &entrant->build;
  entrant->regions = LOOM_NEW(arena, const loom_region *, (size_t)parts->argument_count);
  void **arguments = LOOM_NEW(arena, void *, (size_t)parts->argument_count);
  if (entrant->regions == NULL || arguments == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  for (int i = 0; i < parts->argument_count; i++) {
    LOOM_TRY(loom_store_argument(store, &parts->arguments[i], &entrant->regions[i], error));
    arguments[i] = entrant->regions[i]->data;
  }
  loom_executable executable = {.size = sizeof executable,
                                .code = parts->code.data,
                                .code_bytes = parts->code.length,
                                .kernel_count = parts->kernel_count,
                                .part_counts = parts->part_counts,
                                .thread_scratch_bytes = parts->thread_scratch_bytes,
                                .argument_count = parts->argument_count,
                                .arguments = arguments};
  return entrant->executor.api->load(entrant->executor.self, &executable, &entrant->program, error);
}

void loom_entrant_unload(loom_entrant *entrant) {
  if (entrant->program != NULL)
    entrant->executor.api->unload(entrant->executor.self, entrant->program);
  entrant->program = NULL;
}

static loom_status call(const loom_entrant *entrant, int64_t calls, double *total_ms,
                        loom_error *error) {
  double elapsed_ms = 0;
  LOOM_TRY(entrant->executor.api->run(entrant->executor.self, entrant->program, calls, &elapsed_ms,
                                      error));
  *total_ms += fmax(elapsed_ms, MIN_CALL_MS * (double)calls);
  return LOOM_OK;
}

double loom_entrant_tolerance(const loom_entrant *entrant) {
  for (int i = 0; i < entrant->build.argument_count; i++)
    if (entrant->build.arguments[i].packing.filter.points > 0)
      return WINOGRAD_SLACK * entrant->exam->tolerance;
  return entrant->exam->tolerance;
}

loom_status loom_entrant_check(loom_entrant *entrant, loom_error *error) {
  const loom_build *build = &entrant->build;
  for (int i = 0; i < build->argument_count; i++)
    if (build->arguments[i].kind == LOOM_ARGUMENT_SCRATCH)
      loom_region_poison(entrant->regions[i]);
  loom_check_prepare(entrant->exam);
  LOOM_TRY(call(entrant, 1, &entrant->check_ms, error));
  for (int i = 0; i < build->argument_count; i++)
    if (build->arguments[i].kind == LOOM_ARGUMENT_SCRATCH &&
        loom_region_underrun(entrant->regions[i]))
      return loom_fail(error, LOOM_FAILED, "the code wrote before the start of its scratch memory");
  return loom_check_outputs_within(entrant->exam, loom_entrant_tolerance(entrant), error);
}

static void evict_arguments(const loom_entrant *entrant, loom_flush flush) {
  for (int i = 0; i < entrant->build.argument_count; i++) {
    const loom_build_argument *argument = &entrant->build.arguments[i];
    bool constant = argument->kind != LOOM_ARGUMENT_SCRATCH &&
                    entrant->exam->compute.tensors[argument->tensor].role == LOOM_ROLE_CONSTANT;
    if (constant || flush == LOOM_FLUSH_ALL)
      entrant->executor.api->evict(entrant->executor.self, entrant->regions[i]->data,
                                   entrant->regions[i]->size_bytes);
  }
}

static loom_status time_calls(const loom_entrant *entrant, loom_flush flush, double *total_ms,
                              loom_error *error) {
  *total_ms = 0;
  if (flush == LOOM_FLUSH_NOTHING)
    return call(entrant, entrant->calls, total_ms, error);
  for (int64_t i = 0; i < entrant->calls; i++) {
    evict_arguments(entrant, flush);
    LOOM_TRY(call(entrant, 1, total_ms, error));
  }
  return LOOM_OK;
}

loom_status loom_entrant_run(loom_entrant *entrant, const loom_timing *timing, double *call_ms,
                             loom_error *error) {
  entrant->calls = loom_most(entrant->calls, loom_most(timing->calls, 1));
  for (;;) {
    double total_ms = 0;
    LOOM_TRY(time_calls(entrant, timing->flush, &total_ms, error));
    *call_ms = total_ms / (double)entrant->calls;
    if (!(total_ms < timing->min_run_ms))
      return LOOM_OK;
    /* With some to spare, or the next run might fall short again. */
    entrant->calls = (int64_t)ceil(fmin(1.15 * timing->min_run_ms / *call_ms, 1e15));
  }
}

loom_status loom_entrant_warm(const loom_entrant *entrant, loom_error *error) {
  double ignored_ms = 0;
  return call(entrant, 1, &ignored_ms, error);
}
