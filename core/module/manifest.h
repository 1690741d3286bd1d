/* manifest.json, which describes a module without running any of its code. */
#ifndef LOOM_MODULE_MANIFEST_H
#define LOOM_MODULE_MANIFEST_H

#include "graph/network.h"
#include "loom/target.h"

loom_status loom_manifest_write(const loom_network *network, const loom_target_info *target,
                                const char *prefix, const char *path, loom_error *error);

/* What it takes to open a module; the library itself tells the rest. */
typedef struct loom_manifest {
  const char *prefix, *target, *needs;
  const char *source; /* a JSON object, which may be empty */
  int threads;
} loom_manifest;

loom_status loom_manifest_read(const char *path, loom_arena *arena, loom_manifest *manifest,
                               loom_error *error);

#endif
