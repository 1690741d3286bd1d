/* Operators that rank the elements of a row. Ties are broken by position in every comparison, so
 * that no order of loops changes a result. NaN is treated as NumPy treats it. */
#include <inttypes.h>
#include <math.h>

#include "base/numbers.h"
#include "graph/normalise.h"
#include "onnx/elements.h"
#include "onnx/ops.h"

/* TopK ranks blocks by comparing all pairs. Each round keeps at most a quarter of a block. */
enum { LEAST_BLOCK = 32, BLOCK_PER_WINNER = 4 };
#define MAX_COMPARISONS_PER_ROW 0x1p32

typedef struct ordering {
  bool largest_first, nan_first, later_first;
} ordering;

typedef struct entry {
  const loom_expr *value, *position;
} entry;

static const loom_expr *is_better(loom_builder *builder, ordering order, const loom_expr *a,
                                  const loom_expr *b) {
  const loom_expr *better =
      order.largest_first ? loom_less(builder, b, a) : loom_less(builder, a, b);
  if (a->type.dtype != LOOM_FLOAT32)
    return better;
  const loom_expr *nan = order.nan_first ? a : b, *number = order.nan_first ? b : a;
  const loom_expr *by_nan =
      loom_and(builder, loom_unary(builder, LOOM_NOT, loom_binary(builder, LOOM_EQUAL, nan, nan)),
               loom_binary(builder, LOOM_EQUAL, number, number));
  return loom_binary(builder, LOOM_OR, better, by_nan);
}

static const loom_expr *precedes(loom_builder *builder, ordering order, entry a, entry b) {
  const loom_expr *wins_tie = order.later_first ? loom_less(builder, b.position, a.position)
                                                : loom_less(builder, a.position, b.position);
  const loom_expr *no_worse =
      loom_unary(builder, LOOM_NOT, is_better(builder, order, b.value, a.value));
  return loom_binary(builder, LOOM_OR, is_better(builder, order, a.value, b.value),
                     loom_and(builder, no_worse, wins_tie));
}

static entry side_of(loom_builder *builder, loom_dtype dtype, int side) {
  return (entry){loom_combined(builder, dtype, side, 1),
                 loom_combined(builder, LOOM_INT64, side, 0)};
}

/* The place of the element being computed in its row. */
static const loom_expr *position_in_row(loom_builder *builder, const loom_rows *rows) {
  const loom_expr *position = loom_index(builder, 0);
  for (int axis = 0; axis < rows->whole.rank; axis++)
    if (rows->axes & loom_bit(axis))
      position =
          loom_nested(builder, position, rows->whole.extents[axis], loom_variable(builder, axis));
  return position;
}

/* Adds a stage whose first component is the position of each row's first element in this order. */
static int find_best(loom_onnx_node *node, const loom_rows *rows, ordering order) {
  loom_builder *builder = node->builder;
  loom_dtype dtype = node->inputs[0]->dtype;
  loom_tensor best = {"best", LOOM_ROLE_INTERNAL, loom_rows_shape(rows), .component_count = 2,
                      .dtypes = {LOOM_INT64, dtype}};
  const loom_expr *x = loom_onnx_read(node, node->inputs[0], &rows->whole);
  best.values[0] =
      loom_rows_walk(node->layer, rows, position_in_row(builder, rows), &best.reduction);
  best.values[1] = loom_rows_walk(node->layer, rows, x, &best.reduction);
  if (best.reduction.rank == 0)
    return loom_layer_map(node->layer, best.name, &best.shape, best.values[0]);
  best.identities[0] = loom_index(builder, order.later_first ? -1 : loom_rows_length(rows));
  best.identities[1] =
      loom_cast(builder, dtype, loom_real(builder, order.largest_first ? -INFINITY : INFINITY));
  entry so_far = side_of(builder, dtype, 0), next = side_of(builder, dtype, 1);
  const loom_expr *replaces = precedes(builder, order, next, so_far);
  best.combiners[0] = loom_select(builder, replaces, next.position, so_far.position);
  best.combiners[1] = loom_select(builder, replaces, next.value, so_far.value);
  return loom_compute_add(builder, &node->layer->compute, &best);
}

