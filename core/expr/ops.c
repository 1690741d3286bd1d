/* The operations' rows. */
#include "expr/ops.h"

const loom_op loom_unary_ops[] = {
    [LOOM_NEG] = {.name = "neg", .takes = LOOM_TAKES_NUMBER},
    [LOOM_ABS] = {.name = "abs", .takes = LOOM_TAKES_NUMBER},
    [LOOM_NOT] = {.name = "not", .takes = LOOM_TAKES_BOOL},
    [LOOM_SQRT] = {.name = "sqrt", .takes = LOOM_TAKES_REAL},
    [LOOM_EXP] = {.name = "exp", .takes = LOOM_TAKES_REAL},
    [LOOM_LOG] = {.name = "log", .takes = LOOM_TAKES_REAL},
    [LOOM_TANH] = {.name = "tanh", .takes = LOOM_TAKES_REAL},
    [LOOM_ERF] = {.name = "erf", .takes = LOOM_TAKES_REAL},
    [LOOM_FLOOR] = {.name = "floor", .takes = LOOM_TAKES_REAL},
    [LOOM_CEIL] = {.name = "ceil", .takes = LOOM_TAKES_REAL},
    [LOOM_ROUND] = {.name = "round", .takes = LOOM_TAKES_REAL},
    [LOOM_SIN] = {.name = "sin", .takes = LOOM_TAKES_REAL},
    [LOOM_COS] = {.name = "cos", .takes = LOOM_TAKES_REAL},
    [LOOM_ATAN] = {.name = "atan", .takes = LOOM_TAKES_REAL},
    [LOOM_LOG1P] = {.name = "log1p", .takes = LOOM_TAKES_REAL},
};

const loom_op loom_binary_ops[] = {
    [LOOM_ADD] = {.name = "add", .symbol = "+", .precedence = 4, .takes = LOOM_TAKES_NUMBER},
    [LOOM_SUB] = {.name = "sub", .symbol = "-", .precedence = 4, .takes = LOOM_TAKES_NUMBER},
    [LOOM_MUL] = {.name = "mul", .symbol = "*", .precedence = 5, .takes = LOOM_TAKES_NUMBER},
    [LOOM_DIV] = {.name = "div", .symbol = "/", .precedence = 5, .takes = LOOM_TAKES_NUMBER},
    [LOOM_MOD] = {.name = "mod", .symbol = "%", .precedence = 5, .takes = LOOM_TAKES_INTEGER},
    [LOOM_MIN] = {.name = "min", .takes = LOOM_TAKES_NUMBER},
    [LOOM_MAX] = {.name = "max", .takes = LOOM_TAKES_NUMBER},
    [LOOM_LESS] = {.name = "lt",
                   .symbol = "<",
                   .precedence = 3,
                   .takes = LOOM_TAKES_NUMBER,
                   .compares = true},
    [LOOM_LESS_EQUAL] = {.name = "le",
                         .symbol = "<=",
                         .precedence = 3,
                         .takes = LOOM_TAKES_NUMBER,
                         .compares = true},
    [LOOM_EQUAL] = {.name = "eq",
                    .symbol = "==",
                    .precedence = 3,
                    .takes = LOOM_TAKES_NUMBER | LOOM_TAKES_BOOL,
                    .compares = true},
    [LOOM_AND] = {.name = "and", .symbol = "&&", .precedence = 2, .takes = LOOM_TAKES_BOOL},
    [LOOM_OR] = {.name = "or", .symbol = "||", .precedence = 1, .takes = LOOM_TAKES_BOOL},
    [LOOM_QUOTIENT] = {.name = "quotient", .takes = LOOM_TAKES_INTEGER},
    [LOOM_REMAINDER] = {.name = "remainder", .takes = LOOM_TAKES_NUMBER},
    [LOOM_POW] = {.name = "pow", .takes = LOOM_TAKES_REAL},
    [LOOM_BIT_AND] = {.name = "bitand", .takes = LOOM_TAKES_INTEGER},
    [LOOM_BIT_OR] = {.name = "bitor", .takes = LOOM_TAKES_INTEGER},
    [LOOM_BIT_XOR] = {.name = "bitxor", .takes = LOOM_TAKES_INTEGER},
};

const char *loom_op_name(const loom_expr *expr) {
  if (expr->kind == LOOM_EXPR_UNARY)
    return loom_unary_ops[expr->unary.op].name;
  if (expr->kind == LOOM_EXPR_BINARY)
    return loom_binary_ops[expr->binary.op].name;
  if (expr->kind == LOOM_EXPR_CAST)
    return loom_dtype_name(expr->type.dtype);
  return expr->kind == LOOM_EXPR_SELECT ? "select" : "broadcast";
}
