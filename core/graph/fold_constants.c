/* Runs the layers that read only constants, with the reference evaluator. */
#include "expr/reference.h"
#include "graph/passes.h"

/* The evaluator takes seconds for this many points. A larger layer is left to run in the module. */
#define MAX_FOLDED_POINTS 5e7

static bool can_fold(const loom_compute *compute) {
  double points = 0;
  for (int t = 0; t < compute->tensor_count; t++) {
    const loom_tensor *tensor = &compute->tensors[t];
    if (tensor->role == LOOM_ROLE_INPUT)
      return false;
    if (tensor->role != LOOM_ROLE_CONSTANT)
      points += loom_point_count(tensor);
  }
  return points <= MAX_FOLDED_POINTS;
}

static loom_status fold(loom_builder *builder, const loom_layer *layer) {
  LOOM_TRY(loom_compute_verify(&layer->compute, builder->error));
  void *data[LOOM_MAX_TENSORS] = {0};
  for (int t = 0; t < layer->compute.tensor_count; t++) {
    loom_edge *edge = layer->edges[t];
    if (layer->compute.tensors[t].role == LOOM_ROLE_OUTPUT)
      edge->data = loom_builder_alloc(builder, (size_t)loom_shape_count(&edge->shape),
                                      loom_dtype_size(edge->dtype));
    data[t] = edge == NULL ? NULL : edge->data;
  }
  LOOM_TRY(builder->status);
  return loom_reference_run(&layer->compute, data, builder->error);
}

void loom_fold_or_append(loom_graph *graph, const loom_layer *layer) {
  if (graph->builder.status == LOOM_OK && can_fold(&layer->compute))
    graph->builder.status = fold(&graph->builder, layer);
  else
    loom_graph_append(graph, layer);
}