static loom_edge *find_extreme(loom_onnx_node *node, bool largest) {
  loom_rows rows = {.whole = node->inputs[0]->shape,
                    .drops_axes = loom_onnx_int(node, "keepdims", 1) == 0};
  rows.axes = loom_bit(loom_onnx_axis(node, loom_onnx_int(node, "axis", 0), rows.whole.rank));
  ordering order = {largest, .nan_first = true,
                    .later_first = loom_onnx_int(node, "select_last_index", 0) != 0};
  LOOM_REQUIRE(node, loom_rows_length(&rows) > 0, "the axis is empty");
  loom_shape shape = loom_rows_shape(&rows);
  return loom_onnx_map(node, &shape,
                       loom_layer_broadcast(node->layer, find_best(node, &rows, order), &shape));
}

static loom_edge *build_arg_max(loom_onnx_node *node) {
  return find_extreme(node, true);
}

static loom_edge *build_arg_min(loom_onnx_node *node) {
  return find_extreme(node, false);
}

/* Before opset 13 a row is all the axes from `axis` on. */
static loom_edge *build_hardmax(loom_onnx_node *node) {
  loom_builder *builder = node->builder;
  loom_rows rows = {.whole = node->inputs[0]->shape};
  bool flattens = node->opset < 13;
  int axis = loom_onnx_axis(node, loom_onnx_int(node, "axis", flattens ? 1 : -1), rows.whole.rank);
  rows.axes = flattens ? loom_axes_from(axis, rows.whole.rank) : loom_bit(axis);
  int best = find_best(node, &rows, (ordering){.largest_first = true, .nan_first = true});
  const loom_expr *is_best = loom_binary(builder, LOOM_EQUAL, position_in_row(builder, &rows),
                                         loom_layer_broadcast(node->layer, best, &rows.whole));
  return loom_onnx_map(node, &rows.whole, loom_cast(builder, LOOM_FLOAT32, is_best));
}

/* The elements that may still be among the first k. Equal ones stay in their first order. */
typedef struct contest {
  loom_onnx_node *node;
  ordering order;
  int axis;
  int64_t k, block;
  loom_shape shape;
  loom_edge *values, *origins; /* `origins` is NULL before the first round */
} contest;

/* A position in one block, for each step of a sum over that block. */
typedef struct member {
  const loom_expr *position, *exists;
} member;

static member member_of(const contest *self, const loom_expr *block) {
  loom_builder *builder = self->node->builder;
  int64_t length = self->shape.extents[self->axis];
  const loom_expr *position =
      loom_nested(builder, block, self->block, loom_variable(builder, self->shape.rank));
  if (length % self->block == 0)
    return (member){position, loom_integer(builder, LOOM_BOOL, true)};
  return (member){loom_min(builder, position, loom_index(builder, length - 1)),
                  loom_below(builder, position, length)};
}

/* How many of its block precede each element. */
static loom_edge *rank_in_blocks(const contest *self) {
  loom_onnx_node *node = self->node;
  loom_builder *builder = node->builder;
  entry own = {.position = loom_variable(builder, self->axis)};
  member other = member_of(self, loom_over(builder, own.position, self->block));
  own.value = loom_onnx_along(node, self->values, self->axis, own.position);
  entry rival = {loom_onnx_along(node, self->values, self->axis, other.position), other.position};
  const loom_expr *loses =
      loom_and(builder, other.exists, precedes(builder, self->order, rival, own));
  return loom_onnx_sum(node, "rank", &self->shape, self->block,
                       loom_cast(builder, LOOM_INT64, loses));
}

