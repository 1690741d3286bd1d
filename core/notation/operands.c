/* Parses numbers, names, reads, calls and reductions, and resolves the names in them. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/suggest.h"
#include "notation/parser.h"

loom_symbol *loom_symbol_find(loom_definitions *defined, const char *name) {
  for (int i = 0; i < defined->symbol_count; i++)
    if (strcmp(defined->symbols[i].name, name) == 0)
      return &defined->symbols[i];
  return NULL;
}

/* The innermost of this name among some variables, or -1. */
static int find_variable(const loom_parser *parser, const loom_token *name, uint64_t among) {
  for (int v = parser->statement->variable_count - 1; v >= 0; v--)
    if ((among & loom_bit(v)) && loom_token_is(parser->statement->variables[v].name, name->text))
      return v;
  return -1;
}

static loom_syntax *leaf(loom_parser *parser, const loom_token *token, const loom_expr *value) {
  loom_syntax *node = loom_parser_node(parser, LOOM_SYNTAX_LEAF, token, 0, NULL);
  node->value = value;
  node->variables = loom_about(value)->variables;
  return node;
}

/* What a rule returns once it has failed. */
static loom_syntax *nothing(const loom_parser *parser) {
  return &parser->statement->nodes[0];
}

static loom_syntax *parse_number(loom_parser *parser, const loom_token *token) {
  loom_builder *builder = parser->listing->builder;
  char *end = NULL;
  errno = 0;
  int64_t whole = strtoll(token->text, &end, 10);
  if (*end == '\0' && errno != 0)
    loom_listing_fail(parser->listing, token, "%s is too large for int64", token->text);
  if (*end == '\0')
    return leaf(parser, token, loom_index(builder, whole));
  float real = strtof(token->text, &end);
  if (*end != '\0')
    loom_listing_fail(parser->listing, token, "'%s' is no number; a product needs its '*'",
                      token->text);
  if (isinf(real))
    loom_listing_fail(parser->listing, token, "%s is too large for float32; infinity is 'inf'",
                      token->text);
  return leaf(parser, token, loom_real(builder, real));
}

static loom_syntax *parse_index(loom_parser *parser, loom_syntax *(*rule)(loom_parser *)) {
  bool was_in_index = parser->in_index;
  parser->in_index = true;
  loom_syntax *node = rule(parser);
  parser->in_index = was_in_index;
  return node;
}

/* variables = name ["<" sum] {"," name ["<" sum]} */
uint64_t loom_parse_variables(loom_parser *parser, const loom_token *reducer) {
  loom_statement *statement = parser->statement;
  uint64_t own = 0;
  do {
    const loom_token *name = parser->next;
    if (name->kind != LOOM_TOKEN_NAME)
      loom_parser_refuse(parser, "an index variable, such as 'i' or 'i < 8'");
    int earlier =
        find_variable(parser, name, own | (parser->scope & (loom_bit(statement->rank) - 1)));
    if (earlier >= 0)
      loom_listing_fail(parser->listing, name, "%s is already a variable, at %s", name->text,
                        loom_listing_place(parser->listing, statement->variables[earlier].name));
    if (__builtin_popcountll(own) == LOOM_MAX_RANK ||
        statement->variable_count == LOOM_MAX_VARIABLES)
      loom_listing_fail(parser->listing, name,
                        "too many variables: a list has at most %d, and a statement %d",
                        LOOM_MAX_RANK, LOOM_MAX_VARIABLES);
    if (loom_listing_failed(parser->listing))
      return 0;
    parser->next++;
    loom_index_variable *variable = &statement->variables[statement->variable_count];
    *variable = (loom_index_variable){name, .reducer = reducer};
    parser->scope |= loom_bit(statement->variable_count);
    own |= loom_bit(statement->variable_count++);
    if (loom_parser_accept(parser, "<") != NULL)
      variable->stated = parse_index(parser, loom_parse_sum);
  } while (loom_parser_accept(parser, ",") != NULL);
  return own;
}

/* reduction = reducer "(" variables ")" product */
static loom_syntax *parse_reduction(loom_parser *parser, const loom_token *name) {
  uint64_t scope = parser->scope, bound = loom_parse_variables(parser, name);
  loom_parser_expect(parser, ")", "',' or ')' (a reduction is written 'sum(k) A[i, k]')");
  loom_syntax *body = loom_parse_product(parser);
  parser->scope = scope;
  loom_syntax *node = loom_parser_node(parser, LOOM_SYNTAX_REDUCTION, name, 1, &body);
  node->reducer = loom_reducer_find(name->text);
  node->bound = bound;
  return node;
}

