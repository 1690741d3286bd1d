/* Gathers a user's own operator from the entries of a `workload` map. */
#ifndef LOOM_CONFIG_OPERATOR_H
#define LOOM_CONFIG_OPERATOR_H

#include "config/entries.h"

#define LOOM_OPERATOR_TEXT_PATH "workload.compute"

/* Whether the entry is that map, or lies in it. */
bool loom_operator_holds(const loom_entry *entry);
/* Checks all but the notation itself. Gives NULL where there is no such map. */
loom_status loom_operator_gather(const loom_entries *entries, const loom_notation **notation,
                                 loom_error *error);

#endif
