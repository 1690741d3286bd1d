/* Operators that cut tensors, join them, and add or mask their margins. */
#include <inttypes.h>

#include "base/numbers.h"
#include "onnx/movement.h"

/* The parts that one layer joins. A longer list is joined in groups first. */
enum { MAX_PARTS = 48 };

static int64_t place_within(int64_t place, int64_t extent, int64_t lowest, int64_t highest) {
  return loom_least(loom_most(place < 0 ? place + extent : place, lowest), highest);
}

static loom_edge *build_slice(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  loom_edge *x = node->inputs[0];
  loom_onnx_list starts = loom_onnx_setting(node, "starts", 1, 10);
  loom_onnx_list ends = loom_onnx_setting(node, "ends", 2, 10);
  loom_onnx_list axes = loom_onnx_setting(node, "axes", 3, 10);
  loom_onnx_list steps = loom_onnx_setting(node, "steps", 4, 1);
  loom_onnx_axes(node, &axes, x->shape.rank);
  LOOM_REQUIRE(node, starts.given && ends.given, "'starts' or 'ends' is missing");
  LOOM_REQUIRE(node,
               ends.count == starts.count && (axes.count == 0 || axes.count == starts.count) &&
                   (steps.count == 0 || steps.count == starts.count),
               "'starts', 'ends', 'axes' and 'steps' differ in length");
  loom_shape shape = x->shape;
  loom_point source = loom_layer_here(node->layer);
  bool reverses = false;
  for (int i = 0; i < starts.count; i++) {
    int axis = loom_onnx_axis(node, axes.count > 0 ? axes.items[i] : i, shape.rank);
    int64_t extent = shape.extents[axis], step = steps.count > 0 ? steps.items[i] : 1;
    LOOM_REQUIRE(node, step != 0, "a step cannot be 0");
    if (extent == 0)
      continue;
    step = loom_least(loom_most(step, -extent), extent);
    int64_t back = step < 0, start = place_within(starts.items[i], extent, 0, extent - back);
    int64_t distance = place_within(ends.items[i], extent, -back, extent - back) - start;
    shape.extents[axis] =
        loom_most(0, back ? loom_ceil_div(-distance, -step) : loom_ceil_div(distance, step));
    source.at[axis] = loom_shifted(builder, loom_times(builder, source.at[axis], step), start);
    reverses = reverses || back;
  }
  bool keeps_all = !reverses && loom_shape_equal(&shape, &x->shape);
  return keeps_all ? x : loom_onnx_move(node, x, &shape, source);
}

/* The extent of each output, or NULL on failure. The list may be of any length. */
static const int64_t *read_split(loom_onnx_node *node, int64_t extent) {
  int64_t count = node->output_count;
  int64_t *sizes = loom_builder_alloc(node->builder, (size_t)count, sizeof *sizes);
  const loom_edge *input = node->inputs[1];
  const Onnx__AttributeProto *attribute =
      node->opset >= 13
          ? NULL
          : loom_onnx_attribute(node, "split", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS);
  int64_t given = attribute != NULL ? (int64_t)attribute->n_ints : 0;
  if (input != NULL && loom_onnx_data(node, 1) != NULL &&
      loom_onnx_check_indices(node, input, NULL, 0))
    given = loom_shape_count(&input->shape);
  LOOM_REQUIRE(node, node->opset < 18 || loom_onnx_int(node, "num_outputs", count) == count,
               "'num_outputs' differs from its %" PRId64 " outputs", count);
  LOOM_REQUIRE(node, given == 0 || given == count, "'split' needs %" PRId64 " values", count);
  LOOM_REQUIRE(node, given > 0 || node->opset >= 18 || extent % count == 0,
               "%" PRId64 " does not split into %" PRId64 " equal parts", extent, count);
  int64_t left = extent;
  for (int64_t i = 0; i < count; i++) {
    if (given == 0)
      sizes[i] = loom_least(left, loom_ceil_div(extent, count));
    else
      sizes[i] = attribute != NULL ? attribute->ints[i] : loom_onnx_integer_at(input, i);
    LOOM_REQUIRE(node, sizes[i] >= 0 && (i + 1 < count ? sizes[i] <= left : sizes[i] == left),
                 "'split' must add up to %" PRId64, extent);
    left -= sizes[i];
  }
  return sizes;
}

