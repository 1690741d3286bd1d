/* A statement of the notation as a tree, and the steps that make stages of it. */
#ifndef LOOM_NOTATION_SYNTAX_H
#define LOOM_NOTATION_SYNTAX_H

#include "expr/range.h"
#include "graph/layer.h"
#include "notation/functions.h"
#include "notation/lexer.h"

/* Leaves room for the tensors that schedules add. */
#define LOOM_MAX_NOTATION_TENSORS 40
/* In one statement. It bounds the depth of every walk. */
#define LOOM_MAX_TERMS_WRITTEN 1024

typedef enum loom_syntax_kind {
  LOOM_SYNTAX_LEAF, /* a number, a named constant or a variable */
  LOOM_SYNTAX_READ,
  LOOM_SYNTAX_CALL, /* of a function or an operator */
  LOOM_SYNTAX_AND,
  LOOM_SYNTAX_OR,
  LOOM_SYNTAX_CHOICE, /* a condition and its two sides */
  LOOM_SYNTAX_REDUCTION,
} loom_syntax_kind;

typedef struct loom_syntax {
  loom_syntax_kind kind;
  const loom_token *token; /* that errors point at */
  const loom_token *first, *last;
  int count;
  struct loom_syntax *operands[LOOM_MAX_RANK];
  union {
    int tensor;
    const loom_function *function;
    const loom_reducer *reducer;
  };
  uint64_t variables;     /* a bit for each that it uses */
  uint64_t bound;         /* a reduction's own variables */
  bool is_data;           /* holds a read or a reduction */
  bool is_conditional;    /* lies on a side of a choice */
  const loom_expr *value; /* a leaf's; kept for others once it is made */
} loom_syntax;

typedef struct loom_index_variable {
  const loom_token *name;
  const loom_token *reducer; /* NULL on the left side */
  loom_syntax *stated;       /* its extent, or NULL */
  int64_t extent;            /* 0 until it is known */
} loom_index_variable;

/* Variables are numbered as they are introduced, so those of the left side are the axes. */
typedef struct loom_statement {
  const loom_token *name;
  int rank, variable_count, node_count;
  loom_index_variable variables[LOOM_MAX_VARIABLES];
  uint64_t guessed; /* the variables whose extents come from conditional reads */
  loom_syntax *body;
  loom_syntax nodes[LOOM_MAX_TERMS_WRITTEN];
} loom_statement;

/* An input, or what a statement defines. */
typedef struct loom_symbol {
  const char *name, *place;
  int tensor;
  const loom_expr *constant; /* the value of a scalar that reads nothing; else NULL */
  bool is_read;
} loom_symbol;

/* All that has been defined so far. The layer holds the inputs and every stage. */
typedef struct loom_definitions {
  loom_listing listing;
  loom_layer layer;
  int symbol_count;
  loom_symbol symbols[LOOM_MAX_TENSORS];
} loom_definitions;

/* NULL for an unknown name. */
loom_symbol *loom_symbol_find(loom_definitions *defined, const char *name);

/* The steps, in their order. Each keeps its error in the builder, and none may follow an error. */

/* Fills the statement, resolving names, and returns the token that follows it. */
const loom_token *loom_statement_parse(loom_definitions *defined, const loom_token *first,
                                       loom_statement *statement);
void loom_statement_infer_extents(loom_definitions *defined, loom_statement *statement);
/* Adds its stages, and returns the last. */
int loom_statement_translate(loom_definitions *defined, loom_statement *statement);

/* The value of a node that holds no data, which needs no extents. */
const loom_expr *loom_syntax_formula(loom_definitions *defined, loom_statement *statement,
                                     loom_syntax *node);
/* The range of each variable, with no bounds where the extent is not known yet. */
loom_knowledge loom_statement_knowledge(const loom_statement *statement);
/* How a variable's extent is stated, such as "Y[i < N]". */
const char *loom_statement_hint(loom_definitions *defined, const loom_statement *statement,
                                int variable);

#endif