static bool starts_operand(const loom_token *token) {
  static const char *const operators[] = {"and", "or", "if", "else"};
  for (size_t i = 0; i < LOOM_COUNT(operators); i++)
    if (loom_token_is(token, operators[i]))
      return false;
  return token->kind == LOOM_TOKEN_NUMBER || loom_token_is(token, "(") ||
         (token->kind == LOOM_TOKEN_NAME && !loom_starts_statement(token));
}

/* Tells `max(r, s) X[r, s]` from `max(a, b)`, once the parenthesis is taken. */
static bool lists_variables(loom_parser *parser) {
  const loom_token *first = parser->next, *token = first;
  if (first->kind != LOOM_TOKEN_NAME)
    return false;
  if (!loom_token_is(first + 1, ",") && !loom_token_is(first + 1, "<"))
    return loom_token_is(first + 1, ")");
  for (int depth = 1; depth > 0 && token->kind != LOOM_TOKEN_END; token++)
    depth += loom_token_is(token, "(") - loom_token_is(token, ")");
  bool is_known = find_variable(parser, first, parser->scope) >= 0 ||
                  loom_symbol_find(parser->defined, first->text) != NULL;
  return starts_operand(token) || (loom_token_is(token, "-") && !is_known);
}

/* list = [expression {"," expression}] closer */
static int parse_list(loom_parser *parser, const char *closer, loom_syntax **items) {
  int count = 0;
  if (loom_parser_accept(parser, closer) != NULL)
    return 0;
  bool indexes = closer[0] == ']';
  do {
    if (count == LOOM_MAX_RANK) {
      loom_listing_fail(parser->listing, parser->next, "a list has at most %d items", count);
      break;
    }
    items[count++] =
        indexes ? parse_index(parser, loom_parse_expression) : loom_parse_expression(parser);
  } while (loom_parser_accept(parser, ",") != NULL);
  loom_parser_expect(parser, closer, indexes ? "',' or ']'" : "',' or ')'");
  return count;
}

/* call = name "(" list | reduction */
static loom_syntax *parse_call(loom_parser *parser, const loom_token *name) {
  const loom_function *function = loom_function_find(name->text);
  bool reduces = loom_reducer_find(name->text) != NULL;
  bool chooses = loom_token_is(name, "select") || loom_token_is(name, "where");
  if (reduces && (function == NULL || lists_variables(parser)))
    return parse_reduction(parser, name);
  if (function == NULL && !chooses) {
    if (loom_symbol_find(parser->defined, name->text) != NULL)
      loom_listing_fail(parser->listing, name, "%s is a tensor: write %s[...]", name->text,
                        name->text);
    loom_listing_fail(parser->listing, name, "unknown function '%s'; the nearest is '%s'",
                      name->text, loom_function_nearest(name->text));
    return nothing(parser);
  }
  loom_syntax *arguments[LOOM_MAX_RANK];
  int count = parse_list(parser, ")", arguments), arity = chooses ? 3 : function->arity;
  if (count != arity && !(reduces && count > arity)) {
    loom_listing_fail(parser->listing, name, "%s takes %d argument%s, not %d%s", name->text, arity,
                      arity == 1 ? "" : "s", count,
                      reduces ? "; a reduction is written 'max(k) A[i, k]'" : "");
    return nothing(parser);
  }
  if (chooses)
    return loom_parser_choice(parser, name, arguments);
  for (; count > arity; count--)
    arguments[count - 2] = loom_parser_call(parser, name->text, name, &arguments[count - 2]);
  return loom_parser_call(parser, name->text, name, arguments);
}