static loom_edge *build_split(loom_onnx_node *node) {
  loom_edge *x = node->inputs[0], *first = NULL;
  loom_shape shape = x->shape;
  int axis = loom_onnx_axis(node, loom_onnx_int(node, "axis", 0), shape.rank);
  const int64_t *sizes = read_split(node, shape.extents[axis]);
  if (sizes == NULL || node->output_count == 1)
    return x;
  int64_t start = 0;
  for (int i = 0; i < node->output_count; start += sizes[i++]) {
    loom_point source = loom_layer_here(node->layer);
    source.at[axis] = loom_shifted(node->builder, source.at[axis], start);
    shape.extents[axis] = sizes[i];
    if (i == 0)
      first = loom_onnx_move(node, x, &shape, source);
    else if (loom_onnx_wants(node, i))
      loom_onnx_set_output(node, i, loom_onnx_move(node, x, &shape, source));
  }
  return first;
}

/* Chooses among parts by halves. The first begins at `start`. */
static const loom_expr *choose_part(loom_onnx_node *node, int axis, loom_edge *const *parts,
                                    int count, int64_t start) {
  loom_builder *builder = node->builder;
  const loom_expr *index = loom_variable(builder, axis);
  if (count == 1) {
    loom_point source = loom_layer_here(node->layer);
    source.at[axis] = loom_shifted(builder, index, -start);
    return loom_onnx_read_at(node, parts[0], source);
  }
  int half = count / 2;
  int64_t middle = start;
  for (int i = 0; i < half; i++)
    middle += parts[i]->shape.extents[axis];
  const loom_expr *lower = choose_part(node, axis, parts, half, start);
  const loom_expr *upper = choose_part(node, axis, parts + half, count - half, middle);
  return loom_select(builder, loom_below(builder, index, middle), lower, upper);
}

static loom_edge *join(loom_onnx_node *node, int axis, loom_edge **parts, int count) {
  while (count > MAX_PARTS) {
    int groups = 0;
    for (int i = 0; i < count; i += MAX_PARTS)
      parts[groups++] = join(node, axis, parts + i, (int)loom_least(MAX_PARTS, count - i));
    count = groups;
  }
  if (loom_layer_failed(node->layer) || count == 1)
    return parts[0];
  loom_shape shape = parts[0]->shape;
  for (int i = 1; i < count; i++)
    shape.extents[axis] += parts[i]->shape.extents[axis];
  return loom_onnx_map(node, &shape, choose_part(node, axis, parts, count, 0));
}

static loom_edge *build_concat(loom_onnx_node *node) {
  int64_t given = loom_onnx_int(node, "axis", INT64_MIN);
  loom_edge **parts = loom_builder_alloc(node->builder, (size_t)node->input_count, sizeof *parts);
  LOOM_REQUIRE(node, given != INT64_MIN, "'axis' is missing");
  int count = 0;
  for (int i = 0; i < node->input_count; i++)
    if (loom_shape_count(&node->inputs[i]->shape) > 0)
      parts[count++] = node->inputs[i];
  /* Beside others, empty parts may have any shape, as exporters start from an empty list. */
  for (int i = 0, all_empty = count == 0; all_empty && i < node->input_count; i++)
    parts[count++] = node->inputs[i];
  loom_shape shape = parts[0]->shape;
  int axis = loom_onnx_axis(node, given, shape.rank);
  for (int i = 1; i < count; i++) {
    shape.extents[axis] = parts[i]->shape.extents[axis];
    LOOM_REQUIRE(node, loom_shape_equal(&parts[i]->shape, &shape),
                 "cannot join %s and %s along axis %d",
                 loom_shape_text(node->builder, &parts[0]->shape),
                 loom_shape_text(node->builder, &parts[i]->shape), axis);
    LOOM_REQUIRE(node, parts[i]->dtype == parts[0]->dtype, "cannot join %s and %s",
                 loom_dtype_name(parts[0]->dtype), loom_dtype_name(parts[i]->dtype));
  }
  return join(node, axis, parts, count);
}

typedef enum pad_mode { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP } pad_mode;

