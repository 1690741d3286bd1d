/* Single operators, named by a spec such as "matmul:m=128,n=768,k=768". */
#ifndef LOOM_GRAPH_WORKLOAD_H
#define LOOM_GRAPH_WORKLOAD_H

#include "graph/bindings.h"
#include "graph/graph.h"

/* `bindings` may be NULL. The caller destroys the network. */
loom_status loom_workload_load(const char *spec, const loom_bindings *bindings,
                               loom_network **network, loom_error *error);
/* Appends an edge to the graph's inputs, or makes it a constant from the file that is bound to it.
 */
loom_status loom_workload_bind(loom_graph *graph, loom_edge *edge, const loom_bindings *bindings);

#endif
