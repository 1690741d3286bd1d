/* Applies layouts to a compute: to each tensor's shape, its stage's axes and every read of it. */
#include "graph/layout.h"

loom_layout loom_channels_last(int rank) {
  loom_layout layout = {.permuted = rank > 2};
  for (int axis = 1; axis < rank; axis++)
    layout.axes[axis] = axis + 1 < rank ? axis + 1 : 1;
  return layout;
}

static int logical_axis(const loom_layout *layout, int stored_axis) {
  return layout->permuted ? layout->axes[stored_axis] : stored_axis;
}

loom_shape loom_layout_shape(const loom_layout *layout, const loom_shape *logical) {
  loom_shape stored = {.rank = logical->rank};
  for (int axis = 0; axis < stored.rank; axis++)
    stored.extents[axis] = logical->extents[logical_axis(layout, axis)];
  return stored;
}

static const loom_expr *permute_reads(loom_builder *builder, const loom_expr *expr, void *layouts) {
  expr = loom_expr_map(builder, expr, permute_reads, layouts);
  if (expr->kind != LOOM_EXPR_READ)
    return expr;
  const loom_layout *layout = (const loom_layout *)layouts + expr->read.tensor;
  const loom_expr *indices[LOOM_MAX_RANK];
  for (int axis = 0; axis < expr->read.rank; axis++)
    indices[axis] = expr->read.indices[logical_axis(layout, axis)];
  return loom_read(builder, expr->type.dtype, expr->read.tensor, expr->read.component,
                   expr->read.rank, indices);
}

void loom_layout_apply(loom_builder *builder, loom_compute *compute, const loom_layout *layouts) {
  for (int t = 0; t < compute->tensor_count && builder->status == LOOM_OK; t++) {
    loom_tensor *tensor = &compute->tensors[t];
    tensor->shape = loom_layout_shape(&layouts[t], &tensor->shape);
    if (loom_is_placeholder(tensor))
      continue;
    const loom_expr *moved[LOOM_MAX_RANK];
    for (int axis = 0; axis < tensor->shape.rank; axis++)
      moved[logical_axis(&layouts[t], axis)] = loom_variable(builder, axis);
    for (int c = 0; c < tensor->component_count; c++) {
      const loom_expr *value = permute_reads(builder, tensor->values[c], (void *)layouts);
      tensor->values[c] = loom_substitute(builder, value, moved, tensor->shape.rank);
    }
  }
}
