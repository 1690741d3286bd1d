/* Single operators, named by a spec such as "matmul:m=128,n=768,k=768". */
#ifndef LOOM_GRAPH_WORKLOAD_H
#define LOOM_GRAPH_WORKLOAD_H

#include "graph/bindings.h"
#include "graph/network.h"

/* `bindings` may be NULL. The caller destroys the network. */
loom_status loom_workload_load(const char *spec, const loom_bindings *bindings,
                               loom_network **network, loom_error *error);

#endif