static loom_edge *pad_with(loom_onnx_node *node, const loom_shape *shape, const int64_t *before,
                           const loom_expr *fill) {
  if (loom_shape_count(&node->inputs[0]->shape) == 0)
    return loom_onnx_map(node, shape, fill);
  int x = loom_layer_operand(node->layer, node->inputs[0]);
  return loom_onnx_finish(node, loom_layer_pad(node->layer, x, shape, before, fill));
}

/* Negative padding is cut off first, so that the margins repeat only what is left. */
static loom_edge *pad_from_within(loom_onnx_node *node, const loom_shape *shape,
                                  const int64_t *before, pad_mode mode) {
  loom_builder *builder = node->builder;
  loom_edge *x = node->inputs[0];
  loom_point source = loom_layer_here(node->layer);
  for (int axis = 0; axis < shape->rank && loom_shape_count(shape) != 0; axis++) {
    int64_t cut = loom_most(0, -before[axis]);
    int64_t kept = loom_least(x->shape.extents[axis], shape->extents[axis] - before[axis]) - cut;
    LOOM_REQUIRE(node, kept > 0, "nothing is left of axis %d to pad it with", axis);
    const loom_expr *index = loom_shifted(builder, source.at[axis], -before[axis] - cut);
    if (kept < shape->extents[axis])
      index = mode == PAD_REFLECT ? loom_mirrored(builder, index, kept, false)
              : mode == PAD_EDGE  ? loom_clamped(builder, index, kept)
                                  : loom_modulo(builder, index, kept);
    source.at[axis] = loom_shifted(builder, index, cut);
  }
  return loom_onnx_move(node, x, shape, source);
}

static loom_edge *build_pad(loom_onnx_node *node) {
  pad_mode mode = (pad_mode)loom_onnx_choice(
      node, "mode", (const char *[]){"constant", "reflect", "edge", "wrap", NULL});
  float old_value = node->opset < 11 ? loom_onnx_float(node, "value", 0) : 0;
  loom_edge *x = node->inputs[0], *value = node->inputs[2];
  loom_shape shape = x->shape;
  loom_onnx_list pads = loom_onnx_setting(node, "pads", 1, 11);
  loom_onnx_list axes = loom_onnx_setting(node, "axes", 3, 18);
  loom_onnx_axes(node, &axes, shape.rank);
  int count = axes.given ? axes.count : shape.rank;
  LOOM_REQUIRE(node, pads.count == 2 * count, "'pads' needs %d values", 2 * count);
  bool changes = false;
  for (int i = 0; i < pads.count; i++) {
    LOOM_REQUIRE(node, pads.items[i] > -LOOM_MAX_ELEMENTS && pads.items[i] < LOOM_MAX_ELEMENTS,
                 "'pads' cannot hold %" PRId64, pads.items[i]);
    changes = changes || pads.items[i] != 0;
  }
  int64_t before[LOOM_MAX_RANK] = {0};
  for (int i = 0; i < count; i++) {
    int axis = axes.given ? loom_onnx_axis(node, axes.items[i], shape.rank) : i;
    before[axis] = pads.items[i];
    shape.extents[axis] += pads.items[i] + pads.items[i + count];
    LOOM_REQUIRE(node, shape.extents[axis] >= 0, "'pads' takes more than all of axis %d", axis);
  }
  if (!changes)
    return x;
  if (mode != PAD_CONSTANT)
    return pad_from_within(node, &shape, before, mode);
  if (value == NULL || loom_shape_count(&value->shape) == 0)
    return pad_with(node, &shape, before,
                    node->opset < 11 ? loom_real(node->builder, old_value)
                                     : loom_zero(node->builder, x->dtype));
  return pad_with(node, &shape, before, loom_onnx_read_only_element(node, value));
}

