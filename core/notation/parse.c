/* Parses statements and operators, by recursive descent. */
#include "notation/parser.h"

enum { MAX_DEPTH = 100 };

typedef loom_syntax *rule(loom_parser *parser);

const loom_token *loom_parser_peek(const loom_parser *parser) {
  static const loom_token end = {.kind = LOOM_TOKEN_END, .text = ""};
  return loom_listing_failed(parser->listing) ? &end : parser->next;
}

const loom_token *loom_parser_accept(loom_parser *parser, const char *text) {
  return loom_token_is(loom_parser_peek(parser), text) ? parser->next++ : NULL;
}

/* `texts` ends with NULL. */
static const loom_token *accept_any(loom_parser *parser, const char *const *texts) {
  const loom_token *token = NULL;
  while (token == NULL && *texts != NULL)
    token = loom_parser_accept(parser, *texts++);
  return token;
}
#define ACCEPT(parser, ...) accept_any(parser, (const char *const[]){__VA_ARGS__, NULL})

void loom_parser_refuse(loom_parser *parser, const char *wanted) {
  const loom_token *found = parser->next;
  if (found->kind == LOOM_TOKEN_END)
    loom_listing_fail(parser->listing, found, "expected %s, but the text ends", wanted);
  else
    loom_listing_fail(parser->listing, found, "expected %s, not '%s'", wanted, found->text);
}

void loom_parser_expect(loom_parser *parser, const char *text, const char *wanted) {
  if (loom_parser_accept(parser, text) == NULL)
    loom_parser_refuse(parser, wanted);
}

loom_syntax *loom_parser_node(loom_parser *parser, loom_syntax_kind kind, const loom_token *token,
                              int count, loom_syntax *const *operands) {
  loom_statement *statement = parser->statement;
  if (statement->node_count == LOOM_MAX_TERMS_WRITTEN)
    loom_listing_fail(parser->listing, token, "a statement has at most %d terms; split this one",
                      LOOM_MAX_TERMS_WRITTEN);
  if (loom_listing_failed(parser->listing))
    return &statement->nodes[0];
  loom_syntax *node = &statement->nodes[statement->node_count++];
  *node =
      (loom_syntax){kind,  token,
                    token, parser->next - 1,
                    count, .is_data = kind == LOOM_SYNTAX_READ || kind == LOOM_SYNTAX_REDUCTION};
  for (int i = 0; i < count; i++) {
    node->operands[i] = operands[i];
    node->first = operands[i]->first < node->first ? operands[i]->first : node->first;
    node->variables |= operands[i]->variables;
    node->is_data |= operands[i]->is_data;
  }
  return node;
}

loom_syntax *loom_parser_call(loom_parser *parser, const char *function, const loom_token *token,
                              loom_syntax *const *operands) {
  const loom_function *row = loom_function_find(function);
  loom_syntax *node = loom_parser_node(parser, LOOM_SYNTAX_CALL, token, row->arity, operands);
  node->function = row;
  return node;
}

static void mark_conditional(loom_syntax *node) {
  if (node->is_conditional)
    return;
  node->is_conditional = true;
  for (int i = 0; i < node->count; i++)
    mark_conditional(node->operands[i]);
}

loom_syntax *loom_parser_choice(loom_parser *parser, const loom_token *token,
                                loom_syntax *const operands[3]) {
  loom_syntax *node = loom_parser_node(parser, LOOM_SYNTAX_CHOICE, token, 3, operands);
  for (int i = 1; i < 3 && !loom_listing_failed(parser->listing); i++)
    mark_conditional(operands[i]);
  return node;
}

/* Every cycle of the grammar passes through here. */
static loom_syntax *nested(loom_parser *parser, rule *inner) {
  if (parser->depth == MAX_DEPTH) {
    loom_listing_fail(parser->listing, parser->next, "nested too deeply; split this statement");
    return &parser->statement->nodes[0];
  }
  parser->depth++;
  loom_syntax *node = inner(parser);
  parser->depth--;
  return node;
}

