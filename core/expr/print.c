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

static bool is_side(const loom_expr *expr, int side) {
  return expr->kind == LOOM_EXPR_READ && expr->read.tensor == side;
}

/* Looks past the test by which a maximum or a minimum keeps a NaN. */
static const loom_expr *without_nan_test(const loom_expr *combiner) {
  if (combiner->kind != LOOM_EXPR_SELECT)
    return combiner;
  const loom_expr *test = combiner->select.condition;
  bool keeps_nan = loom_is_binary(test, LOOM_EQUAL) && is_side(test->binary.left, 0) &&
                   is_side(test->binary.right, 0) && is_side(combiner->select.if_false, 0);
  return keeps_nan ? combiner->select.if_true : combiner;
}

/* The word that the index notation has for a stage's reduction, or NULL. */
static const char *reducer_name(const loom_tensor *stage) {
  static const struct {
    loom_binary_op op;
    const char *name;
  } reducers[] = {{LOOM_ADD, "sum"}, {LOOM_MUL, "prod"}, {LOOM_MAX, "max"}, {LOOM_MIN, "min"}};
  const loom_expr *combiner = without_nan_test(stage->combiners[0]);
  for (size_t i = 0; stage->component_count == 1 && i < LOOM_COUNT(reducers); i++)
    if (loom_is_binary(combiner, reducers[i].op) && is_side(combiner->binary.left, 0) &&
        is_side(combiner->binary.right, 1))
      return reducers[i].name;
  return NULL;
}

static void print_reducer(const loom_tensor *stage, int component, loom_text *text) {
  const char *name = reducer_name(stage);
  if (name != NULL) {
    loom_text_format(text, "%s", name);
    return;
  }
  loom_text_format(text, "reduce{");
  print(stage->combiners[component], 0, &(loom_names){.tensors = {"a", "b"}}, text);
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
    /* As in the index notation, a reducer covers only the product that follows it. */
    int precedence = stage->reduction.rank > 0 ? loom_binary_ops[LOOM_MUL].precedence : 0;
    print(stage->values[c], precedence, names, text);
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
