/* Makes one product of neighbours that multiply the same input by constant matrices, as those for
 * attention's queries, keys and values do. Each becomes a move that slices the wide result. */
#include "graph/draft.h"
#include "graph/indices.h"
#include "graph/move.h"
#include "graph/passes.h"
#include "graph/pattern.h"

enum { MAX_MERGED = 8 };

/* A constant's element (k, j) is data[k * row_stride + j * column_stride]. */
typedef struct matrix {
  const float *data;
  int64_t row_stride, column_stride;
} matrix;

/* y[..., j] = sum(k) x[..., k] * weights[k, j] + bias[j] */
typedef struct projection {
  loom_layer *layer;
  const loom_tensor *sum;
  const loom_expr *x;
  matrix weights, bias; /* the bias may have no data */
  int64_t columns;
} projection;

static int column_axis(const projection *of) {
  return of->sum->shape.rank - 1;
}

/* A constant that others use too is left alone, as merging would store it again for each. */
static bool find_matrix(const projection *of, const loom_expr *read, matrix *found) {
  if (read->kind != LOOM_EXPR_READ)
    return false;
  const loom_edge *edge = of->layer->edges[read->read.tensor];
  const loom_compute *compute = &of->layer->compute;
  int column = column_axis(of);
  if (edge == NULL || edge->data == NULL || (edge->shape.rank > 1 && !loom_has_one_use(edge)))
    return false;
  for (int axis = 0; axis < read->read.rank; axis++) {
    const loom_expr *index = read->read.indices[axis];
    if (index->kind == LOOM_EXPR_VARIABLE
            ? index->variable < column && of->sum->shape.extents[index->variable] > 1
            : !loom_is_integer(index, 0))
      return false;
  }
  *found = (matrix){edge->data, loom_read_stride(compute, read, column + 1),
                    loom_read_stride(compute, read, column)};
  return true;
}

static bool find_bias(projection *of, int sum) {
  const loom_compute *compute = &of->layer->compute;
  const loom_tensor *stage = loom_last_stage(compute);
  if (stage == of->sum)
    return true;
  if (stage->reduction.rank > 0 || !loom_is_binary(stage->values[0], LOOM_ADD))
    return false;
  const loom_expr *left = stage->values[0]->binary.left, *right = stage->values[0]->binary.right;
  const loom_expr *read = loom_about(left)->tensors == loom_bit(sum) ? left : right;
  return read->kind == LOOM_EXPR_READ && read->read.tensor == sum &&
         loom_is_in_place(compute, stage, read) &&
         find_matrix(of, read == left ? right : left, &of->bias);
}

static bool find_projection(loom_layer *layer, projection *found) {
  const loom_compute *compute = &layer->compute;
  const loom_edge *result = loom_only_result(layer);
  int sum = 0;
  while (loom_is_placeholder(&compute->tensors[sum]))
    sum++;
  const loom_expr *factors[2];
  *found = (projection){.layer = layer, .sum = &compute->tensors[sum]};
  if (result == NULL || result->is_output || found->sum->reduction.rank != 1 ||
      found->sum->shape.rank == 0 || !loom_factors_of(found->sum, factors))
    return false;
  found->x = factors[0];
  found->columns = found->sum->shape.extents[column_axis(found)];
  return compute->tensors[found->x->read.tensor].role == LOOM_ROLE_INPUT &&
         loom_about(found->x)->tensors == loom_bit(found->x->read.tensor) &&
         (loom_about(found->x)->variables & loom_bit(column_axis(found))) == 0 &&
         find_matrix(found, factors[1], &found->weights) && find_bias(found, sum);
}

static bool share_input(const projection *a, const projection *b) {
  int in_a = a->x->read.tensor, in_b = b->x->read.tensor;
  loom_shape rows = b->sum->shape;
  rows.extents[column_axis(b)] = a->columns;
  return a->layer->edges[in_a] == b->layer->edges[in_b] &&
         a->layer->offsets[in_a] == b->layer->offsets[in_b] && loom_expr_equal(a->x, b->x) &&
         loom_shape_equal(&a->layer->compute.tensors[in_a].shape,
                          &b->layer->compute.tensors[in_b].shape) &&
         loom_shape_equal(&a->sum->shape, &rows) &&
         loom_shape_equal(&a->sum->reduction, &b->sum->reduction);
}

