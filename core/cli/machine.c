/* Asks a runner's workers what they run on, and fits the target to that. */
#include "cli/machine.h"

#include <string.h>

#include "base/host.h"
#include "cli/interrupt.h"
#include "config/choice.h"
#include "measure/workers.h"

static bool benchmarks(const loom_invocation *call) {
  return call->command == LOOM_FOR_TUNE || loom_config_transforms(&call->config);
}

static bool must_ask_workers(const loom_invocation *call) {
  const loom_config *config = &call->config;
  loom_choice runner = config->tuning.runner;
  if (runner.plugin == NULL)
    return false;
  if (runner.plugin->runner.is_local)
    return loom_options_text(runner.options, "cpus") != NULL ||
           loom_options_bool(runner.options, "emulated");
  return benchmarks(call) || loom_options_text(config->target.options, "mcpu") == NULL;
}

static loom_status open_workers(loom_invocation *call, const loom_hardware *host,
                                loom_error *error) {
  loom_config *config = &call->config;
  loom_target *named = NULL;
  if (config->target_is_named)
    LOOM_TRY(loom_target_open(config->target, host, &named, error));
  loom_observer observer = loom_display_observer(&call->display);
  loom_workers_settings settings = {.runner = config->tuning.runner,
                                    .needs = named != NULL ? named->info.needs : NULL,
                                    .context = observer.context,
                                    .warn = observer.warn};
  loom_status status = loom_workers_open(&settings, &config->tuning.workers, error);
  loom_target_close(named);
  return status;
}

static void announce(const loom_machine *machine) {
  loom_text text = {0};
  loom_machine_print(machine, &text);
  loom_terminal_print(stderr, "loomtune: the worker is %s\n", loom_text_string(&text));
  loom_text_clear(&text);
}

static loom_status adopt_workers(loom_invocation *call, loom_hardware *host, loom_error *error) {
  loom_config *config = &call->config;
  loom_machine own, theirs;
  LOOM_TRY(loom_machine_describe(&own, error));
  LOOM_TRY(open_workers(call, host, error));
  double asked = loom_clock_seconds();
  loom_cutoff cutoff = {INFINITY, loom_interrupt_defer()};
  LOOM_TRY(loom_workers_describe(config->tuning.workers, cutoff, &theirs, error));
  call->started += loom_clock_seconds() - asked;
  announce(&theirs);
  *host = theirs.hardware;
  /* The target knows this machine's own CPU better than a worker can name it. */
  if (strcmp(own.hardware.name, host->name) == 0 &&
      strcmp(own.hardware.features, host->features) == 0)
    host->cpu[0] = '\0';
  if (config->target_is_named)
    return LOOM_OK;
  return loom_choose_target_for(theirs.architecture, &call->catalog, &call->arena, &config->target,
                                error);
}

static loom_status open_target(loom_invocation *call, loom_target **target, loom_error *error) {
  loom_config *config = &call->config;
  loom_hardware host = {.size = sizeof host};
  LOOM_TRY(loom_host_describe(&host, error));
  if (config->tuning.jobs == 0)
    config->tuning.jobs = host.threads;
  loom_status status = must_ask_workers(call) ? adopt_workers(call, &host, error) : LOOM_OK;
  if (!benchmarks(call)) {
    loom_invocation_close_target(call, NULL);
    /* Code for a named target can be made while the board is away. */
    if (status == LOOM_FAILED && config->target_is_named) {
      loom_terminal_print(stderr, "loomtune: warning: going on without the worker's hardware: %s\n",
                          error->text);
      status = LOOM_OK;
    }
  }
  LOOM_TRY(status);
  if (config->threads != 0)
    host.threads = config->threads;
  return loom_target_open(config->target, &host, target, error);
}

loom_status loom_invocation_open_target(loom_invocation *call, loom_target **target,
                                        loom_error *error) {
  loom_status status = open_target(call, target, error);
  if (status != LOOM_OK)
    loom_invocation_close_target(call, NULL);
  return status;
}

void loom_invocation_close_target(loom_invocation *call, loom_target *target) {
  loom_workers_close(call->config.tuning.workers);
  call->config.tuning.workers = NULL;
  loom_target_close(target);
}