/* factor = ("-" | "+" | "!") factor | operand [("**" | "^") factor] */
static loom_syntax *parse_factor(loom_parser *parser) {
  const loom_token *token = ACCEPT(parser, "-", "+", "!");
  if (token != NULL) {
    loom_syntax *operand = nested(parser, parse_factor);
    if (loom_token_is(token, "+"))
      return operand;
    return loom_parser_call(parser, loom_token_is(token, "-") ? "neg" : "!", token, &operand);
  }
  loom_syntax *base = nested(parser, loom_parse_operand);
  token = ACCEPT(parser, "**", "^");
  if (token == NULL)
    return base;
  return loom_parser_call(parser, "pow", token,
                          (loom_syntax *[]){base, nested(parser, parse_factor)});
}

/* In `a / sum(k) x[k] * b`, readers differ on whether b is above the line or below it. */
static void check_divisor(loom_parser *parser, const loom_syntax *divisor) {
  if (loom_listing_failed(parser->listing) || divisor->kind != LOOM_SYNTAX_REDUCTION ||
      divisor->first != divisor->token)
    return;
  const loom_syntax *body = divisor->operands[0];
  if (body->kind == LOOM_SYNTAX_CALL && strchr("*/", body->token->text[0]) != NULL &&
      !loom_token_is(body->token, "**") && body->last == body->operands[1]->last &&
      (body->operands[1]->variables & divisor->bound) == 0)
    loom_listing_fail(parser->listing, body->token,
                      "it is unclear whether the divisor ends before this '%s'; add parentheses",
                      body->token->text);
}

/* product = factor {("*" | "/" | "//" | "%") factor} */
loom_syntax *loom_parse_product(loom_parser *parser) {
  loom_syntax *left = parse_factor(parser);
  for (const loom_token *token; (token = ACCEPT(parser, "*", "/", "//", "%")) != NULL;) {
    loom_syntax *right = parse_factor(parser);
    if (!loom_token_is(token, "*"))
      check_divisor(parser, right);
    bool divides_index = parser->in_index && loom_token_is(token, "/");
    left = loom_parser_call(parser, divides_index ? LOOM_INDEX_DIVISION : token->text, token,
                            (loom_syntax *[]){left, right});
  }
  return left;
}

/* sum = product {("+" | "-") product} */
loom_syntax *loom_parse_sum(loom_parser *parser) {
  loom_syntax *left = loom_parse_product(parser);
  for (const loom_token *token; (token = ACCEPT(parser, "+", "-")) != NULL;)
    left = loom_parser_call(parser, token->text, token,
                            (loom_syntax *[]){left, loom_parse_product(parser)});
  return left;
}

/* comparison = "not" comparison | sum {("<" | "<=" | ">" | ">=" | "==" | "!=") sum} */
static loom_syntax *parse_comparison(loom_parser *parser) {
  const loom_token *token = loom_parser_accept(parser, "not");
  if (token != NULL)
    return loom_parser_call(parser, "!", token,
                            (loom_syntax *[]){nested(parser, parse_comparison)});
  loom_syntax *left = loom_parse_sum(parser), *all = NULL;
  while ((token = ACCEPT(parser, "<", "<=", ">", ">=", "==", "!=")) != NULL) {
    loom_syntax *right = loom_parse_sum(parser);
    loom_syntax *link =
        loom_parser_call(parser, token->text, token, (loom_syntax *[]){left, right});
    all = all == NULL
              ? link
              : loom_parser_node(parser, LOOM_SYNTAX_AND, token, 2, (loom_syntax *[]){all, link});
    left = right;
  }
  return all != NULL ? all : left;
}