/* The parts' weights or biases, side by side. */
static loom_edge *join_constants(loom_graph *graph, const projection *parts, int count,
                                 const loom_shape *shape) {
  loom_edge *joined = loom_graph_constant(graph, parts[0].layer->name, LOOM_FLOAT32, shape);
  if (joined == NULL)
    return NULL;
  float *to = joined->data;
  for (int64_t k = 0; k < (shape->rank > 1 ? shape->extents[0] : 1); k++) {
    for (int i = 0; i < count; i++) {
      const matrix *from = shape->rank > 1 ? &parts[i].weights : &parts[i].bias;
      for (int64_t j = 0; j < parts[i].columns; j++)
        *to++ = from->data == NULL ? 0 : from->data[k * from->row_stride + j * from->column_stride];
    }
  }
  return joined;
}

static int add_product(loom_layer *wide, const projection *first, const loom_shape *shape,
                       loom_edge *weights) {
  loom_builder *builder = wide->builder;
  int input = first->x->read.tensor;
  loom_compute_add(builder, &wide->compute, &first->layer->compute.tensors[input]);
  wide->edges[0] = first->layer->edges[input];
  wide->offsets[0] = first->layer->offsets[input];
  loom_point at = {{loom_variable(builder, shape->rank), loom_variable(builder, shape->rank - 1)}};
  const loom_expr *weight = loom_layer_read(wide, loom_layer_operand(wide, weights), at);
  const loom_expr *x = loom_compute_read(builder, &wide->compute, 0, first->x->read.indices);
  return loom_layer_reduce(wide, first->sum->name, shape, &first->sum->reduction, LOOM_ADD,
                           loom_mul(builder, x, weight));
}

static void become_slice(const projection *part, loom_edge *wide, int64_t start) {
  loom_layer *layer = part->layer;
  loom_edge *result = loom_only_result(layer);
  *layer = (loom_layer){.builder = layer->builder,
                        .name = layer->name,
                        .label = "slice",
                        .previous = layer->previous,
                        .next = layer->next,
                        .order = layer->order};
  loom_point at = loom_layer_here(layer);
  at.at[column_axis(part)] = loom_shifted(layer->builder, at.at[column_axis(part)], start);
  int stage = loom_layer_map(layer, "slice", &part->sum->shape,
                             loom_layer_read(layer, loom_layer_operand(layer, wide), at));
  loom_compute_mark_output(layer->builder, &layer->compute, stage);
  layer->edges[stage] = result;
}

static void merge(loom_graph *graph, const projection *parts, int count) {
  loom_shape shape = parts[0].sum->shape;
  int64_t columns = 0;
  bool has_bias = false;
  for (int i = 0; i < count; i++) {
    columns += parts[i].columns;
    has_bias |= parts[i].bias.data != NULL;
  }
  shape.extents[shape.rank - 1] = columns;
  loom_edge *weights = join_constants(
      graph, parts, count, &(loom_shape){2, {parts[0].sum->reduction.extents[0], columns}});
  loom_edge *bias = join_constants(graph, parts, count, &(loom_shape){1, {columns}});
  if (weights == NULL || bias == NULL)
    return;
  loom_layer wide = {
      .builder = &graph->builder, .name = parts[0].layer->name, .label = "projections"};
  int stage = add_product(&wide, &parts[0], &shape, weights);
  if (has_bias) {
    const loom_expr *addend = loom_layer_broadcast(&wide, loom_layer_operand(&wide, bias), &shape);
    stage =
        loom_layer_map(&wide, "bias", &shape,
                       loom_add(wide.builder, loom_layer_broadcast(&wide, stage, &shape), addend));
  }
  loom_edge *result = loom_graph_result(graph, &wide, stage, wide.name);
  if (result == NULL)
    return;
  loom_graph_insert(graph, parts[0].layer->previous, &wide);
  int64_t start = 0;
  for (int i = 0; i < count; start += parts[i++].columns)
    become_slice(&parts[i], result, start);
}

/* Only those with no other product between them are merged. Else what each layer of a decoder
 * takes from the encoder would lie at another place in one tensor, and make a task of its own. */
void loom_merge_projections(loom_graph *graph) {
  for (loom_layer *layer = graph->first; layer && !loom_layer_failed(layer); layer = layer->next) {
    projection parts[MAX_MERGED];
    int count = find_projection(layer, &parts[0]);
    for (loom_layer *next = layer->next; next && count > 0 && count < MAX_MERGED;
         next = next->next) {
      if (find_projection(next, &parts[count]) && share_input(&parts[0], &parts[count]))
        count++;
      else if (loom_has_reduction(&next->compute))
        break;
    }
    if (count > 1)
      merge(graph, parts, count);
  }
}
