/* Einsum, as a chain of products of two operands each. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "onnx/elements.h"
#include "onnx/ops.h"

/* A label is the axis of an ellipsis, with the last at FIRST_LETTER - 1, or a letter, capitals
 * first. An implicit output has its labels in this order. */
enum { FIRST_LETTER = LOOM_MAX_RANK, LETTERS = 26, LABEL_COUNT = FIRST_LETTER + 2 * LETTERS };

typedef struct term {
  loom_edge *edge;
  int rank;
  int labels[LOOM_MAX_RANK];
} term;

typedef struct equation {
  loom_onnx_node *node;
  const char *text, *next;
  int64_t extents[LABEL_COUNT];
  int ellipsis_rank; /* the widest of the operands' */
  int count;
  term operands[LOOM_ONNX_MAX_INPUTS], output;
} equation;

static uint64_t labels_of(const term *self) {
  uint64_t labels = 0;
  for (int axis = 0; axis < self->rank; axis++)
    labels |= loom_bit(self->labels[axis]);
  return labels;
}

static void add_label(equation *self, term *to, int label) {
  if (to->rank == LOOM_MAX_RANK)
    loom_onnx_refuse(self->node, "a term with over 8 axes");
  else
    to->labels[to->rank++] = label;
}

static bool require(equation *self, bool holds, const char *fault) {
  return loom_layer_require(self->node->layer, holds, "the equation '%s' %s", self->text, fault);
}

/* -1 for what is no letter. */
static int label_of(char letter) {
  if (letter >= 'A' && letter <= 'Z')
    return FIRST_LETTER + letter - 'A';
  return letter >= 'a' && letter <= 'z' ? FIRST_LETTER + LETTERS + letter - 'a' : -1;
}

static bool accept(equation *self, const char *token) {
  self->next += strspn(self->next, " ");
  bool found = strncmp(self->next, token, strlen(token)) == 0;
  self->next += found ? strlen(token) : 0;
  return found;
}

static term parse_letters(equation *self) {
  term letters = {0};
  while (accept(self, "") && label_of(*self->next) >= 0)
    add_label(self, &letters, label_of(*self->next++));
  return letters;
}

/* term = letters ["..." letters]. The output has no edge. */
static term parse_term(equation *self, loom_edge *edge) {
  term parsed = parse_letters(self);
  parsed.edge = edge;
  if (!accept(self, "..."))
    return parsed;
  term after = parse_letters(self);
  int width = edge == NULL ? self->ellipsis_rank : edge->shape.rank - parsed.rank - after.rank;
  if (width > self->ellipsis_rank)
    self->ellipsis_rank = width;
  for (int label = FIRST_LETTER - width; label < FIRST_LETTER; label++)
    add_label(self, &parsed, label);
  for (int axis = 0; axis < after.rank; axis++)
    add_label(self, &parsed, after.labels[axis]);
  return parsed;
}

/* An axis of 1 broadcasts. */
static void note_extents(equation *self, const term *operand) {
  if (!require(self, operand->rank == operand->edge->shape.rank,
               "does not fit its operands' numbers of axes"))
    return;
  for (int axis = 0; axis < operand->rank; axis++) {
    int64_t *known = &self->extents[operand->labels[axis]];
    int64_t extent = operand->edge->shape.extents[axis];
    loom_layer_require(self->node->layer, *known == 1 || extent == 1 || extent == *known,
                       "the equation '%s' joins an axis of %" PRId64 " with one of %" PRId64,
                       self->text, *known, extent);
    *known = extent == 1 ? *known : extent;
  }
}

/* The ellipsis, then the letters that stand only once. */
static term implicit_output(equation *self) {
  int uses[LABEL_COUNT] = {0};
  for (int i = 0; i < self->count; i++)
    for (int axis = 0; axis < self->operands[i].rank; axis++)
      uses[self->operands[i].labels[axis]]++;
  term output = {0};
  for (int label = 0; label < LABEL_COUNT; label++)
    if (label < FIRST_LETTER ? uses[label] > 0 : uses[label] == 1)
      add_label(self, &output, label);
  return output;
}

/* equation = term {"," term} ["->" term] */
static bool parse_equation(equation *self) {
  uint64_t known = 0;
  for (int label = 0; label < LABEL_COUNT; label++)
    self->extents[label] = 1;
  for (int i = 0; i < self->count; i++) {
    require(self, i == 0 || accept(self, ","), "needs a term for each input");
    self->operands[i] = parse_term(self, self->node->inputs[i]);
    note_extents(self, &self->operands[i]);
    known |= labels_of(&self->operands[i]);
  }
  require(self, !accept(self, ","), "has more terms than there are inputs");
  self->output = accept(self, "->") ? parse_term(self, NULL) : implicit_output(self);
  uint64_t kept = labels_of(&self->output);
  require(self, *self->next == '\0', "has a character that does not belong");
  require(self, (kept & ~known) == 0, "has an output letter that no input has");
  return require(self, __builtin_popcountll(kept) == self->output.rank, "repeats an output letter");
}