/* conjunction = comparison {("and" | "&&") comparison} */
static loom_syntax *parse_conjunction(loom_parser *parser) {
  loom_syntax *left = parse_comparison(parser);
  for (const loom_token *token; (token = ACCEPT(parser, "and", "&&")) != NULL;)
    left = loom_parser_node(parser, LOOM_SYNTAX_AND, token, 2,
                            (loom_syntax *[]){left, parse_comparison(parser)});
  return left;
}

/* disjunction = conjunction {("or" | "||") conjunction} */
static loom_syntax *parse_disjunction(loom_parser *parser) {
  loom_syntax *left = parse_conjunction(parser);
  for (const loom_token *token; (token = ACCEPT(parser, "or", "||")) != NULL;)
    left = loom_parser_node(parser, LOOM_SYNTAX_OR, token, 2,
                            (loom_syntax *[]){left, parse_conjunction(parser)});
  return left;
}

/* expression = disjunction ["?" expression ":" expression | "if" disjunction "else" expression] */
loom_syntax *loom_parse_expression(loom_parser *parser) {
  loom_syntax *head = parse_disjunction(parser);
  const loom_token *token = ACCEPT(parser, "?", "if");
  if (token == NULL)
    return head;
  bool condition_leads = loom_token_is(token, "?");
  loom_syntax *middle = nested(parser, condition_leads ? loom_parse_expression : parse_disjunction);
  loom_parser_expect(parser, condition_leads ? ":" : "else", condition_leads ? "':'" : "'else'");
  loom_syntax *otherwise = nested(parser, loom_parse_expression);
  return loom_parser_choice(parser, token,
                            condition_leads ? (loom_syntax *[]){head, middle, otherwise}
                                            : (loom_syntax *[]){middle, head, otherwise});
}

bool loom_starts_statement(const loom_token *token) {
  if (token->kind != LOOM_TOKEN_NAME)
    return false;
  token++;
  if (loom_token_is(token, "[")) {
    while (token->kind != LOOM_TOKEN_END && !loom_token_is(token, "]"))
      token++;
    token += token->kind != LOOM_TOKEN_END;
  }
  return loom_token_is(token, "=");
}

/* left side = name ["[" [variables] "]"] "=" */
static void parse_left_side(loom_parser *parser) {
  loom_statement *statement = parser->statement;
  const loom_token *name = statement->name;
  if (name->kind != LOOM_TOKEN_NAME) {
    loom_parser_refuse(parser, "a statement such as 'Y[i] = X[i] + 1'");
    return;
  }
  parser->next++;
  const loom_symbol *earlier = loom_symbol_find(parser->defined, name->text);
  if (earlier != NULL)
    loom_listing_fail(parser->listing, name, "%s is already defined, at %s", name->text,
                      earlier->place);
  if (loom_parser_accept(parser, "[") != NULL && loom_parser_accept(parser, "]") == NULL) {
    loom_parse_variables(parser, NULL);
    loom_parser_expect(parser, "]", "',' or ']' after a variable of the left side");
  }
  statement->rank = statement->variable_count;
  bool accumulates = loom_token_is(loom_parser_peek(parser), "+");
  loom_parser_expect(parser, "=", accumulates ? "'=' (a sum is written '= sum(k) ...')" : "'='");
}

/* statement = left side, expression {";"} */
const loom_token *loom_statement_parse(loom_definitions *defined, const loom_token *first,
                                       loom_statement *statement) {
  statement->name = first;
  statement->rank = statement->variable_count = statement->node_count = 0;
  statement->guessed = 0;
  loom_parser parser = {defined, &defined->listing, statement, .next = first};
  parse_left_side(&parser);
  statement->body = loom_parse_expression(&parser);
  const loom_token *next = loom_parser_peek(&parser);
  if (next->kind != LOOM_TOKEN_END && !loom_token_is(next, ";") && !loom_starts_statement(next) &&
      (next->kind != LOOM_TOKEN_NAME || next->place.line == next[-1].place.line))
    loom_parser_refuse(&parser, "an operator or the next statement");
  while (loom_parser_accept(&parser, ";") != NULL)
    continue;
  return parser.next;
}
