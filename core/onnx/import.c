/* Walks an ONNX graph in order, and builds each node's layers. */
#include "onnx/import.h"

#include <ctype.h>
#include <search.h>

#include "base/file.h"
#include "onnx/inputs.h"
#include "onnx/ops.h"
#include "onnx/support.h"

/* What a tensor's name stands for. */
typedef struct definition {
  loom_edge *edge;
  const Onnx__TensorProto *initializer; /* becomes the edge on first use */
  const Onnx__NodeProto *unbuilt;       /* the node of which it is a further output */
} definition;

typedef struct importer {
  loom_graph graph;
  loom_error *error;
  loom_arena messages; /* also holds the definitions */
  const Onnx__GraphProto *model;
  int64_t opset;
  struct hsearch_data definitions;
} importer;

static definition *find(importer *state, const char *name) {
  ENTRY *found = NULL;
  return hsearch_r((ENTRY){(char *)name, NULL}, FIND, &found, &state->definitions) ? found->data
                                                                                   : NULL;
}

static loom_status define(importer *state, const char *name, definition meaning) {
  if (find(state, name) != NULL)
    return loom_fail(state->error, LOOM_BAD_INPUT, "'%s' is defined twice", name);
  ENTRY entry = {(char *)name, loom_arena_copy(&state->messages, &meaning, sizeof meaning)};
  ENTRY *added = NULL;
  if (entry.data == NULL || !hsearch_r(entry, ENTER, &added, &state->definitions))
    return loom_fail(state->error, LOOM_NO_MEMORY, "out of memory");
  return LOOM_OK;
}

static loom_status use(importer *state, const char *name, loom_edge **edge) {
  definition *meaning = find(state, name);
  if (meaning == NULL)
    return loom_fail(state->error, LOOM_BAD_INPUT,
                     "'%s' is no input, initializer or output of an earlier node", name);
  if (meaning->unbuilt != NULL)
    return loom_fail(state->error, LOOM_UNSUPPORTED,
                     "'%s' is needed, but only the first output of %s is supported", name,
                     meaning->unbuilt->op_type);
  if (meaning->edge == NULL)
    meaning->edge = loom_onnx_constant(&state->graph, name, meaning->initializer);
  *edge = meaning->edge;
  return state->graph.builder.status;
}

static loom_status import_initializers(importer *state) {
  const Onnx__GraphProto *model = state->model;
  if (model->n_sparse_initializer > 0)
    return loom_fail(state->error, LOOM_UNSUPPORTED, "sparse initializers are not supported");
  size_t name_count = model->n_initializer + model->n_input;
  for (size_t i = 0; i < model->n_node; i++)
    name_count += model->node[i]->n_output;
  if (!hcreate_r(2 * name_count, &state->definitions))
    return loom_fail(state->error, LOOM_NO_MEMORY, "out of memory");
  for (size_t i = 0; i < model->n_initializer; i++)
    LOOM_TRY(define(state, loom_onnx_text(model->initializer[i]->name),
                    (definition){.initializer = model->initializer[i]}));
  return LOOM_OK;
}

static loom_status import_inputs(importer *state, const loom_bindings *bindings) {
  const Onnx__GraphProto *model = state->model;
  loom_builder *builder = &state->graph.builder;
  bool *initialized = loom_builder_alloc(builder, model->n_input, sizeof *initialized);
  loom_edge **edges = loom_builder_alloc(builder, model->n_input, sizeof *edges);
  LOOM_TRY(builder->status);
  for (size_t i = 0; i < model->n_input; i++)
    initialized[i] = find(state, loom_onnx_text(model->input[i]->name)) != NULL;
  LOOM_TRY(loom_onnx_bind_inputs(&state->graph, model, initialized, bindings, edges));
  for (size_t i = 0; i < model->n_input; i++) {
    const char *name = loom_onnx_text(model->input[i]->name);
    if (initialized[i])
      find(state, name)->edge = edges[i];
    else
      LOOM_TRY(define(state, name, (definition){.edge = edges[i]}));
  }
  return LOOM_OK;
}

static const char *label_of(loom_builder *builder, const loom_onnx_op *op) {
  char label[64] = {0};
  for (size_t i = 0; op->name[i] != '\0' && i + 1 < sizeof label; i++)
    label[i] = (char)tolower((unsigned char)op->name[i]);
  return loom_builder_name(builder, "%s", label);
}

