/* loomtune bench */
#include <inttypes.h>

#include "cli/command.h"
#include "module/module.h"

enum { BENCH_SECONDS = 2 };

static void report(loom_invocation *call, const loom_latency *latency, int threads) {
  if (!call->config.json) {
    loom_terminal_print(stdout, "median %.4g ms, min %.4g ms (%" PRId64 " runs, %d thread%s)\n",
                        latency->median_ms, latency->min_ms, latency->runs, threads,
                        threads == 1 ? "" : "s");
    return;
  }
  call->answer = cJSON_CreateObject();
  cJSON_AddNumberToObject(call->answer, "median_ms", latency->median_ms);
  cJSON_AddNumberToObject(call->answer, "min_ms", latency->min_ms);
  cJSON_AddNumberToObject(call->answer, "runs", (double)latency->runs);
  cJSON_AddNumberToObject(call->answer, "threads", threads);
}

static loom_status run(loom_invocation *call, loom_error *error) {
  loom_module *module = NULL;
  LOOM_TRY(loom_module_open(call->operands.words[0], call->config.threads, &module, error));
  loom_latency latency;
  loom_status status = loom_module_time(module, BENCH_SECONDS, &latency, error);
  if (status == LOOM_OK)
    report(call, &latency, loom_module_describe(module)->threads);
  loom_module_close(module);
  return status;
}

const loom_command loom_bench_command = {
    .name = "bench",
    .summary = "time a module",
    .usage = "loomtune bench MODULE_DIR [FLAGS]",
    .details =
        "Runs a module on seeded inputs for about 2 s, after a warm-up. The threads default\n"
        "to the module's own count.",
    .bit = LOOM_FOR_BENCH,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
