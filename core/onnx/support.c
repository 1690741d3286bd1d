/* Lists a model's unsupported operators with their nodes, in one message. */
#include "onnx/support.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "onnx/ops.h"

/* The most nodes named for one operator, and the room that a place leaves in an error. */
enum { MAX_NAMED_NODES = 3, MAX_LIST_BYTES = 1700 };

const char *loom_onnx_node_name(const Onnx__NodeProto *node) {
  const char *name = loom_onnx_text(node->name);
  return *name == '\0' && node->n_output > 0 ? node->output[0] : name;
}

/* Empty for the standard operators, whose domain has two names. */
static const char *domain_name(const char *domain) {
  return domain == NULL || strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

static int compare_operators(const Onnx__NodeProto *a, const Onnx__NodeProto *b) {
  int order = strcmp(domain_name(a->domain), domain_name(b->domain));
  return order != 0 ? order : strcmp(loom_onnx_text(a->op_type), loom_onnx_text(b->op_type));
}

static int compare_nodes(const void *left, const void *right) {
  const Onnx__NodeProto *a = *(const Onnx__NodeProto *const *)left;
  const Onnx__NodeProto *b = *(const Onnx__NodeProto *const *)right;
  int order = compare_operators(a, b);
  return order != 0 ? order : strverscmp(loom_onnx_node_name(a), loom_onnx_node_name(b));
}

static void list_operators(const Onnx__NodeProto *const *sorted, size_t count, size_t most_named,
                           loom_text *text) {
  for (size_t first = 0, end = 0; first < count; first = end) {
    const char *domain = domain_name(sorted[first]->domain);
    loom_text_format(text, "%s%s%s%s (", first > 0 ? "; " : "", domain, *domain ? "." : "",
                     loom_onnx_text(sorted[first]->op_type));
    for (; end < count && compare_operators(sorted[first], sorted[end]) == 0; end++)
      if (end - first < most_named)
        loom_text_format(text, "%s'%s'", end > first ? ", " : "", loom_onnx_node_name(sorted[end]));
    if (most_named == 0)
      loom_text_format(text, "%zu nodes", end - first);
    else if (end - first > most_named)
      loom_text_format(text, " and %zu more", end - first - most_named);
    loom_text_format(text, ")");
  }
}

/* Names fewer nodes until every operator fits in the message. */
static loom_status refuse(const Onnx__NodeProto **nodes, size_t count, int64_t opset,
                          loom_error *error) {
  qsort(nodes, count, sizeof *nodes, compare_nodes);
  loom_text text = {0};
  for (size_t named = MAX_NAMED_NODES + 1; named-- > 0;) {
    loom_text_clear(&text);
    list_operators(nodes, count, named, &text);
    if (text.length <= MAX_LIST_BYTES)
      break;
  }
  loom_fail(error, LOOM_UNSUPPORTED, "unsupported operators at opset %" PRId64 ": %s", opset,
            loom_text_string(&text));
  loom_text_clear(&text);
  return LOOM_UNSUPPORTED;
}

loom_status loom_onnx_check_support(const Onnx__ModelProto *model, int64_t *opset,
                                    loom_error *error) {
  *opset = 0;
  for (size_t i = 0; i < model->n_opset_import; i++)
    if (*domain_name(model->opset_import[i]->domain) == '\0')
      *opset = model->opset_import[i]->version;
  if (model->n_opset_import == 0)
    return loom_fail(error, LOOM_BAD_INPUT, "the model names no opset");
  const Onnx__GraphProto *graph = model->graph;
  const Onnx__NodeProto **refused = calloc(graph->n_node + 1, sizeof *refused);
  if (refused == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  size_t count = 0;
  for (size_t i = 0; i < graph->n_node; i++) {
    const Onnx__NodeProto *node = graph->node[i];
    if (*domain_name(node->domain) != '\0' ||
        loom_onnx_find_op(loom_onnx_text(node->op_type), *opset) == NULL)
      refused[count++] = node;
  }
  loom_status status = count == 0 ? LOOM_OK : refuse(refused, count, *opset, error);
  free(refused);
  return status;
}
