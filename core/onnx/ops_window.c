/* Operators that slide a window: they read its attributes, and leave the rest to graph/window. */
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "graph/window.h"
#include "onnx/ops.h"

/* `count` values, each at least `least`, which is also their default. */
static loom_onnx_list read_steps(loom_onnx_node *node, const char *name, int count, int64_t least) {
  loom_onnx_list list = loom_onnx_ints(node, name);
  loom_layer_require(node->layer, !list.given || list.count == count,
                     "'%s' has %d values, but needs %d", name, list.count, count);
  for (int i = 0; i < count; i++) {
    if (!list.given)
      list.items[i] = least;
    loom_layer_require(node->layer, list.items[i] >= least && list.items[i] <= LOOM_MAX_STEP,
                       "'%s' cannot hold %" PRId64, name, list.items[i]);
  }
  return list;
}

static void pad_to_same_size(loom_window_axis *axis, int64_t extent, bool odd_one_after) {
  int64_t last_start = (loom_ceil_div(extent, axis->stride) - 1) * axis->stride;
  int64_t total = loom_most(0, last_start + loom_window_span(axis) - extent);
  axis->before = odd_one_after ? total / 2 : total - total / 2;
  axis->after = total - axis->before;
}

/* A conv's weights give the window's size. A pool has none. */
static bool read_window(loom_onnx_node *node, const loom_edge *weights, loom_window *window) {
  const loom_shape *x = &node->inputs[0]->shape;
  int rank = x->rank - 2;
  loom_layer_require(node->layer, rank > 0, "the input has no spatial axis");
  if (!loom_layer_require(node->layer, weights == NULL || weights->shape.rank == x->rank,
                          "the input and the weights differ in their number of axes"))
    return false;
  loom_onnx_list sizes = read_steps(node, "kernel_shape", rank, 1);
  loom_onnx_list strides = read_steps(node, "strides", rank, 1);
  loom_onnx_list dilations = read_steps(node, "dilations", rank, 1);
  loom_onnx_list pads = read_steps(node, "pads", 2 * rank, 0);
  const char *mode = loom_onnx_string(node, "auto_pad", "NOTSET");
  bool upper = strcmp(mode, "SAME_UPPER") == 0, same = upper || strcmp(mode, "SAME_LOWER") == 0;
  bool by_pads = strcmp(mode, "NOTSET") == 0;
  loom_layer_require(node->layer, same || by_pads || strcmp(mode, "VALID") == 0,
                     "unknown auto_pad '%s'", mode);
  loom_layer_require(node->layer, sizes.given || weights != NULL, "'kernel_shape' is missing");
  *window = (loom_window){.rounds_up = weights == NULL && loom_onnx_int(node, "ceil_mode", 0) != 0};
  for (int a = 0; a < rank && !loom_layer_failed(node->layer); a++) {
    loom_window_axis *axis = &window->axes[a];
    *axis = (loom_window_axis){weights == NULL ? sizes.items[a] : weights->shape.extents[a + 2],
                               strides.items[a], dilations.items[a], pads.items[a],
                               pads.items[a + rank]};
    loom_layer_require(node->layer, !sizes.given || sizes.items[a] == axis->size,
                       "'kernel_shape' differs from the weights' shape");
    loom_layer_require(node->layer, by_pads || axis->before + axis->after == 0,
                       "it has both 'pads' and 'auto_pad'");
    if (same)
      pad_to_same_size(axis, x->extents[a + 2], upper);
  }
  return !loom_layer_failed(node->layer);
}

static loom_edge *build_conv(loom_onnx_node *node) {
  loom_window window;
  if (!read_window(node, node->inputs[1], &window))
    return NULL;
  return loom_onnx_finish(node,
                          loom_conv(node->layer, node->inputs[0], node->inputs[1], node->inputs[2],
                                    &window, loom_onnx_int(node, "group", 1)));
}

static loom_edge *build_max_pool(loom_onnx_node *node) {
  loom_window window;
  if (!read_window(node, NULL, &window))
    return NULL;
  return loom_onnx_finish(node, loom_max_pool(node->layer, node->inputs[0], &window));
}

static loom_edge *build_average_pool(loom_onnx_node *node) {
  loom_window window;
  if (!read_window(node, NULL, &window))
    return NULL;
  bool counts_padding = loom_onnx_int(node, "count_include_pad", 0) != 0;
  return loom_onnx_finish(node,
                          loom_average_pool(node->layer, node->inputs[0], &window, counts_padding));
}

const loom_onnx_op loom_onnx_window_ops[] = {
    {"Conv", .since_opset = 1, .inputs = 2, .optional_inputs = 1, .build = build_conv},
    /* The storage order is that of the indices, an output that is refused where it is used. */
    {"MaxPool", .since_opset = 1, .inputs = 1, .ignores = {"storage_order"},
     .build = build_max_pool},
    {"AveragePool", .since_opset = 1, .inputs = 1, .build = build_average_pool},
    {0},
};
