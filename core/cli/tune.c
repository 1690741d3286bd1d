/* loomtune tune */
#include <inttypes.h>

#include "cli/command.h"
#include "cli/interrupt.h"

static bool was_timed(const loom_tune_summary *summary) {
  return summary->latency_ms > 0 && summary->untuned_latency_ms > 0;
}

static void add_figure(cJSON *object, const char *name, bool known, double value) {
  if (known)
    cJSON_AddNumberToObject(object, name, value);
  else
    cJSON_AddNullToObject(object, name);
}

static cJSON *summary_json(const loom_job *job, const loom_tune_summary *summary, bool finished) {
  cJSON *json = cJSON_CreateObject();
  cJSON_AddNumberToObject(json, "trials", (double)summary->trials);
  cJSON_AddNumberToObject(json, "failed", (double)summary->failed);
  cJSON_AddNumberToObject(json, "resumed", (double)summary->resumed);
  cJSON_AddNumberToObject(json, "seconds", summary->seconds);
  add_figure(json, "latency_ms", summary->latency_ms > 0, summary->latency_ms);
  add_figure(json, "untuned_latency_ms", was_timed(summary), summary->untuned_latency_ms);
  add_figure(json, "speedup", was_timed(summary),
             was_timed(summary) ? summary->untuned_latency_ms / summary->latency_ms : 0);
  loom_json_add_text(json, "stopped_by", summary->stopped_by);
  cJSON_AddNumberToObject(json, "threads", job->target->hardware.threads);
  loom_json_add_text(json, "hardware", job->target->hardware.name);
  cJSON_AddBoolToObject(json, "emulated", job->target->host.emulated);
  loom_json_add_text(json, "log", job->log_path);
  loom_json_add_text(json, "output", finished ? job->output_path : NULL);
  return json;
}

static void print_summary(const loom_job *job, const loom_tune_summary *summary) {
  loom_terminal_print(stdout,
                      "trials    %" PRId64 " in %.1f s, %" PRId64 " failed (stopped by: %s)\n",
                      summary->trials, summary->seconds, summary->failed, summary->stopped_by);
  loom_terminal_print(stdout, "latency   %.4g ms%s\n", summary->latency_ms,
                      job->target->host.emulated ? " (emulated: no measure of real speed)" : "");
  if (was_timed(summary))
    loom_terminal_print(stdout, "speed-up  %.2fx over untuned (%.4g ms)\n",
                        summary->untuned_latency_ms / summary->latency_ms,
                        summary->untuned_latency_ms);
  loom_terminal_print(stdout, "log       %s", job->log_path);
  if (summary->resumed > 0)
    loom_terminal_print(stdout, " (resumed from %" PRId64 " records)", summary->resumed);
  loom_terminal_print(stdout, "\nmodule    %s\n",
                      job->output_path != NULL ? job->output_path : "none: add --output DIR");
}

static loom_status fail_interrupted(const loom_invocation *call, int64_t trials,
                                    loom_error *error) {
  loom_text command = {0};
  for (int i = 0; i < call->word_count; i++) {
    loom_text_format(&command, " ");
    loom_shell_quote(call->words[i], &command);
  }
  loom_fail(error, LOOM_INTERRUPTED,
            "interrupted after %" PRId64 " trials, which are kept in %s. To resume:\n %s", trials,
            call->config.log, loom_text_string(&command));
  loom_text_clear(&command);
  return LOOM_INTERRUPTED;
}

static loom_status tune_job(loom_invocation *call, const loom_job *job, loom_error *error) {
  loom_tuning tuning = call->config.tuning;
  tuning.started = call->started;
  tuning.interrupted = loom_interrupt_defer();
  loom_tune_summary summary = {0};
  loom_status status = loom_tune(job, &tuning, &summary, error);
  loom_display_finish(&call->display);
  if (call->config.json)
    call->answer = summary_json(job, &summary, status == LOOM_OK);
  else if (status == LOOM_OK)
    print_summary(job, &summary);
  /* The signal may also have ended a child process, which looks like a failure. */
  if (status == LOOM_INTERRUPTED || *tuning.interrupted)
    return fail_interrupted(call, summary.trials, error);
  return status;
}

static loom_status run(loom_invocation *call, loom_error *error) {
  return loom_invocation_with_job(call, tune_job, error);
}

const loom_command loom_tune_command = {
    .name = "tune",
    .summary = "search for fast schedules, and write a module",
    .usage = "loomtune tune [CONFIG.yaml] [--model FILE.onnx | --network NAME | --workload SPEC] "
             "[FLAGS]",
    .details = "Tunes the source until the budget is spent. Every trial goes to the log, and the\n"
               "same command resumes from it. SPEC is, for example:\n"
               "  matmul:m=128,n=768,k=768\n"
               "  conv2d:n=1,h=56,w=56,ci=64,co=64,kernel=3,stride=1,pad=1,groups=1",
    .bit = LOOM_FOR_TUNE,
    .run = run,
};
