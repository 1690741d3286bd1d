/* Parses a workload's spec, and builds its one layer. */
#include "graph/workload.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/npy.h"
#include "base/suggest.h"
#include "graph/graph.h"
#include "graph/window.h"

enum { MAX_KEYS = 9, OPERAND_COUNT = 2, UNSET = -1 };
enum { MATMUL_M, MATMUL_N, MATMUL_K };
enum { CONV_N, CONV_H, CONV_W, CONV_CI, CONV_CO, CONV_KERNEL, CONV_STRIDE, CONV_PAD, CONV_GROUPS };

typedef struct key {
  const char *name;
  int64_t fallback; /* UNSET for a key that must be given */
  bool may_be_zero, is_batch;
} key;

typedef struct workload {
  const char *name, *operands[OPERAND_COUNT], *result;
  key keys[MAX_KEYS];
  /* Gives the operands their shapes, and returns the result's stage, in stored order. */
  int (*build)(loom_layer *layer, const int64_t *values, loom_edge *const *operands);
} workload;

static int build_matmul(loom_layer *layer, const int64_t *values, loom_edge *const *operands) {
  int64_t m = values[MATMUL_M], n = values[MATMUL_N], k = values[MATMUL_K];
  operands[0]->shape = (loom_shape){2, {m, k}};
  operands[1]->shape = (loom_shape){2, {k, n}};
  int a = loom_layer_operand(layer, operands[0]), b = loom_layer_operand(layer, operands[1]);
  loom_shape shape = {2, {m, n}}, reduction = {0};
  loom_point here = loom_layer_here(layer);
  const loom_expr *inner = loom_layer_reduce_axis(layer, &shape, &reduction, k);
  const loom_expr *product =
      loom_mul(layer->builder, loom_layer_read(layer, a, (loom_point){{here.at[0], inner}}),
               loom_layer_read(layer, b, (loom_point){{inner, here.at[1]}}));
  return loom_layer_reduce(layer, "matmul", &shape, &reduction, LOOM_ADD, product);
}

static int build_conv2d(loom_layer *layer, const int64_t *values, loom_edge *const *operands) {
  int64_t kernel = values[CONV_KERNEL], groups = values[CONV_GROUPS], pad = values[CONV_PAD];
  loom_edge *x = operands[0], *weights = operands[1];
  x->shape = (loom_shape){4, {values[CONV_N], values[CONV_CI], values[CONV_H], values[CONV_W]}};
  weights->shape = (loom_shape){4, {values[CONV_CO], values[CONV_CI] / groups, kernel, kernel}};
  loom_window_axis axis = {kernel, values[CONV_STRIDE], .dilation = 1, .before = pad, .after = pad};
  int result = loom_conv(layer, x, weights, NULL, &(loom_window){.axes = {axis, axis}}, groups);

  static const loom_layout hwio = {.permuted = true, .axes = {2, 3, 1, 0}};
  loom_layout layouts[LOOM_MAX_TENSORS];
  for (int t = 0; t < layer->compute.tensor_count; t++)
    layouts[t] = layer->edges[t] == weights ? hwio : loom_channels_last(4);
  loom_layout_apply(layer->builder, &layer->compute, layouts);
  layer->layout_rule = LOOM_LAYOUT_LOGICAL; /* for a workload, this is the user's own order */
  return result;
}

static const workload workloads[] = {
    {.name = "matmul",
     .operands = {"A", "B"},
     .result = "C",
     .keys = {[MATMUL_M] = {.name = "m", .fallback = UNSET},
              [MATMUL_N] = {.name = "n", .fallback = UNSET},
              [MATMUL_K] = {.name = "k", .fallback = UNSET}},
     .build = build_matmul},
    {.name = "conv2d",
     .operands = {"X", "W"},
     .result = "Y",
     .keys = {[CONV_N] = {.name = "n", .fallback = 1, .is_batch = true},
              [CONV_H] = {.name = "h", .fallback = UNSET},
              [CONV_W] = {.name = "w", .fallback = UNSET},
              [CONV_CI] = {.name = "ci", .fallback = UNSET},
              [CONV_CO] = {.name = "co", .fallback = UNSET},
              [CONV_KERNEL] = {.name = "kernel", .fallback = UNSET},
              [CONV_STRIDE] = {.name = "stride", .fallback = 1},
              [CONV_PAD] = {.name = "pad", .fallback = 0, .may_be_zero = true},
              [CONV_GROUPS] = {.name = "groups", .fallback = 1}},
     .build = build_conv2d},
};

