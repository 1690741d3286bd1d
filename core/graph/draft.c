/* Copies stages into a draft, and rewrites their reads on the way. */
#include "graph/draft.h"

#include <string.h>

#include "expr/simplify.h"
#include "graph/indices.h"
#include "graph/move.h"
#include "graph/pattern.h"

typedef struct copier {
  loom_layer *draft;
  const loom_layer *source;
  const loom_change *change;
  uint64_t reshaped; /* the source's stages that take the change's shape */
  int numbers[LOOM_MAX_TENSORS];
  loom_shape shape; /* of the stage being copied */
  bool is_reshaping;
  loom_knowledge known;
} copier;

/* An element of an edge, which is seen in some shape from some offset on. */
typedef struct element {
  const loom_tensor *placeholder;
  loom_edge *edge;
  int64_t offset;
  loom_shape shape;
  loom_point point;
} element;

void loom_draft_start(loom_draft *draft, const loom_layer *like) {
  draft->builder = (loom_builder){.arena = like->builder->arena, .error = &draft->error};
  draft->layer = (loom_layer){.builder = &draft->builder, .name = like->name, .label = like->label};
}

static element element_of(const loom_layer *layer, int tensor, const loom_expr *const *indices) {
  const loom_tensor *placeholder = &layer->compute.tensors[tensor];
  element made = {placeholder, layer->edges[tensor], layer->offsets[tensor],
                  .shape = placeholder->shape};
  for (int axis = 0; indices != NULL && axis < made.shape.rank; axis++)
    made.point.at[axis] = indices[axis];
  return made;
}

/* The same element, with the whole edge seen in another shape. */
static void see_as(loom_builder *builder, element *at, const loom_shape *shape) {
  if (at->offset != 0 || !loom_shape_equal(&at->shape, shape))
    at->point = loom_point_at(
        builder, shape,
        loom_shifted(builder, loom_flatten(builder, &at->shape, at->point.at), at->offset));
  at->shape = *shape;
  at->offset = 0;
}

static void simplify_point(copier *self, element *at) {
  for (int axis = 0; axis < at->shape.rank; axis++)
    at->point.at[axis] = loom_simplify(self->draft->builder, &self->known, at->point.at[axis]);
}

static void see_through(copier *self, element *at) {
  loom_builder *builder = self->draft->builder;
  const loom_layer *move = at->edge->writer;
  const loom_tensor *stage = &move->compute.tensors[1];
  see_as(builder, at, &stage->shape);
  const loom_expr *read = loom_substitute(builder, stage->values[0], at->point.at, at->shape.rank);
  if (builder->status == LOOM_OK)
    *at = element_of(move, 0, read->read.indices);
}

/* Sees two axes as one wherever that spares a division, as x[i / 7, i % 7] is x[i]. */
static void merge_axes(copier *self, element *at) {
  loom_builder *builder = self->draft->builder;
  int rank = at->shape.rank > 0;
  for (int axis = 1; axis < at->shape.rank; axis++) {
    const loom_expr *outer = at->point.at[rank - 1], *inner = at->point.at[axis];
    int64_t extent = at->shape.extents[axis];
    int apart = loom_count_divisions(outer) + loom_count_divisions(inner);
    const loom_expr *both = loom_add(builder, loom_times(builder, outer, extent), inner);
    both = apart > 0 ? loom_simplify(builder, &self->known, both) : both;
    if (loom_count_divisions(both) < apart || (apart > 0 && extent == 1)) {
      at->point.at[rank - 1] = both;
      at->shape.extents[rank - 1] *= extent;
    } else {
      at->point.at[rank] = inner;
      at->shape.extents[rank++] = extent;
    }
  }
  at->shape.rank = rank;
}