static void refuse_unknown(loom_parser *parser, const loom_token *name, bool is_indexed) {
  loom_listing *listing = parser->listing;
  const loom_statement *statement = parser->statement;
  if (loom_token_is(name, statement->name->text))
    loom_listing_fail(listing, name, "%s cannot read itself", name->text);
  for (const loom_token *later = name; later->kind != LOOM_TOKEN_END; later++)
    if (loom_token_is(later, name->text) && loom_starts_statement(later))
      loom_listing_fail(listing, name, "%s is read before its definition at %s", name->text,
                        loom_listing_place(listing, later));
  int ended = is_indexed ? -1 : find_variable(parser, name, UINT64_MAX);
  if (ended >= 0)
    loom_listing_fail(listing, name,
                      "%s is known only in the product that follows %s(%s); put parentheses round "
                      "all that is to be reduced",
                      name->text, statement->variables[ended].reducer->text, name->text);
  const char *names[LOOM_MAX_VARIABLES + LOOM_MAX_TENSORS];
  size_t count = 0;
  for (int v = 0; v < statement->variable_count && !is_indexed; v++)
    if (parser->scope & loom_bit(v))
      names[count++] = statement->variables[v].name->text;
  bool is_variable = parser->in_index && !is_indexed;
  for (int i = 0; i < parser->defined->symbol_count; i++)
    if (!is_variable || parser->defined->symbols[i].constant != NULL)
      names[count++] = parser->defined->symbols[i].name;
  loom_error cause;
  const char *what = is_variable ? "index variable" : "name";
  loom_fail_unknown(&cause, is_indexed ? "tensor" : what, name->text, names, count);
  loom_listing_fail(listing, name, "%s%s", cause.text,
                    is_variable ? "; the left side or a reducer introduces a variable" : "");
}

/* NULL for any other name. */
static const loom_expr *built_in_constant(loom_builder *builder, const loom_token *name) {
  if (loom_token_is(name, "inf") || loom_token_is(name, "pi"))
    return loom_real(builder, loom_token_is(name, "inf") ? INFINITY : M_PI);
  if (loom_token_is(name, "true") || loom_token_is(name, "false"))
    return loom_integer(builder, LOOM_BOOL, loom_token_is(name, "true"));
  return NULL;
}

/* read = name ["[" list] */
static loom_syntax *parse_read(loom_parser *parser, const loom_token *name) {
  loom_builder *builder = parser->listing->builder;
  bool is_indexed = loom_parser_accept(parser, "[") != NULL;
  int variable = is_indexed ? -1 : find_variable(parser, name, parser->scope);
  if (variable >= 0)
    return leaf(parser, name, loom_variable(builder, variable));
  loom_symbol *symbol = loom_symbol_find(parser->defined, name->text);
  if (symbol == NULL) {
    const loom_expr *constant = is_indexed ? NULL : built_in_constant(builder, name);
    if (constant != NULL)
      return leaf(parser, name, constant);
    refuse_unknown(parser, name, is_indexed);
    return nothing(parser);
  }
  symbol->is_read = true;
  loom_syntax *indices[LOOM_MAX_RANK];
  int count = is_indexed ? parse_list(parser, "]", indices) : 0;
  const loom_shape *shape = &parser->defined->layer.compute.tensors[symbol->tensor].shape;
  if (count != shape->rank)
    loom_listing_fail(parser->listing, name, "%s (%s) takes %d %s, not %d", name->text,
                      loom_shape_text(builder, shape), shape->rank,
                      shape->rank == 1 ? "index" : "indices", count);
  if (symbol->constant != NULL)
    return leaf(parser, name, symbol->constant);
  loom_syntax *node = loom_parser_node(parser, LOOM_SYNTAX_READ, name, count, indices);
  node->tensor = symbol->tensor;
  return node;
}

/* operand = number | "(" expression ")" | call | read */
loom_syntax *loom_parse_operand(loom_parser *parser) {
  const loom_token *token = loom_parser_peek(parser);
  if (!starts_operand(token)) {
    loom_parser_refuse(parser, loom_starts_statement(token) ? "a value before the next statement"
                                                            : "a value");
    return nothing(parser);
  }
  parser->next++;
  if (token->kind == LOOM_TOKEN_NUMBER)
    return parse_number(parser, token);
  if (token->kind == LOOM_TOKEN_NAME)
    return loom_parser_accept(parser, "(") ? parse_call(parser, token) : parse_read(parser, token);
  loom_syntax *inner = loom_parse_expression(parser);
  if (loom_parser_accept(parser, ")") == NULL)
    loom_parser_refuse(parser, loom_builder_name(parser->listing->builder, "')' for the '(' at %s",
                                                 loom_listing_place(parser->listing, token)));
  inner->first = token;
  inner->last = parser->next - 1;
  return inner;
}