static loom_status find_name(const char *what, const char *given, const char *const *names,
                             size_t count, size_t *index, loom_error *error) {
  for (*index = 0; *index < count; ++*index)
    if (strcmp(names[*index], given) == 0)
      return LOOM_OK;
  return loom_fail_unknown(error, what, given, names, count);
}

static size_t count_keys(const workload *kind) {
  size_t count = 0;
  while (count < MAX_KEYS && kind->keys[count].name != NULL)
    count++;
  return count;
}

static loom_status parse_setting(const workload *kind, char *setting, int64_t *values,
                                 loom_error *error) {
  const char *name = strsep(&setting, "="), *names[MAX_KEYS];
  if (setting == NULL)
    return loom_fail(error, LOOM_BAD_INPUT, "expected KEY=VALUE, not '%s'", name);
  size_t count = count_keys(kind), index = 0;
  for (size_t i = 0; i < count; i++)
    names[i] = kind->keys[i].name;
  LOOM_TRY(find_name("key", name, names, count, &index, error));
  if (values[index] != UNSET)
    return loom_fail(error, LOOM_BAD_INPUT, "%s is given twice", name);
  char *end = NULL;
  int least = kind->keys[index].may_be_zero ? 0 : 1;
  values[index] = strtoll(setting, &end, 10);
  if (!isdigit((unsigned char)*setting) || *end != '\0' || values[index] < least ||
      values[index] > LOOM_MAX_STEP)
    return loom_fail(error, LOOM_BAD_INPUT,
                     "%s must be a whole number from %d to %" PRId64 ", not '%s'", name, least,
                     LOOM_MAX_STEP, setting);
  return LOOM_OK;
}

static loom_status apply_batch_size(const workload *kind, int64_t batch_size, int64_t *values,
                                    loom_error *error) {
  for (size_t i = 0; i < count_keys(kind); i++) {
    if (!kind->keys[i].is_batch)
      continue;
    if (values[i] != UNSET && values[i] != batch_size)
      return loom_fail(error, LOOM_BAD_INPUT, "--batch-size %" PRId64 " contradicts %s=%" PRId64,
                       batch_size, kind->keys[i].name, values[i]);
    values[i] = batch_size;
    return LOOM_OK;
  }
  if (batch_size == 1)
    return LOOM_OK;
  return loom_fail(error, LOOM_BAD_INPUT, "%s has no batch axis: leave out --batch-size",
                   kind->name);
}

static loom_status parse_settings(const workload *kind, char *settings, int64_t batch_size,
                                  int64_t *values, loom_error *error) {
  for (size_t i = 0; i < MAX_KEYS; i++)
    values[i] = UNSET;
  while (settings != NULL && *settings != '\0')
    LOOM_TRY(parse_setting(kind, strsep(&settings, ","), values, error));
  if (batch_size > 0)
    LOOM_TRY(apply_batch_size(kind, batch_size, values, error));
  for (size_t i = 0; i < count_keys(kind); i++) {
    if (values[i] == UNSET)
      values[i] = kind->keys[i].fallback;
    if (values[i] == UNSET)
      return loom_fail(error, LOOM_BAD_INPUT, "%s is missing: add %s=N", kind->keys[i].name,
                       kind->keys[i].name);
  }
  return LOOM_OK;
}

