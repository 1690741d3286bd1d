/* Finds operators by fusing a copy of the graph: an edge that vanishes joins its two ends. */
#include "graph/operators.h"

#include "graph/passes.h"
#include "graph/pattern.h"

static bool is_result(const loom_layer *layer, int tensor) {
  return layer->compute.tensors[tensor].role == LOOM_ROLE_OUTPUT;
}

static const loom_edge *operand_of(const loom_layer *layer, int tensor) {
  return layer->compute.tensors[tensor].role == LOOM_ROLE_INPUT ? layer->edges[tensor] : NULL;
}

static int first_of_group(int *groups, int layer) {
  while (groups[layer] != layer)
    layer = groups[layer] = groups[groups[layer]];
  return layer;
}

static void join(int *groups, int layer, int other) {
  int a = first_of_group(groups, layer), b = first_of_group(groups, other);
  groups[a > b ? a : b] = a > b ? b : a;
}

/* Afterwards the edges that are still stored on their own have a `value`, or a `home`. */
static void fuse_copy(loom_tracing *tracing) {
  loom_graph *graph = &tracing->graph;
  for (int i = 0; i < tracing->outline->layer_count; i++)
    loom_tracing_layer(tracing, &tracing->outline->layers[i]);
  loom_tracing_ports(tracing);
  if (graph->builder.status == LOOM_OK)
    loom_separate_outputs(graph);
  loom_form_tasks(graph);
  for (const loom_layer *layer = graph->first; layer != NULL; layer = layer->next)
    for (int t = 0; t < layer->compute.tensor_count; t++)
      if (layer->edges[t] != NULL)
        layer->edges[t]->value = 1;
}

static bool has_parts_in_place(const loom_tracing *fused, const loom_layer *layer) {
  for (int t = 0; t < layer->compute.tensor_count; t++)
    if (loom_is_placeholder(&layer->compute.tensors[t]) &&
        fused->edges[loom_edge_number(layer->edges[t])]->home == NULL)
      return false;
  return layer->compute.tensor_count > 2 && loom_is_patchwork(loom_last_stage(&layer->compute));
}

/* Gives each layer the first layer of its group, and says which are concats in place. */
static loom_status find_groups(const loom_outline *outline, int *groups, bool *placed,
                               loom_error *error) {
  loom_tracing tracing;
  loom_tracing_start(&tracing, outline, error);
  fuse_copy(&tracing);
  loom_status status = tracing.graph.builder.status;
  for (int i = 0; i < outline->layer_count && status == LOOM_OK; i++) {
    groups[i] = i;
    placed[i] = has_parts_in_place(&tracing, &outline->layers[i]);
    for (int t = 0; t < outline->layers[i].compute.tensor_count; t++) {
      const loom_edge *edge = operand_of(&outline->layers[i], t);
      if (edge == NULL || edge->writer == NULL)
        continue;
      const loom_edge *fused = tracing.edges[loom_edge_number(edge)];
      if (fused->value == 0 && fused->home == NULL)
        join(groups, i, edge->writer->order);
    }
  }
  for (int i = 0; i < outline->layer_count; i++)
    groups[i] = first_of_group(groups, i);
  loom_arena_clear(&tracing.graph.arena);
  return status;
}

static bool has_layouts(const loom_layer *layer) {
  for (int t = 0; t < layer->compute.tensor_count; t++)
    if (layer->edges[t] != NULL && layer->edges[t]->layout.permuted)
      return true;
  return false;
}

static void number_groups(loom_operators *operators, const int *groups) {
  const loom_outline *outline = operators->outline;
  int *owners = operators->owners;
  for (int i = 0; i < outline->layer_count; i++)
    owners[groups[i]] |= has_layouts(&outline->layers[i]);
  for (int i = 0; i < outline->layer_count; i++) {
    if (groups[i] == i)
      owners[i] = owners[i] ? operators->count++ : -1;
    owners[i] = owners[groups[i]];
    if (owners[i] >= 0)
      operators->items[owners[i]].layer_count++;
  }
}

/* An edge in logical order is worth converting only as the first image, for a layer that writes
 * one. */
static void add_image(loom_operator *item, const loom_layer *layer, const loom_edge *edge) {
  const loom_edge *result = layer->edges[layer->compute.tensor_count - 1];
  if (!edge->layout.permuted &&
      (item->image_count > 0 || edge->shape.rank <= 2 || result == NULL ||
       !result->layout.permuted || result->shape.rank != edge->shape.rank))
    return;
  for (int i = 0; i < item->image_count; i++)
    if (item->images[i] == edge)
      return;
  item->images[item->image_count++] = edge;
}

