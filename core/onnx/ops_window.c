/* Operators that slide a window: they read its attributes, and leave the rest to graph/window. */
#include <inttypes.h>

#include "base/numbers.h"
#include "graph/window.h"
#include "onnx/movement.h"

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

typedef enum auto_pad { PAD_AS_GIVEN, PAD_VALID, PAD_SAME_UPPER, PAD_SAME_LOWER } auto_pad;

static auto_pad read_auto_pad(loom_onnx_node *node) {
  return (auto_pad)loom_onnx_choice(
      node, "auto_pad", (const char *[]){"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL});
}

/* A negative total all goes to the end. */
static void share_padding(loom_window_axis *axis, int64_t total, auto_pad mode) {
  axis->before = loom_most(0, mode == PAD_SAME_UPPER ? total / 2 : total - total / 2);
  axis->after = total - axis->before;
}

/* A conv's weights give the window's size. A pool has none. Leaves out automatic padding. */
static bool read_given_window(loom_onnx_node *node, const loom_edge *weights, loom_window *window) {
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
  bool by_pads = read_auto_pad(node) == PAD_AS_GIVEN;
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
  }
  return !loom_layer_failed(node->layer);
}

static bool read_window(loom_onnx_node *node, const loom_edge *weights, loom_window *window) {
  if (!read_given_window(node, weights, window))
    return false;
  const loom_shape *x = &node->inputs[0]->shape;
  auto_pad mode = read_auto_pad(node);
  for (int a = 2; a < x->rank && mode >= PAD_SAME_UPPER; a++) {
    loom_window_axis *axis = &window->axes[a - 2];
    int64_t last_start = (loom_ceil_div(x->extents[a], axis->stride) - 1) * axis->stride;
    share_padding(axis, loom_most(0, last_start + loom_window_span(axis) - x->extents[a]), mode);
  }
  return true;
}

static loom_edge *build_conv(loom_onnx_node *node) {
  loom_window window;
  if (!read_window(node, node->inputs[1], &window))
    return NULL;
  return loom_onnx_finish(node,
                          loom_conv(node->layer, node->inputs[0], node->inputs[1], node->inputs[2],
                                    &window, loom_onnx_int(node, "group", 1)));
}

static loom_edge *build_transposed_conv(loom_onnx_node *node) {
  loom_window window;
  if (!read_given_window(node, node->inputs[1], &window))
    return NULL;
  const loom_shape *x = &node->inputs[0]->shape;
  int rank = x->rank - 2;
  auto_pad mode = read_auto_pad(node);
  loom_onnx_list extra = read_steps(node, "output_padding", rank, 0);
  loom_onnx_list extents = loom_onnx_ints(node, "output_shape");
  LOOM_REQUIRE(node, !extents.given || extents.count == rank || extents.count == x->rank,
               "'output_shape' has %d values, but needs %d", extents.count, rank);
  for (int a = 0; a < rank; a++) {
    loom_window_axis *axis = &window.axes[a];
    int64_t extent = x->extents[a + 2];
    if (extents.given || mode >= PAD_SAME_UPPER) {
      int64_t wanted =
          extents.given ? extents.items[extents.count - rank + a] : extent * axis->stride;
      LOOM_REQUIRE(node, wanted > 0 && wanted <= LOOM_MAX_ELEMENTS,
                   "the output cannot have an extent of %" PRId64, wanted);
      axis->before = axis->after = 0;
      int64_t total = loom_transposed_extent(axis, extent) + extra.items[a] - wanted;
      /* ONNX's text and its runtimes disagree on this result's shape. */
      if (total < 0 && !extents.given)
        return loom_onnx_refuse(node, "'auto_pad' with a window shorter than its stride");
      share_padding(axis, total, mode);
    }
    axis->after -= extra.items[a];
  }
  return loom_onnx_finish(node, loom_transposed_conv(node->layer, node->inputs[0], node->inputs[1],
                                                     node->inputs[2], &window,
                                                     loom_onnx_int(node, "group", 1)));
}

static loom_edge *build_max_pool(loom_onnx_node *node) {
  loom_window window;
  bool column_major = loom_onnx_int(node, "storage_order", 0) != 0;
  if (!read_window(node, NULL, &window))
    return NULL;
  loom_edge *x = node->inputs[0];
  loom_edge *maxima = loom_onnx_finish(node, loom_max_pool(node->layer, x, &window));
  if (maxima != NULL && loom_onnx_wants(node, 1)) {
    int offsets = loom_max_pool_offsets(node->layer, x, maxima, &window, column_major);
    loom_onnx_set_output(node, 1, loom_onnx_finish(node, offsets));
  }
  return maxima;
}

static loom_edge *build_average_pool(loom_onnx_node *node) {
  loom_window window;
  if (!read_window(node, NULL, &window))
    return NULL;
  bool counts_padding = loom_onnx_int(node, "count_include_pad", 0) != 0;
  return loom_onnx_finish(node,
                          loom_average_pool(node->layer, node->inputs[0], &window, counts_padding));
}

static loom_edge *norm_pool(loom_onnx_node *node, const loom_window *window) {
  int64_t p = loom_onnx_int(node, "p", 2);
  if (p < 1 || p > LOOM_MAX_NORM)
    return loom_onnx_refuse(node, loom_builder_name(node->builder, "a 'p' of %" PRId64, p));
  return loom_onnx_finish(node, loom_norm_pool(node->layer, node->inputs[0], window, (int)p));
}

static loom_edge *build_norm_pool(loom_onnx_node *node) {
  loom_window window;
  return read_window(node, NULL, &window) ? norm_pool(node, &window) : NULL;
}

static loom_edge *build_global_norm_pool(loom_onnx_node *node) {
  const loom_shape *x = &node->inputs[0]->shape;
  LOOM_REQUIRE(node, x->rank > 2, "the input has no spatial axis");
  loom_window window = {0};
  for (int a = 2; a < x->rank; a++)
    window.axes[a - 2] = (loom_window_axis){x->extents[a], .stride = 1, .dilation = 1};
  return norm_pool(node, &window);
}

/* Local response normalisation slides its window along the channels. */
static loom_edge *build_response_norm(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  loom_layer *layer = node->layer;
  const loom_shape *shape = &node->inputs[0]->shape;
  int64_t size = loom_onnx_int(node, "size", 0);
  LOOM_REQUIRE(node, size > 0 && size <= LOOM_MAX_STEP, "'size' cannot be %" PRId64, size);
  LOOM_REQUIRE(node, shape->rank >= 2, "the input has no channels");
  loom_shape padded = *shape, reduction = {0};
  padded.extents[1] += size - 1;
  int x = loom_layer_operand(layer, node->inputs[0]);
  int source = loom_layer_pad(layer, x, &padded, (int64_t[LOOM_MAX_RANK]){0, (size - 1) / 2},
                              loom_real(builder, 0));
  loom_point element = loom_layer_here(layer);
  element.at[1] =
      loom_add(builder, element.at[1], loom_layer_reduce_axis(layer, shape, &reduction, size));
  const loom_expr *value = loom_layer_read(layer, source, element);
  int sum = loom_layer_reduce(layer, "squares", shape, &reduction, LOOM_ADD,
                              loom_mul(builder, value, value));
  const loom_expr *gain = loom_real(builder, loom_onnx_float(node, "alpha", 1e-4F) / (double)size);
  const loom_expr *base =
      loom_add(builder, loom_real(builder, loom_onnx_float(node, "bias", 1)),
               loom_mul(builder, gain, loom_layer_broadcast(layer, sum, shape)));
  const loom_expr *exponent = loom_real(builder, -loom_onnx_float(node, "beta", 0.75F));
  const loom_expr *factor = loom_binary(builder, LOOM_POW, base, exponent);
  return loom_onnx_map(node, shape,
                       loom_mul(builder, loom_layer_broadcast(layer, x, shape), factor));
}

const loom_onnx_op loom_onnx_window_ops[] = {
    {"Conv", .since_opset = 1, .inputs = 2, .optional_inputs = 1, .build = build_conv},
    {"ConvTranspose", .since_opset = 1, .inputs = 2, .optional_inputs = 1,
     .limits = "1 to 3 spatial axes; with `auto_pad` SAME, no window shorter than its stride",
     .build = build_transposed_conv},
    {"MaxPool", .since_opset = 1, .inputs = 1, .build = build_max_pool},
    {"AveragePool", .since_opset = 1, .inputs = 1, .build = build_average_pool},
    {"LpPool", .since_opset = 2, .inputs = 1, .limits = "`p` is at most 64",
     .build = build_norm_pool},
    {"GlobalLpPool", .since_opset = 2, .inputs = 1, .limits = "`p` is at most 64",
     .build = build_global_norm_pool},
    {"LRN", .since_opset = 1, .inputs = 1, .follows_layout = true, .build = build_response_norm},
    {0},
};