/* The positions of each block's first k, in order. */
static loom_edge *find_winners(const contest *self, loom_edge *ranks, const loom_shape *shape) {
  loom_onnx_node *node = self->node;
  loom_builder *builder = node->builder;
  const loom_expr *place = loom_variable(builder, self->axis), *k = loom_index(builder, self->k);
  member other = member_of(self, loom_div(builder, place, k));
  const loom_expr *has_rank =
      loom_binary(builder, LOOM_EQUAL, loom_onnx_along(node, ranks, self->axis, other.position),
                  loom_mod(builder, place, k));
  return loom_onnx_sum(node, "winners", shape, self->block,
                       loom_select(builder, loom_and(builder, other.exists, has_rank),
                                   other.position, loom_index(builder, 0)));
}

static loom_edge *take(const contest *self, loom_edge *from, loom_edge *positions,
                       const loom_shape *shape) {
  loom_onnx_node *node = self->node;
  const loom_expr *position = loom_onnx_read_at(node, positions, loom_layer_here(node->layer));
  position = loom_guard_index(node->builder, position, self->shape.extents[self->axis]);
  return loom_onnx_map(node, shape, loom_onnx_along(node, from, self->axis, position));
}

static void play_round(contest *self) {
  int64_t length = self->shape.extents[self->axis];
  self->block = loom_least(length, self->block);
  loom_shape shape = self->shape;
  shape.extents[self->axis] =
      length / self->block * self->k + loom_least(self->k, length % self->block);
  loom_edge *winners = find_winners(self, rank_in_blocks(self), &shape);
  self->values = take(self, self->values, winners, &shape);
  self->origins = self->origins == NULL ? winners : take(self, self->origins, winners, &shape);
  self->shape = shape;
}

static int64_t read_k(loom_onnx_node *node) {
  if (node->opset < 10)
    return loom_onnx_int(node, "k", -1);
  loom_onnx_list k = loom_onnx_setting(node, "k", 1, 10);
  loom_layer_require(node->layer, k.count == 1, "'k' must be one number");
  return k.items[0];
}

static loom_edge *build_top_k(loom_onnx_node *node) {
  loom_edge *x = node->inputs[0];
  bool largest = loom_onnx_int(node, "largest", 1) != 0;
  contest self = {node, {largest, .nan_first = largest}, .shape = x->shape, .values = x};
  self.axis = loom_onnx_axis(node, loom_onnx_int(node, "axis", -1), x->shape.rank);
  self.k = read_k(node);
  int64_t length = x->shape.extents[self.axis];
  LOOM_REQUIRE(node, self.k >= 0 && self.k <= length,
               "cannot take %" PRId64 " of %" PRId64 " elements", self.k, length);
  if (self.k == 0 || loom_shape_count(&x->shape) == 0) {
    self.shape.extents[self.axis] = self.k;
    loom_onnx_set_output(node, 1, loom_onnx_empty(node, LOOM_INT64, &self.shape));
    return loom_onnx_empty(node, x->dtype, &self.shape);
  }
  self.block = loom_least(length, loom_most(LEAST_BLOCK, BLOCK_PER_WINNER * self.k));
  if ((double)length * (double)self.block > MAX_COMPARISONS_PER_ROW)
    return loom_onnx_refuse(node, "so large a 'k' on so long an axis");
  do
    play_round(&self);
  while (self.shape.extents[self.axis] > self.k);
  loom_onnx_set_output(node, 1, self.origins);
  return self.values;
}

const loom_onnx_op loom_onnx_order_ops[] = {
    {"ArgMax", .since_opset = 1, .inputs = 1, .any_type = true, .takes_empty = true,
     .build = build_arg_max},
    {"ArgMin", .since_opset = 1, .inputs = 1, .any_type = true, .takes_empty = true,
     .build = build_arg_min},
    {"Hardmax", .since_opset = 1, .inputs = 1, .follows_layout = true, .takes_empty = true,
     .build = build_hardmax},
    /* sorted=0 allows any order, and so the sorted one. */
    {"TopK", .since_opset = 1, .inputs = 1, .optional_inputs = 1, .any_type = true,
     .takes_empty = true, .ignores = {"sorted"},
     .limits = "`k` is a constant; n * min(n, 4k) is at most 2^32 on an axis of n",
     .build = build_top_k},
    {0},
};
