/* One row for each operation: how it is written, and what it takes. */
#ifndef LOOM_EXPR_OPS_H
#define LOOM_EXPR_OPS_H

#include "loom/program.h"

enum { LOOM_TAKES_REAL = 1, LOOM_TAKES_INTEGER = 2, LOOM_TAKES_BOOL = 4, LOOM_TAKES_NUMBER = 3 };
enum { LOOM_UNARY_COUNT = LOOM_LOG1P + 1, LOOM_BINARY_COUNT = LOOM_BIT_XOR + 1 };

typedef struct loom_op {
  const char *name;   /* in canonical text, so it never changes */
  const char *symbol; /* between its operands, for people; NULL to print a call */
  int precedence;
  int takes;
  bool compares;
} loom_op;

extern const loom_op loom_unary_ops[LOOM_UNARY_COUNT];
extern const loom_op loom_binary_ops[LOOM_BINARY_COUNT];

/* The name of a node that is written as a call, such as "max", "select" or "float32". */
const char *loom_op_name(const loom_expr *expr);

#endif
