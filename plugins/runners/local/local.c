/* The runner "local": one worker on this machine, so that nothing runs beside a benchmark. */
#include "fleet.h"

static loom_status create(const loom_runner_context *context, void **self, loom_error *error) {
  const char *const *no_words = (const char *[]){NULL};
  fleet_plan plan = {
      .commands = &no_words, .command_count = 1, .route = FLEET_DIRECT, .local = true};
  return fleet_create(context, &plan, self, error);
}

const loom_plugin *loom_plugin_describe(void) {
  static const loom_runner_api api = {.size = sizeof api,
                                      .create = create,
                                      .destroy = fleet_destroy,
                                      .submit = fleet_submit,
                                      .poll = fleet_poll,
                                      .is_local = true};
  static const loom_plugin plugin = {.size = sizeof plugin,
                                     .abi_version = LOOM_ABI_VERSION,
                                     .kind = LOOM_PLUGIN_RUNNER,
                                     .name = "local",
                                     .description = "Benchmarks in one worker on this machine",
                                     .api = &api};
  return &plugin;
}
