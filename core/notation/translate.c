/* Turns a statement into stages, and checks that no read can leave its tensor. Each reduction
 * becomes a stage of its own, over the variables that it uses. */
#include <inttypes.h>

#include "expr/simplify.h"
#include "notation/syntax.h"

/* As loom_compute_verify allows. */
#define MAX_POINTS 0x1p52

/* A condition that holds where a node is evaluated. */
typedef struct guard {
  const loom_expr *condition;
  const struct guard *outer;
} guard;

typedef struct translator {
  loom_definitions *defined;
  loom_statement *statement;
  loom_listing *listing;
  loom_builder *builder;
  loom_knowledge known;
  const guard *guards;
  int guarded_reads; /* so far, that only conditions keep inside their tensors */
} translator;

static const loom_expr *translate(translator *self, loom_syntax *node);

static translator start(loom_definitions *defined, loom_statement *statement) {
  return (translator){defined, statement, &defined->listing, defined->listing.builder,
                      .known = loom_statement_knowledge(statement)};
}

static bool stays_inside(translator *self, const loom_expr *index, int64_t extent,
                         loom_range *range) {
  *range = loom_range_of(&self->known, index);
  if (range->low < 0 || range->high >= extent)
    *range = loom_range_of(&self->known, loom_simplify(self->builder, &self->known, index));
  return (range->low >= 0 && range->high < extent) || loom_is_unreachable(&self->known);
}

static const char *range_text(loom_builder *builder, loom_range range) {
  if (range.low <= -LOOM_UNBOUNDED || range.high >= LOOM_UNBOUNDED)
    return "has no known bounds";
  if (range.low == range.high)
    return loom_builder_name(builder, "is %" PRId64, range.low);
  return loom_builder_name(builder, "runs from %" PRId64 " to %" PRId64, range.low, range.high);
}

static void check_range(translator *self, const loom_syntax *read, int axis, int64_t extent) {
  const loom_syntax *index = read->operands[axis];
  const struct loom_fact *facts = self->known.facts;
  loom_range range;
  self->known.facts = NULL;
  bool always = stays_inside(self, index->value, extent, &range);
  self->known.facts = facts;
  self->guarded_reads += !always;
  if (always || stays_inside(self, index->value, extent, &range))
    return;
  loom_listing_fail(self->listing, index->first,
                    "the index '%s' can leave %s: it %s, but axis %d has the range 0 to %" PRId64
                    "%s",
                    loom_listing_quote(self->listing, index->first, index->last), read->token->text,
                    range_text(self->builder, range), axis, extent - 1,
                    index->variables == 0 ? "" : "; state a smaller extent, or add a condition");
}

static const loom_expr *translate_read(translator *self, const loom_syntax *read) {
  loom_layer *layer = &self->defined->layer;
  loom_point point = {0};
  for (int axis = 0; axis < read->count; axis++) {
    loom_syntax *index = read->operands[axis];
    int64_t extent = layer->compute.tensors[read->tensor].shape.extents[axis];
    point.at[axis] = translate(self, index);
    loom_dtype dtype = point.at[axis]->type.dtype;
    if (dtype != LOOM_INT64 && dtype != LOOM_INT32)
      loom_listing_fail(self->listing, index->first,
                        "the index '%s' is %s, not a whole number; int64(...) converts it",
                        loom_listing_quote(self->listing, index->first, index->last),
                        loom_dtype_name(dtype));
    if (loom_listing_failed(self->listing))
      break;
    if (index->is_data) {
      point.at[axis] = loom_guard_index(self->builder, point.at[axis], extent);
    } else {
      point.at[axis] = index->value = loom_cast(self->builder, LOOM_INT64, point.at[axis]);
      check_range(self, read, axis, extent);
    }
  }
  return loom_layer_read(layer, read->tensor, point);
}

/* `i == 0` as `i <= 0`, whose opposite bounds i too. */
static const loom_expr *sharpen(translator *self, const loom_expr *test) {
  if (test->kind == LOOM_EXPR_UNARY && test->unary.op == LOOM_NOT)
    return loom_unary(self->builder, LOOM_NOT, sharpen(self, test->unary.operand));
  if (!loom_is_binary(test, LOOM_EQUAL) || test->binary.left->type.dtype != LOOM_INT64)
    return test;
  const loom_expr *left = test->binary.left, *right = test->binary.right;
  loom_range gap = loom_range_between(&self->known, left, right);
  if (gap.low == 0)
    return loom_less_equal(self->builder, left, right);
  return gap.high == 0 ? loom_less_equal(self->builder, right, left) : test;
}

