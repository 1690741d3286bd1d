/* Describes moves by their strides. */
#include "graph/move.h"

#include "expr/simplify.h"
#include "graph/indices.h"

bool loom_is_move(const loom_layer *layer) {
  if (layer == NULL || layer->compute.tensor_count != 2)
    return false;
  const loom_tensor *stage = &layer->compute.tensors[1];
  if (!loom_is_placeholder(&layer->compute.tensors[0]) || stage->reduction.rank > 0 ||
      stage->values[0]->kind != LOOM_EXPR_READ)
    return false;
  for (int axis = 0; axis < stage->values[0]->read.rank; axis++)
    if (loom_about(stage->values[0]->read.indices[axis])->tensors != 0)
      return false;
  return true;
}

/* Finds an axis, and the length of an inner part of it, that would spare a division. */
static bool find_split(const loom_expr *expr, const loom_shape *shape, int *axis, int64_t *inner) {
  const loom_expr *children[LOOM_MAX_CHILDREN];
  for (int i = 0, count = loom_expr_children(expr, children); i < count; i++)
    if (find_split(children[i], shape, axis, inner))
      return true;
  if (!loom_is_binary(expr, LOOM_DIV) && !loom_is_binary(expr, LOOM_MOD))
    return false;
  loom_linear sum;
  loom_linear_from(expr->binary.left, &sum);
  int64_t divisor = expr->binary.right->integer;
  for (int i = 0; i < sum.count; i++) {
    loom_term term = sum.terms[i];
    if (term.atom->kind != LOOM_EXPR_VARIABLE || divisor % term.coefficient != 0)
      continue;
    *axis = term.atom->variable;
    *inner = divisor / term.coefficient;
    if (*inner > 1 && *inner < shape->extents[*axis] && shape->extents[*axis] % *inner == 0)
      return true;
  }
  return false;
}

static const loom_expr *split_axis(loom_builder *builder, const loom_expr *offset,
                                   loom_shape *shape, int split, int64_t inner) {
  const loom_expr *values[LOOM_MAX_RANK] = {0};
  for (int axis = shape->rank++ - 1; axis > split; axis--) {
    values[axis] = loom_variable(builder, axis + 1);
    shape->extents[axis + 1] = shape->extents[axis];
  }
  values[split] = loom_add(builder, loom_times(builder, loom_variable(builder, split), inner),
                           loom_variable(builder, split + 1));
  shape->extents[split] /= inner;
  shape->extents[split + 1] = inner;
  return loom_substitute(builder, offset, values, LOOM_MAX_RANK);
}

static const loom_expr *simplify_over(loom_builder *builder, const loom_shape *shape,
                                      const loom_expr *expr) {
  loom_knowledge known = {0};
  for (int axis = 0; axis < shape->rank; axis++)
    loom_know_extent(&known, axis, shape->extents[axis]);
  return loom_simplify(builder, &known, expr);
}

static bool find_strides(loom_builder *builder, const loom_expr *offset, loom_strided *strided) {
  int axis = 0;
  int64_t inner = 0;
  offset = simplify_over(builder, &strided->shape, offset);
  while (strided->shape.rank < LOOM_MAX_RANK && find_split(offset, &strided->shape, &axis, &inner))
    offset = simplify_over(builder, &strided->shape,
                           split_axis(builder, offset, &strided->shape, axis, inner));
  loom_linear sum;
  loom_linear_from(offset, &sum);
  strided->offset = sum.constant;
  for (int i = 0; i < sum.count; i++) {
    if (sum.terms[i].atom->kind != LOOM_EXPR_VARIABLE)
      return false;
    strided->strides[sum.terms[i].atom->variable] = sum.terms[i].coefficient;
  }
  return builder->status == LOOM_OK;
}

bool loom_move_strides(const loom_layer *move, loom_strided *strided) {
  const loom_tensor *source = &move->compute.tensors[0], *stage = &move->compute.tensors[1];
  loom_arena arena = {0};
  loom_error error;
  loom_builder builder = {.arena = &arena, .error = &error};
  *strided =
      (loom_strided){.shape = stage->shape, .source_count = loom_shape_count(&source->shape)};
  bool found = find_strides(
      &builder, loom_flatten(&builder, &source->shape, stage->values[0]->read.indices), strided);
  loom_arena_clear(&arena);
  return found;
}

bool loom_strided_is_dense(const loom_strided *strided) {
  int64_t stride = 1;
  for (int axis = strided->shape.rank - 1; axis >= 0; axis--) {
    if (strided->shape.extents[axis] > 1 && strided->strides[axis] != stride)
      return false;
    stride *= strided->shape.extents[axis];
  }
  return true;
}

/* Of those longer than 1; -1 for none. */
static int axis_with_stride(const loom_strided *strided, int64_t stride) {
  for (int axis = 0; axis < strided->shape.rank; axis++)
    if (strided->shape.extents[axis] > 1 && strided->strides[axis] == stride)
      return axis;
  return -1;
}

bool loom_strided_is_bijective(const loom_strided *strided) {
  int64_t covered = 1;
  for (int axis = axis_with_stride(strided, 1); axis >= 0;
       axis = axis_with_stride(strided, covered))
    covered *= strided->shape.extents[axis];
  return covered == strided->source_count && covered == loom_shape_count(&strided->shape);
}

const loom_expr *loom_strided_offset(loom_builder *builder, const loom_strided *strided) {
  const loom_expr *offset = loom_index(builder, strided->offset);
  for (int axis = 0; axis < strided->shape.rank; axis++)
    offset = loom_add(builder, offset,
                      loom_times(builder, loom_variable(builder, axis), strided->strides[axis]));
  return offset;
}

const loom_expr *loom_strided_invert(loom_builder *builder, const loom_strided *strided,
                                     const loom_expr *offset) {
  if (loom_strided_is_dense(strided))
    return offset;
  loom_point point;
  for (int axis = 0; axis < LOOM_MAX_RANK; axis++)
    point.at[axis] = loom_index(builder, 0);
  int64_t covered = 1;
  for (int axis = axis_with_stride(strided, 1); axis >= 0;
       axis = axis_with_stride(strided, covered)) {
    point.at[axis] = loom_modulo(builder, offset, strided->shape.extents[axis]);
    offset = loom_over(builder, offset, strided->shape.extents[axis]);
    covered *= strided->shape.extents[axis];
  }
  return loom_flatten(builder, &strided->shape, point.at);
}

loom_point loom_point_at(loom_builder *builder, const loom_shape *shape, const loom_expr *offset) {
  loom_point point = {0};
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    point.at[axis] = loom_modulo(builder, offset, shape->extents[axis]);
    offset = loom_over(builder, offset, shape->extents[axis]);
  }
  return point;
}