static loom_edge *build_center_crop_pad(loom_onnx_node *node) {
  loom_shape shape = node->inputs[0]->shape;
  loom_onnx_list extents = loom_onnx_setting(node, "shape", 1, 1),
                 axes = loom_onnx_ints(node, "axes");
  loom_onnx_axes(node, &axes, shape.rank);
  int count = axes.given ? axes.count : shape.rank;
  LOOM_REQUIRE(node, extents.count == count, "'shape' needs %d values", count);
  int64_t before[LOOM_MAX_RANK] = {0};
  for (int i = 0; i < count; i++) {
    int axis = axes.given ? loom_onnx_axis(node, axes.items[i], shape.rank) : i;
    LOOM_REQUIRE(node, extents.items[i] >= 0 && extents.items[i] <= LOOM_MAX_ELEMENTS,
                 "'shape' cannot hold %" PRId64, extents.items[i]);
    before[axis] = (extents.items[i] - shape.extents[axis]) / 2;
    shape.extents[axis] = extents.items[i];
  }
  return pad_with(node, &shape, before, loom_zero(node->builder, node->inputs[0]->dtype));
}

/* The diagonal is kept near the matrix, so that no sum with it can overflow. */
static const loom_expr *read_diagonal(loom_onnx_node *node, int64_t rows, int64_t columns) {
  loom_builder *builder = node->builder;
  loom_edge *k = node->inputs[1];
  if (k == NULL || !loom_onnx_check_indices(node, k, NULL, 0))
    return loom_index(builder, 0);
  const loom_expr *diagonal =
      k->data != NULL && loom_shape_count(&k->shape) == 1
          ? loom_index(builder, loom_onnx_integer_at(k, 0))
          : loom_cast(builder, LOOM_INT64, loom_onnx_read_only_element(node, k));
  return loom_min(builder, loom_max(builder, diagonal, loom_index(builder, -rows)),
                  loom_index(builder, columns));
}

static loom_edge *build_triangle(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  loom_edge *x = node->inputs[0];
  int row = x->shape.rank - 2, column = row + 1;
  bool upper = loom_onnx_int(node, "upper", 1) != 0;
  LOOM_REQUIRE(node, row >= 0, "the input must have at least 2 axes");
  const loom_expr *value = loom_onnx_read(node, x, &x->shape);
  const loom_expr *diagonal = read_diagonal(node, x->shape.extents[row], x->shape.extents[column]);
  const loom_expr *border = loom_add(builder, loom_variable(builder, row), diagonal);
  const loom_expr *here = loom_variable(builder, column);
  const loom_expr *kept = loom_less_equal(builder, upper ? border : here, upper ? here : border);
  return loom_onnx_map(node, &x->shape,
                       loom_select(builder, kept, value, loom_zero(builder, x->dtype)));
}

const loom_onnx_op loom_onnx_slice_ops[] = {
    {"Slice", .since_opset = 1, .inputs = 1, .any_type = true, .moves = true, .takes_empty = true,
     .follows_layout = true, .build = build_slice},
    {"Slice", .since_opset = 10, .inputs = 3, .optional_inputs = 2, .any_type = true, .moves = true,
     .takes_empty = true, .follows_layout = true, .limits = "bounds, axes and steps are constants",
     .build = build_slice},
    {"Split", .since_opset = 2, .inputs = 1, .any_type = true, .moves = true, .takes_empty = true,
     .follows_layout = true, .build = build_split},
    {"Split", .since_opset = 13, .inputs = 1, .optional_inputs = 1, .any_type = true, .moves = true,
     .takes_empty = true, .follows_layout = true, .limits = "`split` is a constant",
     .build = build_split},
    {"Concat", .since_opset = 4, .inputs = 1, .variadic = true, .takes_long_lists = true,
     .any_type = true, .takes_empty = true, .follows_layout = true, .build = build_concat},
    {"Pad", .since_opset = 2, .inputs = 1, .takes_empty = true, .follows_layout = true,
     .build = build_pad},
    {"Pad", .since_opset = 11, .inputs = 2, .optional_inputs = 2, .any_type = true,
     .takes_empty = true, .follows_layout = true, .limits = "`pads` and `axes` are constants",
     .build = build_pad},
    {"CenterCropPad", .since_opset = 18, .inputs = 2, .any_type = true, .takes_empty = true,
     .follows_layout = true, .limits = "`shape` is a constant", .build = build_center_crop_pad},
    {"Trilu", .since_opset = 14, .inputs = 1, .optional_inputs = 1, .any_type = true, .moves = true,
     .takes_empty = true, .follows_layout = true, .build = build_triangle},
    {0},
};