static const loom_expr *translate_condition(translator *self, loom_syntax *node) {
  return sharpen(self, loom_cast(self->builder, LOOM_BOOL, translate(self, node)));
}

/* In `i < 4 ? A[i] : B[i - 4]`, A gives i an extent that is surely not what was meant. */
static void check_guess(translator *self, const loom_syntax *choice) {
  uint64_t guessed = choice->operands[0]->variables & self->statement->guessed;
  if (guessed == 0 || !loom_is_unreachable(&self->known))
    return;
  int variable = __builtin_ctzll(guessed);
  const loom_index_variable *about = &self->statement->variables[variable];
  loom_listing_fail(self->listing, choice->token,
                    "a side of this condition is never taken if %s has the extent %" PRId64
                    "; state the extent, as in %s",
                    about->name->text, about->extent,
                    loom_statement_hint(self->defined, self->statement, variable));
}

/* An operand of `parent` that counts only where the condition has this truth. */
static const loom_expr *translate_side(translator *self, const loom_syntax *parent, int operand,
                                       const loom_expr *condition, bool truth) {
  const struct loom_fact *facts = self->known.facts;
  guard inner = {truth ? condition : loom_unary(self->builder, LOOM_NOT, condition), self->guards};
  loom_assume(self->builder, &self->known, condition, truth);
  self->guards = &inner;
  loom_syntax *side = parent->operands[operand];
  bool chooses = parent->kind == LOOM_SYNTAX_CHOICE;
  if (chooses)
    check_guess(self, parent);
  const loom_expr *value = chooses ? translate(self, side) : translate_condition(self, side);
  self->guards = inner.outer;
  self->known.facts = facts;
  return value;
}

static const loom_expr *translate_choice(translator *self, const loom_syntax *node) {
  const loom_expr *condition = translate_condition(self, node->operands[0]);
  const loom_expr *sides[2];
  for (int i = 0; i < 2; i++)
    sides[i] = translate_side(self, node, i + 1, condition, i == 0);
  loom_promote(self->builder, sides, 2);
  return loom_select(self->builder, condition, sides[0], sides[1]);
}

static const loom_expr *translate_logic(translator *self, const loom_syntax *node) {
  loom_builder *builder = self->builder;
  bool needs_both = node->kind == LOOM_SYNTAX_AND;
  const loom_expr *left = translate_condition(self, node->operands[0]);
  int guarded_reads = self->guarded_reads;
  const loom_expr *right = translate_side(self, node, 1, left, needs_both);
  /* The operation evaluates both sides, which a select does not. */
  if (self->guarded_reads > guarded_reads)
    right = loom_select(builder, left, needs_both ? right : left, needs_both ? left : right);
  return loom_binary(builder, needs_both ? LOOM_AND : LOOM_OR, left, right);
}

static double count_points(const loom_statement *statement, uint64_t variables) {
  double points = 1;
  for (int v = 0; v < statement->variable_count; v++)
    points *= variables & loom_bit(v) ? (double)statement->variables[v].extent : 1;
  return points;
}

/* Whether the layer can take a stage that is evaluated at each point of these variables. */
static bool has_room(translator *self, uint64_t variables, const loom_token *token) {
  double points = count_points(self->statement, variables);
  if (points >= MAX_POINTS)
    loom_listing_fail(self->listing, token, "too large: this has %.3g points", points);
  if (self->defined->layer.compute.tensor_count == LOOM_MAX_NOTATION_TENSORS)
    loom_listing_fail(self->listing, token,
                      "an operator has at most %d inputs, statements and inner reductions",
                      LOOM_MAX_NOTATION_TENSORS);
  return !loom_listing_failed(self->listing);
}

/* Adds the stage that reduces `value`, and reads it. */
static const loom_expr *add_reduction(translator *self, const loom_syntax *node,
                                      const loom_expr *value) {
  loom_layer *layer = &self->defined->layer;
  const loom_statement *statement = self->statement;
  uint64_t kept = loom_about(value)->variables & ~node->bound;
  if (__builtin_popcountll(kept) > LOOM_MAX_RANK)
    loom_listing_fail(self->listing, node->token, "this uses over %d variables from outside it",
                      LOOM_MAX_RANK);
  if (!has_room(self, kept | node->bound, node->token))
    return value;
  const loom_expr *axes[LOOM_MAX_VARIABLES] = {0};
  loom_shape shape = {0}, reduction = {0};
  loom_point point = {0};
  for (int v = 0; v < statement->variable_count; v++) {
    if ((kept & loom_bit(v)) == 0)
      continue;
    axes[v] = loom_variable(self->builder, shape.rank);
    point.at[shape.rank] = loom_variable(self->builder, v);
    shape.extents[shape.rank++] = statement->variables[v].extent;
  }
  for (int v = 0; v < statement->variable_count; v++)
    if (node->bound & loom_bit(v))
      axes[v] = loom_layer_reduce_axis(layer, &shape, &reduction, statement->variables[v].extent);
  const char *name =
      loom_builder_name(self->builder, "%s_%s", statement->name->text, node->reducer->name);
  value = loom_substitute(self->builder, value, axes, statement->variable_count);
  return loom_layer_read(
      layer, loom_layer_reduce(layer, name, &shape, &reduction, node->reducer->op, value), point);
}