static void add_layer(loom_operators *operators, int index, const loom_layer *layer) {
  loom_operator *item = &operators->items[index];
  item->layers[item->layer_count++] = layer;
  for (int t = 0; t < layer->compute.tensor_count; t++) {
    const loom_edge *edge = operand_of(layer, t);
    if (edge != NULL && (edge->writer == NULL || operators->owners[edge->writer->order] != index))
      add_image(item, layer, edge);
    if (is_result(layer, t) && layer->edges[t]->layout.permuted)
      item->result = layer->edges[t];
  }
}

static void fill_operators(loom_builder *builder, loom_operators *operators) {
  const loom_outline *outline = operators->outline;
  for (int i = 0; i < outline->layer_count && builder->status == LOOM_OK; i++) {
    const loom_layer *layer = &outline->layers[i];
    int index = operators->owners[i];
    for (int t = 0; t < layer->compute.tensor_count; t++) {
      const loom_edge *edge = operand_of(layer, t);
      if (edge != NULL && edge->writer != NULL && operators->owners[edge->writer->order] != index)
        operators->leaves[loom_edge_number(edge)] = true;
    }
    if (index < 0)
      continue;
    loom_operator *item = &operators->items[index];
    if (item->layers == NULL) {
      size_t count = (size_t)item->layer_count;
      *item = (loom_operator){.name = layer->name, .label = layer->label};
      item->layers = loom_builder_alloc(builder, count, sizeof(loom_layer *));
      item->images = loom_builder_alloc(builder, count * LOOM_MAX_TENSORS, sizeof(loom_edge *));
    }
    if (builder->status == LOOM_OK)
      add_layer(operators, index, layer);
  }
}

loom_status loom_operators_find(const loom_network *network, loom_arena *arena,
                                loom_operators *operators, loom_error *error) {
  const loom_outline *outline = network->outline;
  *operators = (loom_operators){.outline = outline};
  if (outline == NULL)
    return LOOM_OK;
  loom_builder builder = {.arena = arena, .error = error};
  size_t layer_count = (size_t)outline->layer_count;
  int *groups = loom_builder_alloc(&builder, layer_count, sizeof(int));
  bool *placed = loom_builder_alloc(&builder, layer_count, sizeof(bool));
  operators->owners = loom_builder_alloc(&builder, layer_count, sizeof(int));
  operators->items = loom_builder_alloc(&builder, layer_count, sizeof(loom_operator));
  operators->leaves = loom_builder_alloc(&builder, (size_t)outline->edge_count, sizeof(bool));
  LOOM_TRY(builder.status);
  LOOM_TRY(find_groups(outline, groups, placed, error));
  number_groups(operators, groups);
  fill_operators(&builder, operators);
  for (int i = 0; i < operators->count && builder.status == LOOM_OK; i++) {
    loom_operator *item = &operators->items[i];
    item->usual = loom_operator_in(item, LOOM_NHWC);
    item->is_placed = item->layer_count == 1 && placed[item->layers[0]->order];
  }
  return builder.status;
}

int loom_image_writer(const loom_operators *operators, const loom_edge *image) {
  return image->layout.permuted ? operators->owners[image->writer->order] : -1;
}

loom_format loom_image_wanted(const loom_operator *reader, loom_formats formats, int image) {
  return loom_format_fit(image == 0 ? formats.reads : formats.writes,
                         &reader->images[image]->shape);
}

bool loom_operator_is_free(const loom_operator *item, loom_formats formats) {
  bool is_free = item->is_placed;
  for (int i = 0; i < item->image_count; i++)
    is_free &= loom_image_wanted(item, formats, i) == formats.writes;
  return is_free;
}

loom_formats loom_operator_in(const loom_operator *item, loom_format format) {
  loom_formats formats = {LOOM_NCHW, format};
  if (item->image_count > 0 && item->images[0]->layout.permuted)
    formats.reads = loom_format_fit(format, &item->images[0]->shape);
  bool fits = item->image_count > 1;
  for (int i = 0; i < item->layer_count; i++)
    for (int t = 0; t < item->layers[i]->compute.tensor_count; t++) {
      const loom_edge *edge = item->layers[i]->edges[t];
      fits |= is_result(item->layers[i], t) && edge->layout.permuted &&
              loom_format_fit(format, &edge->shape) == format;
    }
  if (!fits)
    formats.writes = item->result == NULL ? formats.reads : LOOM_NHWC;
  return formats;
}
