/* Rewrites (a * s) @ (b * t) as (a @ b) * (s * t), for constants s and t and run-time a and b.
 * Exporters scale attention's queries and keys so, which would cost a pass over each. */
#include <math.h>

#include "graph/move.h"
#include "graph/passes.h"
#include "graph/pattern.h"

/* For each operand. Their product then stays far inside float32's range. */
enum { MAX_SCALES = 2 };

/* NaN for anything but a scalar that is known now. */
static double scalar_of(const loom_layer *layer, const loom_expr *expr) {
  if (expr->kind == LOOM_EXPR_REAL)
    return expr->real;
  const loom_edge *edge = expr->kind == LOOM_EXPR_READ ? layer->edges[expr->read.tensor] : NULL;
  if (edge == NULL || edge->data == NULL || loom_shape_count(&edge->shape) != 1)
    return NAN;
  return *(const float *)edge->data;
}

/* What a layer scales, with the factor; NULL if it does anything else. */
static loom_edge *find_scaled(const loom_layer *layer, double *factor) {
  const loom_tensor *stage = loom_last_stage(&layer->compute);
  const loom_expr *value = stage->values[0];
  bool divides = loom_is_binary(value, LOOM_DIV);
  if (loom_only_result(layer) == NULL || stage->reduction.rank > 0 ||
      stage->dtypes[0] != LOOM_FLOAT32 || (!divides && !loom_is_binary(value, LOOM_MUL)))
    return NULL;
  bool scalar_first = !divides && !isnan(scalar_of(layer, value->binary.left));
  const loom_expr *read = scalar_first ? value->binary.right : value->binary.left;
  double scalar = scalar_of(layer, scalar_first ? value->binary.left : value->binary.right);
  *factor = divides ? 1 / scalar : scalar;
  /* A factor far from 1 may be there to keep the sum in range. */
  if (!(fabs(*factor) > 0x1p-10 && fabs(*factor) < 0x1p10) || read->kind != LOOM_EXPR_READ ||
      !loom_is_in_place(&layer->compute, stage, read))
    return NULL;
  return layer->edges[read->read.tensor];
}

/* Takes the scales out of the chain of moves that leads to an operand, and gives their factor. */
static double take_scales(loom_layer *reader, int tensor) {
  double total = 1;
  for (int taken = 0; taken < MAX_SCALES && loom_has_one_use(reader->edges[tensor]);) {
    loom_layer *writer = reader->edges[tensor]->writer;
    if (loom_is_move(writer)) {
      reader = writer;
      tensor = 0;
      continue;
    }
    double factor = 1;
    loom_edge *unscaled = writer == NULL ? NULL : find_scaled(writer, &factor);
    if (unscaled == NULL || unscaled->data != NULL)
      break;
    reader->edges[tensor] = unscaled;
    total *= factor;
    taken++;
  }
  return total;
}

static bool multiplies_two_inputs(const loom_layer *layer) {
  const loom_tensor *tensors = layer->compute.tensors;
  const loom_expr *factors[2];
  return layer->kind == LOOM_LAYER_OTHER && layer->compute.tensor_count == 3 &&
         tensors[0].role == LOOM_ROLE_INPUT && tensors[1].role == LOOM_ROLE_INPUT &&
         loom_factors_of(&tensors[2], factors) && loom_is_product(&tensors[2]) &&
         factors[0]->read.tensor != factors[1]->read.tensor &&
         loom_about(factors[0])->tensors != 3 && loom_about(factors[1])->tensors != 3;
}

static void hoist(loom_layer *layer) {
  double factor = take_scales(layer, 0);
  factor *= take_scales(layer, 1);
  if (factor == 1)
    return;
  loom_shape shape = layer->compute.tensors[2].shape;
  const loom_expr *sum = loom_layer_broadcast(layer, 2, &shape);
  int scaled = loom_layer_map(layer, "scale", &shape,
                              loom_mul(layer->builder, sum, loom_real(layer->builder, factor)));
  if (loom_layer_failed(layer))
    return;
  layer->compute.tensors[2].role = LOOM_ROLE_INTERNAL;
  loom_compute_mark_output(layer->builder, &layer->compute, scaled);
  layer->edges[scaled] = layer->edges[2];
  layer->edges[2] = NULL;
}

void loom_hoist_scales(loom_graph *graph) {
  for (loom_layer *layer = graph->first; layer && !loom_layer_failed(layer); layer = layer->next)
    if (multiplies_two_inputs(layer))
      hoist(layer);
}
