/* Stores channels last in the layers that slide a window, and in what flows on from them. Any
 * layer can read any layout, so a choice here changes only the speed. */
#include "graph/passes.h"
#include "graph/pattern.h"

/* Such padding becomes a stage of the window's task. */
static bool pads_for_a_window(const loom_layer *layer) {
  const loom_edge *result = loom_only_result(layer);
  return result != NULL && loom_has_one_use(result) &&
         loom_is_patchwork(loom_last_stage(&layer->compute)) &&
         result->readers->layer->layout_rule == LOOM_LAYOUT_CHANNELS_LAST;
}

static loom_layout choose(const loom_layer *layer, int rank) {
  if (pads_for_a_window(layer))
    return loom_channels_last(rank);
  switch (layer->layout_rule) {
  case LOOM_LAYOUT_LOGICAL:
    break;
  case LOOM_LAYOUT_CHANNELS_LAST:
    return loom_channels_last(rank);
  case LOOM_LAYOUT_FOLLOWS:
    for (int t = 0; t < layer->compute.tensor_count; t++) {
      const loom_tensor *tensor = &layer->compute.tensors[t];
      if (loom_is_placeholder(tensor) && tensor->shape.rank == rank &&
          layer->edges[t]->layout.permuted)
        return layer->edges[t]->layout;
    }
    break;
  }
  return (loom_layout){0};
}

void loom_choose_layouts(loom_graph *graph) {
  for (const loom_layer *layer = graph->first; layer != NULL; layer = layer->next)
    for (int t = 0; t < layer->compute.tensor_count; t++)
      if (layer->compute.tensors[t].role == LOOM_ROLE_OUTPUT)
        layer->edges[t]->layout = choose(layer, layer->edges[t]->shape.rank);
}

/* A window's stages are as its result, but a blocked operand is padded in its own blocks. */
static loom_format window_format(const loom_layer *layer, int stage) {
  const loom_compute *compute = &layer->compute;
  const loom_edge *first = layer->edges[0], *result = layer->edges[compute->tensor_count - 1];
  bool precedes_window = true;
  for (int t = 0; t <= stage; t++)
    precedes_window &= compute->tensors[t].reduction.rank == 0;
  if (first != NULL && first->layout.block > 0 && precedes_window && loom_has_reduction(compute))
    return first->layout.block;
  return result == NULL || result->shape.rank <= 2 ? LOOM_NHWC
                                                   : loom_layout_format(&result->layout);
}

static loom_layout layout_of_stage(const loom_layer *layer, int stage) {
  const loom_shape *shape = &layer->compute.tensors[stage].shape;
  if (layer->layout_rule == LOOM_LAYOUT_CHANNELS_LAST || pads_for_a_window(layer))
    return loom_format_layout(window_format(layer, stage), shape);
  loom_layout followed = choose(layer, shape->rank);
  return loom_format_layout(loom_layout_format(&followed), shape);
}

void loom_apply_layouts(loom_graph *graph) {
  for (loom_layer *layer = graph->first; layer != NULL; layer = layer->next) {
    loom_layout layouts[LOOM_MAX_TENSORS];
    for (int t = 0; t < layer->compute.tensor_count; t++)
      layouts[t] = layer->edges[t] != NULL ? layer->edges[t]->layout : layout_of_stage(layer, t);
    loom_layout_apply(&graph->builder, &layer->compute, layouts);
  }
}
