/* Prints expressions and computes in index notation. */
#include "expr/print.h"

#include <inttypes.h>

#include "expr/compute.h"
#include "expr/ops.h"

static void print(const loom_expr *expr, int precedence, const loom_names *names, loom_text *text);

static void print_children(const loom_expr *expr, const char brackets[2], const loom_names *names,
                           loom_text *text) {
  const loom_expr *children[LOOM_MAX_CHILDREN];
  int count = loom_expr_children(expr, children);
  for (int i = 0; i < count; i++) {
    loom_text_append(text, i > 0 ? ", " : brackets, i > 0 ? 2 : 1);
    print(children[i], 0, names, text);
  }
  if (expr->type.lanes > 1 && expr->kind == LOOM_EXPR_LOAD)
    loom_text_format(text, " : %d", expr->type.lanes);
  if (count > 0)
    loom_text_append(text, brackets + 1, 1);
}

static void print_infix(const loom_expr *expr, int precedence, const loom_names *names,
                        loom_text *text) {
  const loom_op *op = &loom_binary_ops[expr->binary.op];
  const loom_expr *right = expr->binary.right;
  loom_text_format(text, "%s", op->precedence < precedence ? "(" : "");
  print(expr->binary.left, op->precedence, names, text);
  if (expr->binary.op == LOOM_ADD && right->kind == LOOM_EXPR_INTEGER && right->integer < 0) {
    loom_text_format(text, " - %" PRIu64, -(uint64_t)right->integer);
  } else {
    loom_text_format(text, " %s ", op->symbol);
    print(right, op->precedence + 1, names, text);
  }
  loom_text_format(text, "%s", op->precedence < precedence ? ")" : "");
}

static void print(const loom_expr *expr, int precedence, const loom_names *names, loom_text *text) {
  switch (expr->kind) {
  case LOOM_EXPR_INTEGER:
    loom_text_format(text, "%" PRId64, expr->integer);
    return;
  case LOOM_EXPR_REAL:
    loom_text_format(text, "%.7g", expr->real);
    return;
  case LOOM_EXPR_VARIABLE:
    loom_text_format(text, "%s", names->variables[expr->variable]);
    return;
  case LOOM_EXPR_READ:
    loom_text_format(text, "%s", names->tensors[expr->read.tensor]);
    if (expr->read.component > 0)
      loom_text_format(text, ".%d", expr->read.component);
    print_children(expr, "[]", names, text);
    return;
  case LOOM_EXPR_LOAD:
    loom_text_format(text, "%s", expr->load.buffer->name);
    print_children(expr, "[]", names, text);
    return;
  case LOOM_EXPR_RAMP:
    loom_text_format(text, "ramp<%" PRId64 ">", expr->ramp.stride);
    print_children(expr, "()", names, text);
    return;
  case LOOM_EXPR_BINARY:
  case LOOM_EXPR_UNARY:
  case LOOM_EXPR_SELECT:
  case LOOM_EXPR_CAST:
  case LOOM_EXPR_BROADCAST:
    break;
  }
  if (expr->kind == LOOM_EXPR_BINARY && loom_binary_ops[expr->binary.op].symbol != NULL) {
    print_infix(expr, precedence, names, text);
    return;
  }
  loom_text_format(text, "%s", loom_op_name(expr));
  print_children(expr, "()", names, text);
}

void loom_expr_print(const loom_expr *expr, const loom_names *names, loom_text *text) {
  print(expr, 0, names, text);
}

static void print_axes(const loom_shape *shape, const char *const *names, const char *brackets,
                       loom_text *text) {
  loom_text_append(text, brackets, 1);
  for (int axis = 0; axis < shape->rank; axis++)
    loom_text_format(text, "%s%s<%" PRId64, axis > 0 ? ", " : "", names[axis],
                     shape->extents[axis]);
  loom_text_append(text, brackets + 1, 1);
}

static void print_reducer(const loom_tensor *stage, int component, loom_text *text) {
  const loom_expr *combiner = stage->combiners[component];
  if (stage->component_count == 1 && loom_is_binary(combiner, LOOM_ADD) &&
      loom_about(combiner)->size == 3) {
    loom_text_format(text, "sum");
    return;
  }
  loom_text_format(text, "reduce{");
  print(combiner, 0, &(loom_names){.tensors = {"a", "b"}}, text);
  loom_text_format(text, "}");
}

static void print_stage(const loom_tensor *stage, loom_names *names, loom_text *text) {
  for (int axis = 0; axis < loom_axis_count(stage); axis++)
    names->variables[axis] = loom_axis_name(stage, axis);
  loom_text_format(text, "%s", stage->name);
  print_axes(&stage->shape, names->variables, "[]", text);
  for (int c = 0; c < stage->component_count; c++) {
    loom_text_format(text, c == 0 ? " = " : "; ");
    if (stage->reduction.rank > 0) {
      print_reducer(stage, c, text);
      print_axes(&stage->reduction, names->variables + stage->shape.rank, "()", text);
      loom_text_format(text, " ");
    }
    print(stage->values[c], 0, names, text);
  }
}

const char *loom_axis_name(const loom_tensor *tensor, int axis) {
  static const char *const spatial[LOOM_MAX_RANK] = {"i", "j", "k", "l", "m", "n", "o", "p"};
  static const char *const reduced[LOOM_MAX_RANK] = {"r", "s", "t", "u", "v", "w", "x", "y"};
  return axis < tensor->shape.rank ? spatial[axis] : reduced[axis - tensor->shape.rank];
}

void loom_compute_print(const loom_compute *compute, loom_text *text) {
  loom_names names = {0};
  for (int t = 0; t < compute->tensor_count; t++) {
    const loom_tensor *tensor = &compute->tensors[t];
    names.tensors[t] = tensor->name;
    if (loom_is_placeholder(tensor)) {
      loom_text_format(text, "%s: %s %s ", tensor->name,
                       tensor->role == LOOM_ROLE_INPUT ? "input" : "constant",
                       loom_dtype_name(tensor->dtypes[0]));
      loom_shape_print(&tensor->shape, text);
    } else {
      print_stage(tensor, &names, text);
    }
    if (tensor->within.rank > 0) {
      loom_text_format(text, ", stored within ");
      loom_shape_print(&tensor->within, text);
    }
    loom_text_format(text, "\n");
  }
}
