/* Finds the extent of each variable of a statement. The first of these rules that applies wins:
 *
 * 1. It is stated.
 * 2. The variable alone indexes some axes, which must agree. Conditional reads count only if no
 *    other does.
 * 3. It is the only unknown in some indices outside conditions: the most that all of them allow.
 *
 * Whether reads then stay in their tensors is checked later. */
#include <inttypes.h>

#include "base/numbers.h"
#include "notation/syntax.h"

typedef struct inference {
  loom_definitions *defined;
  loom_statement *statement;
  loom_listing *listing;
} inference;

/* An index of a read that depends on no data, and on a certain variable. */
typedef struct use {
  const loom_syntax *read;
  loom_syntax *index;
  int axis;
  int64_t extent;
} use;

loom_knowledge loom_statement_knowledge(const loom_statement *statement) {
  loom_knowledge known = {0};
  for (int v = 0; v < statement->variable_count; v++) {
    int64_t extent = statement->variables[v].extent;
    known.variables[v] =
        extent > 0 ? (loom_range){0, extent - 1} : (loom_range){-LOOM_UNBOUNDED, LOOM_UNBOUNDED};
  }
  return known;
}

const char *loom_statement_hint(loom_definitions *defined, const loom_statement *statement,
                                int variable) {
  const loom_index_variable *about = &statement->variables[variable];
  loom_builder *builder = defined->listing.builder;
  if (about->reducer != NULL)
    return loom_builder_name(builder, "%s(%s < N)", about->reducer->text, about->name->text);
  return loom_builder_name(builder, "%s[%s%s < N%s]", statement->name->text,
                           variable > 0 ? "..., " : "", about->name->text,
                           variable + 1 < statement->rank ? ", ..." : "");
}

/* Steps a zeroed use through all those of the variable; false after the last. */
static bool next_use(const inference *self, int variable, use *at) {
  loom_statement *statement = self->statement;
  int axis = at->read == NULL ? 0 : at->axis + 1;
  for (const loom_syntax *node = at->read == NULL ? statement->nodes : at->read;
       node < statement->nodes + statement->node_count; node++, axis = 0) {
    for (; node->kind == LOOM_SYNTAX_READ && axis < node->count; axis++) {
      loom_syntax *index = node->operands[axis];
      if (index->is_data || (index->variables & loom_bit(variable)) == 0)
        continue;
      *at = (use){node, index, axis,
                  self->defined->layer.compute.tensors[node->tensor].shape.extents[axis]};
      return true;
    }
  }
  return false;
}

static void take_stated(const inference *self, loom_index_variable *variable) {
  loom_syntax *stated = variable->stated;
  const loom_expr *value = stated->is_data || stated->variables != 0
                               ? NULL
                               : loom_syntax_formula(self->defined, self->statement, stated);
  if (value == NULL || value->kind != LOOM_EXPR_INTEGER || value->type.dtype == LOOM_BOOL ||
      value->integer < 1 || value->integer > LOOM_MAX_ELEMENTS)
    loom_listing_fail(self->listing, stated->first,
                      "the extent of %s must be a whole constant from 1 to %" PRId64 ", not '%s'",
                      variable->name->text, LOOM_MAX_ELEMENTS,
                      loom_listing_quote(self->listing, stated->first, stated->last));
  else
    variable->extent = value->integer;
}

/* Rule 2; 0 where it does not apply. */
static int64_t agreed_extent(const inference *self, int variable, bool conditional) {
  loom_listing *listing = self->listing;
  use first = {0};
  for (use at = {0}; next_use(self, variable, &at) && !loom_listing_failed(listing);) {
    if (at.index->kind != LOOM_SYNTAX_LEAF || at.read->is_conditional != conditional)
      continue;
    if (first.read == NULL)
      first = at;
    if (at.extent != first.extent)
      loom_listing_fail(listing, at.index->token,
                        "%s has the extent %" PRId64 " from axis %d of %s here, but %" PRId64
                        " from axis %d of %s at %s",
                        at.index->token->text, at.extent, at.axis, at.read->token->text,
                        first.extent, first.axis, first.read->token->text,
                        loom_listing_place(listing, first.index->token));
  }
  return first.extent;
}

/* The largest extent that takes the index no further out of its axis than an extent of 1 does; 0
 * if there is no largest. A mere shift gets the whole axis, and so is refused later: `A[i + 1]`
 * is too often a slip to shorten the result silently. */
static int64_t fitting_extent(const inference *self, int variable, const use *at) {
  const loom_expr *index = loom_syntax_formula(self->defined, self->statement, at->index);
  if (index->type.dtype != LOOM_INT64)
    return at->extent;
  int64_t stride = 0;
  if (at->index->variables == loom_bit(variable) && loom_linear_stride(index, variable, &stride) &&
      stride == 1)
    return at->extent;
  loom_knowledge known = loom_statement_knowledge(self->statement);
  loom_know_extent(&known, variable, 1);
  loom_range least = loom_range_of(&known, index);
  int64_t fits = 1, exceeds = LOOM_MAX_ELEMENTS + 1;
  while (exceeds - fits > 1) {
    int64_t middle = fits + (exceeds - fits) / 2;
    loom_know_extent(&known, variable, middle);
    loom_range range = loom_range_of(&known, index);
    bool inside = range.low >= loom_least(least.low, 0) &&
                  range.high <= loom_most(least.high, at->extent - 1);
    *(inside ? &fits : &exceeds) = middle;
  }
  return fits == LOOM_MAX_ELEMENTS ? 0 : fits;
}

/* Rule 3; 0 where it does not apply. */
static int64_t allowed_extent(const inference *self, int variable, uint64_t unknown) {
  int64_t least = 0;
  for (use at = {0}; next_use(self, variable, &at) && !loom_listing_failed(self->listing);) {
    if (at.read->is_conditional || (at.index->variables & unknown) != loom_bit(variable))
      continue;
    int64_t extent = fitting_extent(self, variable, &at);
    if (extent > 0 && (least == 0 || extent < least))
      least = extent;
  }
  return least;
}

static uint64_t unknown_variables(const loom_statement *statement) {
  uint64_t unknown = 0;
  for (int v = 0; v < statement->variable_count; v++)
    unknown |= statement->variables[v].extent == 0 ? loom_bit(v) : 0;
  return unknown;
}

void loom_statement_infer_extents(loom_definitions *defined, loom_statement *statement) {
  inference self = {defined, statement, &defined->listing};
  uint64_t guessed = 0;
  for (int v = 0; v < statement->variable_count; v++) {
    loom_index_variable *variable = &statement->variables[v];
    if (variable->stated != NULL)
      take_stated(&self, variable);
    else
      variable->extent = agreed_extent(&self, v, false);
    if (variable->extent == 0 && (variable->extent = agreed_extent(&self, v, true)) > 0)
      guessed |= loom_bit(v);
  }
  uint64_t unknown = unknown_variables(statement);
  for (uint64_t before = 0; unknown != before; unknown = unknown_variables(statement)) {
    before = unknown;
    for (int v = 0; v < statement->variable_count; v++)
      if (unknown & loom_bit(v))
        statement->variables[v].extent = allowed_extent(&self, v, unknown);
  }
  statement->guessed = guessed;
  if (unknown == 0)
    return;
  /* A window's size is the natural one to state, and reducers come last. */
  int last = LOOM_MAX_VARIABLES - 1 - __builtin_clzll(unknown);
  const loom_token *name = statement->variables[last].name;
  loom_listing_fail(self.listing, name, "no read settles the extent of %s; state it, as in %s",
                    name->text, loom_statement_hint(defined, statement, last));
}
