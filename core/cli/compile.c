/* loomtune compile */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/source.h"

/* Tuning writes a log unasked, while compiling reads none unasked: easy to overlook. */
static void mention_unused_log(loom_invocation *call) {
  const char *log = loom_config_named_log(&call->config, NULL, &call->arena);
  if (log != NULL && access(log, R_OK) == 0)
    loom_terminal_print(stderr, "loomtune: note: %s is not used; name it with --log\n", log);
}

static loom_status compile_job(loom_invocation *call, const loom_job *job, loom_error *error) {
  if (job->output_path == NULL) { /* only the dump was wanted */
    call->answer = call->config.json ? cJSON_CreateObject() : NULL;
    return LOOM_OK;
  }
  if (job->log_path == NULL && call->config.network == NULL)
    mention_unused_log(call);
  const volatile sig_atomic_t *interrupted = loom_interrupt_defer();
  int tuned = 0;
  loom_status status = loom_compile(job, &tuned, error);
  if (*interrupted)
    return loom_fail(error, LOOM_INTERRUPTED, "interrupted");
  LOOM_TRY(status);
  if (!call->config.json) {
    loom_terminal_print(stdout, "wrote %s: %d of %d tasks have a schedule from the log\n",
                        job->output_path, tuned, job->network->task_count);
    return LOOM_OK;
  }
  call->answer = cJSON_CreateObject();
  cJSON_AddNumberToObject(call->answer, "tasks", job->network->task_count);
  cJSON_AddNumberToObject(call->answer, "tuned_tasks", tuned);
  loom_json_add_text(call->answer, "log", job->log_path);
  loom_json_add_text(call->answer, "output", job->output_path);
  return LOOM_OK;
}

static loom_status export_only(loom_invocation *call, loom_error *error) {
  LOOM_TRY(loom_source_export(&call->config, error));
  if (call->config.json)
    call->answer = cJSON_CreateObject();
  else
    loom_terminal_print(stdout, "wrote %s\n", call->config.export);
  return LOOM_OK;
}

static loom_status run(loom_invocation *call, loom_error *error) {
  loom_config *config = &call->config;
  bool needs_job = config->output != NULL || config->layouts.dump != NULL;
  if (!needs_job && config->export != NULL)
    return export_only(call, error);
  if (!needs_job)
    return loom_fail(error, LOOM_BAD_INPUT, "compile needs --output DIR");
  if (config->log_is_optional && access(config->log, F_OK) != 0 && errno == ENOENT) {
    loom_terminal_print(stderr, "loomtune: note: there is no log %s; using default schedules\n",
                        config->log);
    config->log = NULL;
  }
  if (config->log != NULL && access(config->log, R_OK) != 0) /* before any benchmark */
    return loom_fail(error, LOOM_BAD_INPUT, "cannot read %s: %s", config->log, strerror(errno));
  return loom_invocation_with_job(call, compile_job, error);
}

const loom_command loom_compile_command = {
    .name = "compile",
    .summary = "write a module from a log, or with default schedules",
    .usage =
        "loomtune compile [CONFIG.yaml] [--model FILE.onnx | --network NAME | --workload SPEC]\n"
        "                        [--log FILE | --logdir DIR] --output DIR",
    .details = "Writes a module. Each task gets its best schedule in the log, or else its default\n"
               "one. Only --layout-transform benchmarks anything. With --export or\n"
               "--layout-transform-dump, --output may be left out.",
    .bit = LOOM_FOR_COMPILE,
    .run = run,
};