/* Schedules know an element-wise read by its having the stage's own shape and variables. */
static void prefer_in_place(copier *self, element *at, bool may_reshape) {
  loom_builder *builder = self->draft->builder;
  if (may_reshape ? loom_shape_count(&at->shape) != loom_shape_count(&self->shape)
                  : !loom_shape_equal(&at->shape, &self->shape))
    return;
  loom_point here = loom_layer_here(self->draft);
  const loom_expr *gap = loom_sub(builder, loom_flatten(builder, &at->shape, at->point.at),
                                  loom_flatten(builder, &self->shape, here.at));
  if (loom_is_integer(loom_simplify(builder, &self->known, gap), 0)) {
    at->shape = self->shape;
    at->point = here;
  }
}

/* The draft's stage that writes an edge, or -1. */
static int find_stage(const loom_layer *draft, const loom_edge *edge) {
  int tensor = loom_find_edge(draft, edge);
  return tensor >= 0 && !loom_is_placeholder(&draft->compute.tensors[tensor]) ? tensor : -1;
}

static int find_placeholder(loom_layer *draft, const element *at) {
  for (int t = 0; t < draft->compute.tensor_count; t++)
    if (draft->edges[t] == at->edge && draft->offsets[t] == at->offset &&
        loom_shape_equal(&draft->compute.tensors[t].shape, &at->shape))
      return t;
  int added =
      loom_compute_placeholder(draft->builder, &draft->compute, at->placeholder->name,
                               at->placeholder->role, at->placeholder->dtypes[0], &at->shape);
  if (!loom_layer_failed(draft)) {
    draft->edges[added] = at->edge;
    draft->offsets[added] = at->offset;
  }
  return added;
}

static const loom_expr *read_edge(copier *self, const loom_expr *read) {
  element at = element_of(self->source, read->read.tensor, read->read.indices);
  bool changes = self->is_reshaping;
  if (self->change->through & loom_bit(read->read.tensor)) {
    see_through(self, &at);
    changes = true;
  }
  int stage = find_stage(self->draft, at.edge);
  if (stage >= 0 && !loom_shape_equal(&at.shape, &self->draft->compute.tensors[stage].shape)) {
    see_as(self->draft->builder, &at, &self->draft->compute.tensors[stage].shape);
    changes = true;
  }
  if (changes) {
    simplify_point(self, &at);
    if (stage < 0)
      merge_axes(self, &at);
    prefer_in_place(self, &at, stage < 0);
  }
  return loom_layer_read(self->draft, stage >= 0 ? stage : find_placeholder(self->draft, &at),
                         at.point);
}

static const loom_expr *copy_reads(loom_builder *builder, const loom_expr *expr, void *context) {
  copier *self = context;
  if (loom_about(expr)->tensors == 0)
    return expr;
  expr = loom_expr_map(builder, expr, copy_reads, self);
  if (expr->kind != LOOM_EXPR_READ)
    return expr;
  int tensor = expr->read.tensor;
  if (loom_is_placeholder(&self->source->compute.tensors[tensor]))
    return read_edge(self, expr);
  element at = element_of(self->source, tensor, expr->read.indices);
  if (self->reshaped & loom_bit(tensor))
    at = (element){.shape = self->shape, .point = loom_layer_here(self->draft)};
  else if (self->is_reshaping)
    simplify_point(self, &at);
  return loom_read(builder, expr->type.dtype, self->numbers[tensor], expr->read.component,
                   at.shape.rank, at.point.at);
}

/* The last stage, and those that only such stages read, in place. */
static uint64_t stages_to_reshape(const loom_compute *compute) {
  int last = compute->tensor_count - 1;
  uint64_t stages = loom_bit(last);
  for (int t = last - 1; t >= 0; t--) {
    bool follows = compute->tensors[t].role == LOOM_ROLE_INTERNAL &&
                   loom_shape_equal(&compute->tensors[t].shape, &compute->tensors[last].shape);
    for (int reader = t + 1; follows && reader <= last; reader++) {
      loom_reads reads;
      loom_stage_reads(&compute->tensors[reader], loom_bit(t), &reads);
      follows = reads.count == 0 ||
                ((stages & loom_bit(reader)) &&
                 loom_reads_in_place(compute, &compute->tensors[reader], loom_bit(t)));
    }
    stages |= follows ? loom_bit(t) : 0;
  }
  return stages;
}

