/* What the two halves of the parser share: parse.c has the operators, operands.c the rest.
 *
 * After an error the parser sees only the end, so every rule returns at once. */
#ifndef LOOM_NOTATION_PARSER_H
#define LOOM_NOTATION_PARSER_H

#include "notation/syntax.h"

typedef struct loom_parser {
  loom_definitions *defined;
  loom_listing *listing;
  loom_statement *statement;
  const loom_token *next;
  uint64_t scope; /* the variables that can be used here */
  int depth;
  bool in_index;
} loom_parser;

const loom_token *loom_parser_peek(const loom_parser *parser);
/* Takes the next token if it has this text; else gives NULL. */
const loom_token *loom_parser_accept(loom_parser *parser, const char *text);
/* Fails at the next token, which is not what is `wanted`. */
void loom_parser_refuse(loom_parser *parser, const char *wanted);
void loom_parser_expect(loom_parser *parser, const char *text, const char *wanted);
/* A node that ends with the last token taken. Never NULL. */
loom_syntax *loom_parser_node(loom_parser *parser, loom_syntax_kind kind, const loom_token *token,
                              int count, loom_syntax *const *operands);
loom_syntax *loom_parser_call(loom_parser *parser, const char *function, const loom_token *token,
                              loom_syntax *const *operands);
loom_syntax *loom_parser_choice(loom_parser *parser, const loom_token *token,
                                loom_syntax *const operands[3]);
bool loom_starts_statement(const loom_token *token);

loom_syntax *loom_parse_expression(loom_parser *parser);
loom_syntax *loom_parse_sum(loom_parser *parser);
loom_syntax *loom_parse_product(loom_parser *parser);
loom_syntax *loom_parse_operand(loom_parser *parser);
/* Brings the variables into scope, and gives their bits. `reducer` is NULL on the left side. */
uint64_t loom_parse_variables(loom_parser *parser, const loom_token *reducer);

#endif
