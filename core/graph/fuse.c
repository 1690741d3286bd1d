/* Joins element-wise layers to the layer that feeds them, as further stages of its compute.
 *
 * A group grows by the earliest reader of any of its results. It can be fused where only its
 * newest result is used outside, so x * sigmoid(x) joins as a whole. The fused layer runs in the
 * place of its last member: by then every operand is ready, and nothing has missed a result. */
#include <string.h>

#include "graph/passes.h"

/* Leaves room for the tensors that schedules add. */
enum { MAX_FUSED_TENSORS = 40, MAX_LABEL_LENGTH = 40 };

typedef struct group {
  int count, tensor_count;
  loom_layer *members[MAX_FUSED_TENSORS]; /* in running order */
} group;

/* NULL for a layer with several. */
static loom_edge *only_result(const loom_layer *layer) {
  int last = layer->compute.tensor_count - 1;
  for (int t = 0; t < last; t++)
    if (layer->compute.tensors[t].role == LOOM_ROLE_OUTPUT)
      return NULL;
  return layer->edges[last];
}

static bool is_member(const group *fused, const loom_layer *layer) {
  for (int i = 0; i < fused->count; i++)
    if (fused->members[i] == layer)
      return true;
  return false;
}

/* The earliest layer outside the group that reads one of its first `count` results, or NULL. */
static loom_layer *outside_reader(const group *fused, int count) {
  loom_layer *earliest = NULL;
  for (int i = 0; i < count; i++) {
    const loom_reader *reader = only_result(fused->members[i])->readers;
    while (reader != NULL && is_member(fused, reader->layer))
      reader = reader->next;
    if (reader != NULL && (earliest == NULL || reader->layer->order < earliest->order))
      earliest = reader->layer;
  }
  return earliest;
}

static bool reads_in_place(const loom_expr *expr, int tensor) {
  if ((loom_about(expr)->tensors & loom_bit(tensor)) == 0)
    return true;
  const loom_expr *children[LOOM_MAX_CHILDREN];
  bool is_read = expr->kind == LOOM_EXPR_READ && expr->read.tensor == tensor;
  for (int i = 0, count = loom_expr_children(expr, children); i < count; i++) {
    const loom_expr *child = children[i];
    if (is_read ? child->kind != LOOM_EXPR_VARIABLE || child->variable != i
                : !reads_in_place(child, tensor))
      return false;
  }
  return true;
}

static bool is_elementwise_in(const loom_compute *compute, int operand) {
  for (int t = 0; t < compute->tensor_count; t++) {
    const loom_tensor *stage = &compute->tensors[t];
    if (!loom_is_placeholder(stage) &&
        (stage->reduction.rank > 0 || stage->component_count > 1 ||
         !loom_shape_equal(&stage->shape, &compute->tensors[operand].shape) ||
         !reads_in_place(stage->values[0], operand)))
      return false;
  }
  return true;
}

static bool can_join(const group *fused, const loom_layer *layer) {
  const loom_compute *compute = &layer->compute;
  if (layer->is_fused || only_result(layer) == NULL ||
      only_result(fused->members[fused->count - 1])->is_output ||
      fused->tensor_count + compute->tensor_count > MAX_FUSED_TENSORS)
    return false;
  for (int t = 0; t < compute->tensor_count; t++)
    if (loom_is_placeholder(&compute->tensors[t]) && is_member(fused, layer->edges[t]->writer) &&
        !is_elementwise_in(compute, t))
      return false;
  return true;
}

static group find_group(loom_layer *head) {
  group fused = {.count = 1, .tensor_count = head->compute.tensor_count, .members = {head}};
  int closed_count = 1;
  for (loom_layer *next = outside_reader(&fused, 1); next != NULL && can_join(&fused, next);
       next = outside_reader(&fused, fused.count)) {
    fused.members[fused.count++] = next;
    fused.tensor_count += next->compute.tensor_count;
    if (outside_reader(&fused, fused.count - 1) == NULL)
      closed_count = fused.count;
  }
  fused.count = closed_count;
  return fused;
}

static const loom_expr *renumber(loom_builder *builder, const loom_expr *expr, void *numbers) {
  expr = loom_expr_map(builder, expr, renumber, numbers);
  if (expr->kind != LOOM_EXPR_READ)
    return expr;
  return loom_read(builder, expr->type.dtype, ((const int *)numbers)[expr->read.tensor],
                   expr->read.component, expr->read.rank, expr->read.indices);
}

static int find_edge(const loom_layer *layer, const loom_edge *edge) {
  for (int t = 0; edge != NULL && t < layer->compute.tensor_count; t++)
    if (layer->edges[t] == edge)
      return t;
  return -1;
}

static void absorb(loom_layer *head, const loom_layer *layer) {
  loom_builder *builder = head->builder;
  int numbers[LOOM_MAX_TENSORS];
  for (int t = 0; t < layer->compute.tensor_count && !loom_layer_failed(head); t++) {
    numbers[t] = find_edge(head, layer->edges[t]);
    if (numbers[t] >= 0)
      continue;
    loom_tensor tensor = layer->compute.tensors[t];
    if (!loom_is_placeholder(&tensor))
      tensor.values[0] = renumber(builder, tensor.values[0], numbers);
    numbers[t] = loom_compute_add(builder, &head->compute, &tensor);
    head->edges[numbers[t]] = layer->edges[t];
  }
  if (strlen(head->label) + strlen(layer->label) < MAX_LABEL_LENGTH)
    head->label = loom_builder_name(builder, "%s_%s", head->label, layer->label);
}

/* Leaves the fused layer in the place of the last member. */
static void merge(const group *fused) {
  loom_layer *head = fused->members[0], *tail = fused->members[fused->count - 1];
  for (int i = 1; i < fused->count; i++)
    absorb(head, fused->members[i]);
  for (int t = 0; t < head->compute.tensor_count; t++) {
    loom_tensor *tensor = &head->compute.tensors[t];
    if (loom_is_placeholder(tensor))
      continue;
    bool is_last = t == head->compute.tensor_count - 1;
    tensor->role = is_last ? LOOM_ROLE_OUTPUT : LOOM_ROLE_INTERNAL;
    head->edges[t] = is_last ? head->edges[t] : NULL;
  }
  for (int i = 0; i < fused->count; i++) {
    fused->members[i]->is_fused = true;
    fused->members[i]->removed = fused->members[i] != tail;
  }
  tail->name = head->name;
  tail->label = head->label;
  tail->kind = LOOM_LAYER_OTHER;
  tail->compute = head->compute;
  memcpy(tail->edges, head->edges, sizeof tail->edges);
}

void loom_fuse_layers(loom_graph *graph) {
  for (loom_layer *layer = graph->first; layer && !loom_layer_failed(layer); layer = layer->next) {
    if (layer->is_fused || only_result(layer) == NULL)
      continue;
    group fused = find_group(layer);
    if (fused.count > 1)
      merge(&fused);
  }
}