static void reshape_stage(copier *self, loom_tensor *stage) {
  loom_builder *builder = self->draft->builder;
  loom_point point = loom_point_at(builder, &stage->shape, self->change->offset);
  const loom_expr *values[LOOM_MAX_AXES];
  int count = loom_axis_count(stage), rank = stage->shape.rank;
  stage->shape = *self->change->shape;
  for (int axis = 0; axis < count; axis++)
    values[axis] = axis < rank ? loom_simplify(builder, &self->known, point.at[axis])
                               : loom_variable(builder, stage->shape.rank + axis - rank);
  for (int c = 0; c < stage->component_count; c++)
    stage->values[c] = loom_substitute(builder, stage->values[c], values, count);
}

static int copy_stage(copier *self, int tensor) {
  loom_layer *draft = self->draft;
  loom_tensor stage = self->source->compute.tensors[tensor];
  self->is_reshaping = (self->reshaped & loom_bit(tensor)) != 0;
  self->shape = self->is_reshaping ? *self->change->shape : stage.shape;
  for (int axis = 0; axis < self->shape.rank; axis++)
    loom_know_extent(&self->known, axis, self->shape.extents[axis]);
  for (int axis = 0; axis < stage.reduction.rank; axis++)
    loom_know_extent(&self->known, self->shape.rank + axis, stage.reduction.extents[axis]);
  if (self->is_reshaping)
    reshape_stage(self, &stage);
  for (int c = 0; c < stage.component_count; c++)
    stage.values[c] = copy_reads(draft->builder, stage.values[c], self);
  int added = loom_compute_add(draft->builder, &draft->compute, &stage);
  if (!loom_layer_failed(draft))
    draft->edges[added] = self->source->edges[tensor];
  return added;
}

void loom_draft_append(loom_draft *draft, const loom_layer *layer, const loom_change *change) {
  copier self = {.draft = &draft->layer, .source = layer, .change = change};
  if (change->shape != NULL)
    self.reshaped = stages_to_reshape(&layer->compute);
  for (int t = 0; t < layer->compute.tensor_count && !loom_layer_failed(self.draft); t++) {
    if (!loom_is_placeholder(&layer->compute.tensors[t])) {
      self.numbers[t] = copy_stage(&self, t);
    } else if (self.reshaped == 0 && (change->through & loom_bit(t)) == 0 &&
               find_stage(self.draft, layer->edges[t]) < 0) {
      /* It keeps its place. The others are added when a read has settled their shape. */
      element whole = element_of(layer, t, NULL);
      find_placeholder(self.draft, &whole);
    }
  }
}

bool loom_draft_commit(loom_draft *draft, loom_layer *layer) {
  if (loom_layer_failed(&draft->layer) ||
      loom_compute_verify(&draft->layer.compute, &draft->error) != LOOM_OK)
    return false;
  layer->name = draft->layer.name;
  layer->label = draft->layer.label;
  layer->kind = LOOM_LAYER_OTHER;
  layer->compute = draft->layer.compute;
  memcpy(layer->edges, draft->layer.edges, sizeof layer->edges);
  memcpy(layer->offsets, draft->layer.offsets, sizeof layer->offsets);
  return true;
}

uint64_t loom_moved_operands(const loom_layer *layer) {
  uint64_t operands = 0;
  for (int t = 0; t < layer->compute.tensor_count; t++)
    if (loom_is_placeholder(&layer->compute.tensors[t]) && loom_is_move(layer->edges[t]->writer) &&
        !layer->edges[t]->writer->converts)
      operands |= loom_bit(t);
  return operands;
}