/* Takes a last factor or divisor out of a sum that it does not vary in. */
static const loom_expr *reduce(translator *self, const loom_syntax *node, const loom_expr *value) {
  bool scales = loom_is_binary(value, LOOM_MUL) || loom_is_binary(value, LOOM_DIV);
  if (node->reducer->op != LOOM_ADD || !scales || value->type.dtype != LOOM_FLOAT32 ||
      (loom_about(value->binary.right)->variables & node->bound) != 0)
    return add_reduction(self, node, value);
  return loom_binary(self->builder, value->binary.op, reduce(self, node, value->binary.left),
                     value->binary.right);
}

static const loom_expr *translate_reduction(translator *self, const loom_syntax *node) {
  loom_builder *builder = self->builder;
  int guarded_reads = self->guarded_reads;
  const loom_expr *value = translate(self, node->operands[0]);
  value = node->reducer->averages ? loom_cast(builder, LOOM_FLOAT32, value)
                                  : loom_as_number(builder, value);
  /* The stage runs apart from the conditions round it, so it takes them along. */
  for (const guard *at = self->guards; at != NULL && self->guarded_reads > guarded_reads;
       at = at->outer)
    value = loom_select(builder, at->condition, value, loom_zero(builder, value->type.dtype));
  value = reduce(self, node, value);
  if (!node->reducer->averages)
    return value;
  return loom_div(builder, value, loom_real(builder, count_points(self->statement, node->bound)));
}

static const loom_expr *translate_call(translator *self, const loom_syntax *node) {
  const loom_expr *operands[LOOM_MAX_RANK];
  for (int i = 0; i < node->count; i++)
    operands[i] = translate(self, node->operands[i]);
  return loom_function_apply(self->builder, node->function, operands);
}

static const loom_expr *translate(translator *self, loom_syntax *node) {
  if (node->value != NULL)
    return node->value;
  if (loom_listing_failed(self->listing))
    return loom_index(self->builder, 0);
  switch (node->kind) {
  case LOOM_SYNTAX_LEAF:
    break;
  case LOOM_SYNTAX_READ:
    node->value = translate_read(self, node);
    break;
  case LOOM_SYNTAX_CALL:
    node->value = translate_call(self, node);
    break;
  case LOOM_SYNTAX_AND:
  case LOOM_SYNTAX_OR:
    node->value = translate_logic(self, node);
    break;
  case LOOM_SYNTAX_CHOICE:
    node->value = translate_choice(self, node);
    break;
  case LOOM_SYNTAX_REDUCTION:
    node->value = translate_reduction(self, node);
    break;
  }
  loom_listing_blame(self->listing, node->token);
  return node->value;
}

const loom_expr *loom_syntax_formula(loom_definitions *defined, loom_statement *statement,
                                     loom_syntax *node) {
  translator self = start(defined, statement);
  return translate(&self, node);
}

int loom_statement_translate(loom_definitions *defined, loom_statement *statement) {
  translator self = start(defined, statement);
  loom_layer *layer = &defined->layer;
  const loom_expr *value = translate(&self, statement->body);
  uint64_t axes = loom_bit(statement->rank) - 1;
  if (statement->body->kind == LOOM_SYNTAX_REDUCTION && value->kind == LOOM_EXPR_READ &&
      loom_about(value)->variables == axes) {
    layer->compute.tensors[value->read.tensor].name = statement->name->text;
    return value->read.tensor;
  }
  loom_shape shape = {.rank = statement->rank};
  for (int axis = 0; axis < shape.rank; axis++)
    shape.extents[axis] = statement->variables[axis].extent;
  int stage = has_room(&self, axes, statement->name)
                  ? loom_layer_map(layer, statement->name->text, &shape, value)
                  : 0;
  loom_listing_blame(self.listing, statement->name);
  return stage;
}
