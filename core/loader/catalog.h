/* Finds the plugins that a run may choose from. */
#ifndef LOOM_LOADER_CATALOG_H
#define LOOM_LOADER_CATALOG_H

#include "loader/plugin.h"

#define LOOM_MAX_PLUGINS 256

/* Set `arena` and `warn`, and zero the rest. A file that cannot be loaded, or whose kind and name
 * an earlier one has, is passed to `warn` with its path and the cause, and skipped. */
typedef struct loom_catalog {
  loom_arena *arena;
  void (*warn)(void *context, const char *message); /* or NULL */
  void *context;
  int count;
  const loom_loaded_plugin *plugins[LOOM_MAX_PLUGINS];
} loom_catalog;

/* Adds a file, or a folder's *.so files in order of their names. A path that cannot be read is
 * LOOM_BAD_INPUT. */
loom_status loom_catalog_add(loom_catalog *catalog, const char *path, loom_error *error);
/* Adds the entries of LOOMTUNE_PLUGIN_PATH, then the installed plugins. */
void loom_catalog_add_standard(loom_catalog *catalog);

/* NULL when there is none. */
const loom_loaded_plugin *loom_catalog_find(const loom_catalog *catalog, loom_plugin_kind kind,
                                            const char *name);
/* Fails with the nearest name of that kind; of any kind, for kind 0. */
loom_status loom_catalog_fail_unknown(const loom_catalog *catalog, loom_plugin_kind kind,
                                      const char *name, loom_error *error);

#endif
