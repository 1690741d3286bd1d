/* Turns layers into calls, and those with the same canonical text into one task. */
#include <search.h>
#include <string.h>

#include "graph/passes.h"

typedef struct extraction {
  loom_builder *builder;
  loom_network *network;
  struct hsearch_data tasks; /* by canonical text */
  loom_arena texts;
} extraction;

static int add_value(loom_network *network, loom_edge *edge, loom_value_kind kind, int position) {
  if (edge->value == 0) {
    network->values[network->value_count] =
        (loom_value){.name = edge->name,
                     .kind = kind,
                     .dtype = edge->dtype,
                     .shape = loom_layout_shape(&edge->layout, &edge->shape),
                     .position = position,
                     .data = edge->data};
    edge->value = ++network->value_count;
  }
  return edge->value - 1;
}

static void make_names_distinct(loom_builder *builder, loom_compute *compute) {
  for (int t = compute->tensor_count - 1; t > 0; t--) {
    int earlier = 0;
    for (int other = 0; other < t; other++)
      earlier += strcmp(compute->tensors[other].name, compute->tensors[t].name) == 0;
    if (earlier > 0)
      compute->tensors[t].name =
          loom_builder_name(builder, "%s%d", compute->tensors[t].name, earlier + 1);
  }
}

/* NULL when out of memory. */
static loom_network_task *find_task(extraction *state, const loom_layer *layer) {
  loom_text text = {0};
  loom_compute_write(&layer->compute, &text);
  char *key = text.failed ? NULL : loom_arena_copy(&state->texts, text.data, text.length + 1);
  loom_text_clear(&text);
  loom_network_task *next = &state->network->tasks[state->network->task_count];
  ENTRY *found = NULL;
  if (key == NULL || !hsearch_r((ENTRY){key, next}, ENTER, &found, &state->tasks))
    return NULL;
  if (found->data == next) {
    *next = (loom_network_task){.name = layer->label, .compute = layer->compute};
    make_names_distinct(state->builder, &next->compute);
    state->network->task_count++;
  }
  return found->data;
}

static bool add_call(extraction *state, const loom_layer *layer) {
  loom_network *network = state->network;
  loom_network_task *task = find_task(state, layer);
  int *values = LOOM_NEW(state->builder->arena, int, (size_t)layer->compute.tensor_count);
  int64_t *offsets = LOOM_NEW(state->builder->arena, int64_t, (size_t)layer->compute.tensor_count);
  if (task == NULL || values == NULL || offsets == NULL)
    return false;
  for (int t = 0; t < layer->compute.tensor_count; t++) {
    loom_edge *edge = layer->edges[t];
    offsets[t] = edge == NULL ? 0 : layer->offsets[t] * (int64_t)loom_dtype_size(edge->dtype);
    values[t] = edge == NULL ? -1
                             : add_value(network, edge,
                                         edge->data ? LOOM_VALUE_CONSTANT : LOOM_VALUE_INTERNAL, 0);
  }
  task->weight++;
  network->calls[network->call_count++] = (loom_call){.name = layer->name,
                                                      .task = (int)(task - network->tasks),
                                                      .values = values,
                                                      .offsets_bytes = offsets};
  return true;
}

void loom_extract_tasks(loom_graph *graph, loom_network *network) {
  loom_builder *builder = &graph->builder;
  size_t layer_count = 0, most_values = (size_t)graph->input_count + (size_t)graph->output_count;
  for (const loom_layer *layer = graph->first; layer != NULL; layer = layer->next) {
    layer_count++;
    most_values += (size_t)layer->compute.tensor_count;
  }
  network->values = loom_builder_alloc(builder, most_values, sizeof(loom_value));
  network->tasks = loom_builder_alloc(builder, layer_count, sizeof(loom_network_task));
  network->calls = loom_builder_alloc(builder, layer_count, sizeof(loom_call));
  network->inputs = loom_builder_alloc(builder, (size_t)graph->input_count, sizeof(int));
  network->outputs = loom_builder_alloc(builder, (size_t)graph->output_count, sizeof(int));
  if (builder->status != LOOM_OK)
    return;
  network->input_count = graph->input_count;
  network->output_count = graph->output_count;
  for (int i = 0; i < graph->input_count; i++)
    network->inputs[i] = add_value(network, graph->inputs[i], LOOM_VALUE_INPUT, i);
  for (int i = 0; i < graph->output_count; i++)
    network->outputs[i] = add_value(network, graph->outputs[i].edge, LOOM_VALUE_OUTPUT, i);

  extraction state = {.builder = builder, .network = network};
  bool added = hcreate_r(2 * layer_count, &state.tasks);
  for (const loom_layer *layer = graph->first; layer != NULL && added; layer = layer->next)
    added = add_call(&state, layer);
  if (!added)
    loom_builder_fail(builder, LOOM_NO_MEMORY, "out of memory");
  hdestroy_r(&state.tasks);
  loom_arena_clear(&state.texts);
}
