/* Opens the target for the machine that benchmarks, which may be a runner's. */
#ifndef LOOM_CLI_MACHINE_H
#define LOOM_CLI_MACHINE_H

#include "cli/command.h"

/* Where workers had to be asked, they stay open in the config's tuning, and the time that they
 * took to start is added to `call->started`. */
loom_status loom_invocation_open_target(loom_invocation *call, loom_target **target,
                                        loom_error *error);
/* Closes the workers too. */
void loom_invocation_close_target(loom_invocation *call, loom_target *target);

#endif
