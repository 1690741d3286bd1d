/* Gives every argument of every kernel a place, and records the result as a plan. */
#ifndef LOOM_MODULE_BIND_H
#define LOOM_MODULE_BIND_H

#include "graph/network.h"
#include "loom/target.h"

/* `programs` has one for each task. Writes the weights file, and fills the empty `plan`. */
loom_status loom_network_bind(const loom_network *network, const loom_program *const *programs,
                              const loom_target_info *target, const char *weights_path,
                              loom_text *plan, loom_error *error);

#endif
