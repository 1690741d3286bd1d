/* Writes a network as a module: model.so, model.a, model.h, model.weights and manifest.json. */
#ifndef LOOM_MODULE_WRITE_H
#define LOOM_MODULE_WRITE_H

#include "graph/network.h"
#include "loader/target.h"

/* `traces` has one for each of the network's tasks. `prefix` starts every symbol. The folder is
 * made if need be; other files in it stay, and a failure leaves an older module whole. */
loom_status loom_module_write(const loom_network *network, const char *const *traces,
                              const loom_target *target, const char *prefix, const char *folder,
                              loom_error *error);

/* Whether writing a module to `folder` would replace the file at `path`. */
bool loom_module_would_replace(const char *folder, const char *path);

#endif
