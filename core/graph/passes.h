/* The steps from a graph to a network, in their order. Errors go to the graph's builder. */
#ifndef LOOM_GRAPH_PASSES_H
#define LOOM_GRAPH_PASSES_H

#include "graph/graph.h"

/* Appends a layer, or runs it now if it reads only constants, which makes its results constants.
 * A source calls this for each layer, since the shapes of later ones may depend on the values. */
void loom_fold_or_append(loom_graph *graph, const loom_layer *layer);
/* Moves a constant scale and shift of each channel into the conv before it. */
void loom_fold_batch_norms(loom_graph *graph);
void loom_choose_layouts(loom_graph *graph);
/* Gives each output an edge of its own, which a layer writes in logical order. */
void loom_separate_outputs(loom_graph *graph);
/* From here on, each layer's compute is in stored order. */
void loom_apply_layouts(loom_graph *graph);
void loom_fuse_layers(loom_graph *graph);
/* Fills a zeroed network with values, distinct tasks and calls. */
void loom_extract_tasks(loom_graph *graph, loom_network *network);
/* Gives each internal value its place in the workspace. */
void loom_plan_memory(loom_graph *graph, loom_network *network);

#endif
