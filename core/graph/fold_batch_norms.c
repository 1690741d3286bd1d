/* Rewrites (conv(x, W) + b) * scale + shift as conv(x, W * scale) + (b * scale + shift). */
#include "graph/passes.h"
#include "graph/pattern.h"
#include "graph/window.h"

static bool can_fold(const loom_layer *norm) {
  if (norm->kind != LOOM_LAYER_CHANNEL_SCALE || !norm->factor->data || !norm->addend->data)
    return false;
  const loom_layer *conv = norm->input->writer;
  return conv != NULL && conv->kind == LOOM_LAYER_CONV && loom_has_one_use(norm->input) &&
         conv->factor != conv->input && conv->factor->data != NULL &&
         (conv->addend == NULL || conv->addend->data != NULL);
}

/* Scales a constant along its first axis: in place if nothing else uses it, as weights are large.
 * `shift` may be NULL. */
static loom_edge *rescale(loom_graph *graph, loom_layer *conv, loom_edge *edge, const float *scale,
                          const float *shift) {
  loom_edge *scaled = loom_has_one_use(edge)
                          ? edge
                          : loom_graph_constant(graph, edge->name, edge->dtype, &edge->shape);
  if (scaled == NULL)
    return edge;
  const float *from = edge->data;
  float *to = scaled->data;
  int64_t channels = edge->shape.extents[0], run = loom_shape_count(&edge->shape) / channels;
  for (int64_t channel = 0; channel < channels; channel++)
    for (int64_t i = channel * run; i < (channel + 1) * run; i++)
      to[i] = from[i] * scale[channel] + (shift == NULL ? 0 : shift[channel]);
  conv->edges[loom_layer_operand(conv, edge)] = scaled;
  return scaled;
}

static void fold(loom_graph *graph, loom_layer *conv, loom_layer *norm) {
  const float *scale = norm->factor->data, *shift = norm->addend->data;
  int result = conv->compute.tensor_count - 1;
  if (conv->addend == NULL) {
    conv->compute.tensors[result].role = LOOM_ROLE_INTERNAL;
    conv->edges[result] = NULL;
    loom_edge *zeros =
        loom_graph_constant(graph, norm->addend->name, LOOM_FLOAT32, &norm->addend->shape);
    result = loom_conv_bias(conv, result, zeros);
    if (loom_layer_failed(conv))
      return;
    loom_compute_mark_output(&graph->builder, &conv->compute, result);
  }
  conv->factor = rescale(graph, conv, conv->factor, scale, NULL);
  conv->addend = rescale(graph, conv, conv->addend, scale, shift);
  conv->edges[result] = norm->edges[norm->compute.tensor_count - 1];
  conv->edges[result]->writer = conv;
  norm->removed = true;
}

void loom_fold_batch_norms(loom_graph *graph) {
  for (loom_layer *layer = graph->first; layer && !loom_layer_failed(layer); layer = layer->next)
    if (can_fold(layer))
      fold(graph, layer->input->writer, layer);
}
