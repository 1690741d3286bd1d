/* What the commands that run a module share. */
#ifndef LOOM_CLI_INSTANCE_H
#define LOOM_CLI_INSTANCE_H

#include "cli/command.h"
#include "module/module.h"

/* Opens the module that the first operand names, with the config's threads, pinning and spinning.
 */
loom_status loom_invocation_open_module(const loom_invocation *call, loom_module **module,
                                        loom_error *error);

#endif
