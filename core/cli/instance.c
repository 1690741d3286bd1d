/* Opens a module as the command line asks. */
#include "cli/instance.h"

#include <math.h>

loom_status loom_invocation_open_module(const loom_invocation *call, loom_module **module,
                                        loom_error *error) {
  const loom_config *config = &call->config;
  loomrt_options options = {.size = sizeof options, .threads = config->threads, .pin = config->pin};
  if (config->spin_seconds >= 0)
    options.spin_us = config->spin_seconds > 0 ? (int64_t)ceil(config->spin_seconds * 1e6) : -1;
  return loom_module_open_with(call->operands.words[0], &options, module, error);
}