static loom_shape shape_of(const equation *self, const term *result) {
  loom_shape shape = {.rank = result->rank};
  for (int axis = 0; axis < result->rank; axis++)
    shape.extents[axis] = self->extents[result->labels[axis]];
  return shape;
}

/* Multiplies the factors, and sums over the labels that `result` lacks. */
static loom_edge *contract(equation *self, const term *factors, int count, const term *result) {
  loom_onnx_node *node = self->node;
  loom_shape shape = shape_of(self, result), reduction = {0};
  const loom_expr *indices[LABEL_COUNT] = {0}, *product = NULL;
  for (int axis = 0; axis < result->rank; axis++)
    indices[result->labels[axis]] = loom_variable(node->builder, axis);
  for (const term *factor = factors; factor < factors + count; factor++) {
    loom_point point = {0};
    for (int axis = 0; axis < factor->rank; axis++) {
      int label = factor->labels[axis];
      if (indices[label] == NULL && reduction.rank == LOOM_MAX_RANK)
        return loom_onnx_refuse(node, "a sum over more than 8 axes");
      if (indices[label] == NULL)
        indices[label] =
            loom_layer_reduce_axis(node->layer, &shape, &reduction, self->extents[label]);
      bool broadcasts = factor->edge->shape.extents[axis] != self->extents[label];
      point.at[axis] = broadcasts ? loom_index(node->builder, 0) : indices[label];
    }
    const loom_expr *value = loom_onnx_read_at(node, factor->edge, point);
    product = product == NULL ? value : loom_mul(node->builder, product, value);
  }
  return loom_onnx_finish(
      node, loom_layer_reduce(node->layer, "einsum", &shape, &reduction, LOOM_ADD, product));
}

/* The labels of two operands that the output or another operand needs. The two may be one. */
static uint64_t surviving_labels(const equation *self, int first, int second) {
  uint64_t needed = labels_of(&self->output);
  for (int i = 0; i < self->count; i++)
    needed |= i == first || i == second ? 0 : labels_of(&self->operands[i]);
  return needed & (labels_of(&self->operands[first]) | labels_of(&self->operands[second]));
}

/* Puts the product of two operands in the first one's place. One alone is only summed. */
static void merge(equation *self, int first, int second) {
  term factors[] = {self->operands[first], self->operands[second]}, result = {0};
  uint64_t kept = surviving_labels(self, first, second);
  for (size_t i = 0; i < LOOM_COUNT(factors); i++)
    for (int axis = 0; axis < factors[i].rank; axis++)
      if (kept & ~labels_of(&result) & loom_bit(factors[i].labels[axis]))
        add_label(self, &result, factors[i].labels[axis]);
  result.edge = contract(self, factors, first == second ? 1 : 2, &result);
  self->operands[first] = result;
  if (first != second)
    self->operands[second] = self->operands[--self->count];
}

static double count_points(const equation *self, uint64_t labels) {
  double points = 1;
  for (int label = 0; label < LABEL_COUNT; label++)
    points *= labels & loom_bit(label) ? (double)self->extents[label] : 1;
  return points;
}

/* The pair with the smallest product. */
static void merge_best_pair(equation *self) {
  int first = 0, second = 1;
  double least = INFINITY;
  for (int i = 0; i < self->count; i++)
    for (int j = i + 1; j < self->count; j++) {
      double points = count_points(self, surviving_labels(self, i, j));
      if (points < least) {
        least = points;
        first = i;
        second = j;
      }
    }
  merge(self, first, second);
}

static loom_edge *build_einsum(loom_onnx_node *node) {
  equation self = {node, loom_onnx_string(node, "equation", ""), .count = node->input_count};
  self.next = self.text;
  if (!parse_equation(&self))
    return NULL;
  loom_shape shape = shape_of(&self, &self.output);
  if (count_points(&self, UINT64_MAX) == 0)
    return loom_onnx_map(node, &shape, loom_zero(node->builder, node->inputs[0]->dtype));
  /* A label that only one operand has is summed away before it multiplies the work. */
  for (int i = 0; i < self.count && self.count > 1; i++)
    if (surviving_labels(&self, i, i) != labels_of(&self.operands[i]))
      merge(&self, i, i);
  while (self.count > 2 && !loom_layer_failed(node->layer))
    merge_best_pair(&self);
  return loom_layer_failed(node->layer) ? NULL
                                        : contract(&self, self.operands, self.count, &self.output);
}

const loom_onnx_op loom_onnx_einsum_ops[] = {
    {"Einsum", .since_opset = 12, .inputs = 1, .variadic = true, .any_type = true,
     .takes_empty = true, .limits = "no partial product has over 8 axes", .build = build_einsum},
    {0},
};