/* Makes a placeholder an input of the graph, or a constant from its file. */
static loom_status bind_operand(loom_graph *graph, loom_tensor *tensor, loom_edge *edge,
                                const loom_bindings *bindings, loom_error *error) {
  tensor->name = edge->name;
  edge->shape = tensor->shape;
  const char *path = loom_bound_path(bindings, edge->name);
  if (path == NULL) {
    graph->inputs[graph->input_count++] = edge;
    return LOOM_OK;
  }
  loom_array array;
  LOOM_TRY(loom_npy_read(path, &graph->arena, &array, error));
  if (array.dtype != edge->dtype || !loom_shape_equal(&array.shape, &edge->shape))
    return loom_fail(error, LOOM_BAD_INPUT, "--const %s: %s holds %s %s, but %s is %s %s",
                     edge->name, path, loom_dtype_name(array.dtype),
                     loom_shape_text(&graph->builder, &array.shape), edge->name,
                     loom_dtype_name(edge->dtype), loom_shape_text(&graph->builder, &edge->shape));
  edge->data = array.data;
  tensor->role = LOOM_ROLE_CONSTANT;
  return LOOM_OK;
}

static loom_status build_graph(loom_graph *graph, const workload *kind, const int64_t *values,
                               const loom_bindings *bindings, loom_error *error) {
  loom_builder *builder = &graph->builder;
  loom_edge *operands[OPERAND_COUNT];
  for (int i = 0; i < OPERAND_COUNT; i++)
    operands[i] = loom_graph_edge(graph, kind->operands[i], LOOM_FLOAT32, &(loom_shape){0});
  graph->inputs = loom_builder_alloc(builder, OPERAND_COUNT, sizeof *graph->inputs);
  graph->outputs = loom_builder_alloc(builder, 1, sizeof *graph->outputs);
  LOOM_TRY(builder->status);
  loom_layer layer = {.builder = builder, .name = kind->name, .label = kind->name};
  int stage = kind->build(&layer, values, operands);
  loom_edge *result = loom_graph_result(graph, &layer, stage, kind->result);
  LOOM_TRY(builder->status);
  layer.compute.tensors[stage].name = kind->result;
  graph->outputs[graph->output_count++] = (loom_graph_output){kind->result, result};
  for (int i = 0; i < OPERAND_COUNT; i++) {
    loom_tensor *tensor = &layer.compute.tensors[loom_layer_operand(&layer, operands[i])];
    LOOM_TRY(bind_operand(graph, tensor, operands[i], bindings, error));
  }
  loom_graph_append(graph, &layer);
  return builder->status;
}

static loom_status load(loom_graph *graph, const char *spec, const loom_bindings *bindings,
                        loom_network **network, loom_error *error) {
  char *rest = loom_arena_format(&graph->arena, "%s", spec);
  if (rest == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  const char *names[LOOM_COUNT(workloads)];
  for (size_t i = 0; i < LOOM_COUNT(workloads); i++)
    names[i] = workloads[i].name;
  size_t index = 0;
  LOOM_TRY(find_name("operator", strsep(&rest, ":"), names, LOOM_COUNT(names), &index, error));
  const workload *kind = &workloads[index];
  if (bindings->shape_count > 0)
    return loom_fail(error, LOOM_BAD_INPUT, "its keys set its shapes: leave out --shape");
  LOOM_TRY(loom_bindings_check(bindings, kind->operands, OPERAND_COUNT, error));
  int64_t values[MAX_KEYS];
  LOOM_TRY(parse_settings(kind, rest, bindings->batch_size, values, error));
  LOOM_TRY(build_graph(graph, kind, values, bindings, error));
  return loom_graph_finish(graph, network);
}

loom_status loom_workload_load(const char *spec, const loom_bindings *bindings,
                               loom_network **network, loom_error *error) {
  static const loom_bindings none = {0};
  *network = NULL;
  loom_graph graph;
  loom_graph_start(&graph, error);
  loom_status status = load(&graph, spec, bindings == NULL ? &none : bindings, network, error);
  loom_arena_clear(&graph.arena);
  return status == LOOM_OK ? status : loom_fail_at(error, status, "workload '%s'", spec);
}
