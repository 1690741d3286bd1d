/* Builds a graph's layers from a model's steps. */
#ifndef LOOM_ONNX_BUILD_H
#define LOOM_ONNX_BUILD_H

#include "onnx/steps.h"
#include "onnx/support.h"

typedef struct loom_onnx_site {
  loom_graph *graph;
  const loom_onnx_home *home;
  const char *producer;
  loom_onnx_refusals refusals;
} loom_onnx_site;

/* Builds the needed steps. One that fails is noted, and so is each unsupported operator among
 * those that depend on it, which cannot be built. */
void loom_onnx_build_block(loom_onnx_site *site, const loom_onnx_block *block);
/* NULL on failure, and for a value that depends on a step that failed. */
loom_edge *loom_onnx_edge_of(loom_onnx_site *site, loom_onnx_value *value);
/* Moves an error of the graph's builder, if there is one, to the refusals. `node` may be NULL. */
void loom_onnx_recover(loom_onnx_site *site, const Onnx__NodeProto *node);

#endif