static loom_status import_node(importer *state, const Onnx__NodeProto *proto) {
  loom_builder *builder = &state->graph.builder;
  if (proto->n_output == 0)
    return loom_fail(state->error, LOOM_BAD_INPUT, "it has no output");
  if (proto->n_input > LOOM_ONNX_MAX_INPUTS)
    return loom_fail(state->error, LOOM_UNSUPPORTED, "more than %d inputs are not supported",
                     LOOM_ONNX_MAX_INPUTS);
  const loom_onnx_op *op = loom_onnx_find_op(proto->op_type, state->opset);
  loom_layer layer = {.builder = builder,
                      .name = loom_builder_name(builder, "%s", loom_onnx_node_name(proto)),
                      .label = label_of(builder, op)};
  loom_onnx_node node = {.proto = proto,
                         .op = op,
                         .opset = state->opset,
                         .graph = &state->graph,
                         .builder = builder,
                         .layer = &layer,
                         .output = proto->output[0],
                         .input_count = (int)proto->n_input};
  bool *wanted = loom_builder_alloc(builder, proto->n_output, sizeof *wanted);
  node.outputs = loom_builder_alloc(builder, proto->n_output, sizeof *node.outputs);
  LOOM_TRY(builder->status);
  for (; (size_t)node.output_count < proto->n_output; node.output_count++)
    wanted[node.output_count] = *proto->output[node.output_count] != '\0';
  node.wanted = wanted;
  for (size_t i = 0; i < proto->n_input; i++)
    if (*proto->input[i] != '\0')
      LOOM_TRY(use(state, proto->input[i], &node.inputs[i]));
  node.outputs[0] = loom_onnx_build(&node);
  LOOM_TRY(builder->status);
  for (size_t i = 0; i < proto->n_output; i++)
    if (*proto->output[i] != '\0')
      LOOM_TRY(define(state, proto->output[i],
                      node.outputs[i] ? (definition){.edge = node.outputs[i]}
                                      : (definition){.unbuilt = proto}));
  return LOOM_OK;
}

static loom_status import_outputs(importer *state) {
  loom_graph *graph = &state->graph;
  if (state->model->n_output == 0)
    return loom_fail(state->error, LOOM_BAD_INPUT, "the model has no outputs");
  graph->outputs =
      loom_builder_alloc(&graph->builder, state->model->n_output, sizeof *graph->outputs);
  LOOM_TRY(graph->builder.status);
  for (size_t i = 0; i < state->model->n_output; i++) {
    const char *name = loom_onnx_text(state->model->output[i]->name);
    loom_graph_output *output = &graph->outputs[graph->output_count++];
    output->name = loom_builder_name(&graph->builder, "%s", name);
    loom_status status = use(state, name, &output->edge);
    if (status != LOOM_OK)
      return loom_fail_at(state->error, status, "output %zu", i);
  }
  return LOOM_OK;
}

static loom_status import_model(importer *state, const Onnx__ModelProto *model,
                                const loom_bindings *bindings) {
  state->model = model->graph;
  LOOM_TRY(loom_onnx_check_support(model, &state->opset, state->error));
  LOOM_TRY(import_initializers(state));
  LOOM_TRY(import_inputs(state, bindings));
  for (size_t i = 0; i < state->model->n_node; i++) {
    const Onnx__NodeProto *node = state->model->node[i];
    loom_status status = import_node(state, node);
    if (status != LOOM_OK)
      return loom_fail_at(state->error, status, "%s node '%s'", node->op_type,
                          loom_onnx_node_name(node));
  }
  return import_outputs(state);
}

loom_status loom_onnx_import(const Onnx__ModelProto *model, const char *folder,
                             const loom_bindings *bindings, loom_network **network,
                             loom_error *error) {
  static const loom_bindings none = {0};
  (void)folder;
  *network = NULL;
  importer state = {.error = error};
  loom_graph_start(&state.graph, error);
  loom_status status = import_model(&state, model, bindings == NULL ? &none : bindings);
  hdestroy_r(&state.definitions);
  loom_arena_clear(&state.messages);
  if (status == LOOM_OK)
    status = loom_graph_finish(&state.graph, network);
  loom_arena_clear(&state.graph.arena);
  return status;
}

loom_status loom_onnx_load(const char *path, const loom_bindings *bindings, loom_network **network,
                           loom_error *error) {
  *network = NULL;
  loom_text file = {0};
  loom_status status = loom_file_read(path, &file, error);
  if (status != LOOM_OK) {
    loom_text_clear(&file);
    return status;
  }
  loom_arena messages = {0};
  const Onnx__ModelProto *model = NULL;
  status = loom_onnx_decode(&file, &messages, &model, error);
  loom_text_clear(&file);
  if (status == LOOM_OK)
    status = loom_onnx_import(model, NULL, bindings, network, error);
  loom_arena_clear(&messages);
  return status == LOOM_OK ? status : loom_fail_at(error, status, "%s", path);
}
