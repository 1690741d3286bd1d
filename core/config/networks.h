/* The section `networks`, which gives a built-in network settings of its own. */
#ifndef LOOM_CONFIG_NETWORKS_H
#define LOOM_CONFIG_NETWORKS_H

#include "config/config.h"

/* loom_config_resolve for entries that have no such section. `all` stays one config. */
loom_status loom_config_resolve_plain(unsigned command, loom_entries *entries,
                                      loom_catalog *catalog, loom_config *config,
                                      loom_error *error);

#endif
