/* The canonical text of a compute. Logs store it and keys hash it, so it can only be extended.
 *
 *   compute    = tensor {";" tensor}
 *   tensor     = role shape ["within" shape] ["over" shape] component {component}
 *   component  = ":" dtype ["=" expr ["from" expr "by" expr]]       value, identity, combiner
 *   shape      = "[" [integer {"," integer}] "]"
 *   expr       = integer | "#" the float32's 8 hex digits | "v" integer
 *              | "t" integer ["." integer] arguments | (op | dtype | "select") arguments
 *   arguments  = "(" [expr {"," expr}] ")" */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "expr/compute.h"
#include "expr/ops.h"

enum { MAX_DEPTH = 1024 };

static const char *const role_names[] = {[LOOM_ROLE_INPUT] = "input",
                                         [LOOM_ROLE_CONSTANT] = "constant",
                                         [LOOM_ROLE_INTERNAL] = "stage",
                                         [LOOM_ROLE_OUTPUT] = "output"};

/* Returns whether arguments follow. */
static bool write_head(const loom_expr *expr, loom_text *text) {
  if (expr->kind == LOOM_EXPR_INTEGER && expr->type.dtype == LOOM_INT64) {
    loom_text_format(text, "%" PRId64, expr->integer);
  } else if (expr->kind == LOOM_EXPR_INTEGER) {
    loom_text_format(text, "%s(%" PRId64 ")", loom_dtype_name(expr->type.dtype), expr->integer);
  } else if (expr->kind == LOOM_EXPR_REAL) {
    float value = (float)expr->real;
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    loom_text_format(text, "#%08" PRIx32, bits);
  } else if (expr->kind == LOOM_EXPR_VARIABLE) {
    loom_text_format(text, "v%d", expr->variable);
  } else if (expr->kind == LOOM_EXPR_READ) {
    loom_text_format(text, "t%d", expr->read.tensor);
    if (expr->read.component > 0)
      loom_text_format(text, ".%d", expr->read.component);
    return true;
  } else {
    loom_text_format(text, "%s", loom_op_name(expr));
    return true;
  }
  return false;
}

static void write_expr(const char *before, const loom_expr *expr, loom_text *text) {
  loom_text_append(text, before, strlen(before));
  if (!write_head(expr, text))
    return;
  const loom_expr *children[LOOM_MAX_CHILDREN];
  int count = loom_expr_children(expr, children);
  loom_text_append(text, "(", 1);
  for (int i = 0; i < count; i++)
    write_expr(i > 0 ? "," : "", children[i], text);
  loom_text_append(text, ")", 1);
}

static void write_shape(const char *before, const loom_shape *shape, loom_text *text) {
  loom_text_format(text, "%s[", before);
  for (int axis = 0; axis < shape->rank; axis++)
    loom_text_format(text, "%s%" PRId64, axis > 0 ? "," : "", shape->extents[axis]);
  loom_text_append(text, "]", 1);
}

void loom_compute_write(const loom_compute *compute, loom_text *text) {
  for (int t = 0; t < compute->tensor_count; t++) {
    const loom_tensor *tensor = &compute->tensors[t];
    loom_text_format(text, "%s", t > 0 ? "; " : "");
    write_shape(role_names[tensor->role], &tensor->shape, text);
    if (tensor->within.rank > 0)
      write_shape(" within", &tensor->within, text);
    if (tensor->reduction.rank > 0)
      write_shape(" over", &tensor->reduction, text);
    for (int c = 0; c < tensor->component_count; c++) {
      loom_text_format(text, " :%s", loom_dtype_name(tensor->dtypes[c]));
      if (!loom_is_placeholder(tensor))
        write_expr(" = ", tensor->values[c], text);
      if (tensor->reduction.rank > 0) {
        write_expr(" from ", tensor->identities[c], text);
        write_expr(" by ", tensor->combiners[c], text);
      }
    }
  }
}

void loom_compute_key(const char *canonical_text, char key[LOOM_KEY_SIZE]) {
  (void)snprintf(key, LOOM_KEY_SIZE, "%016" PRIx64,
                 loom_hash_bytes(canonical_text, strlen(canonical_text)));
}

typedef struct parser {
  loom_builder builder;
  const char *start, *at;
  const loom_compute *compute;
  int depth;
  /* A combiner reads components whose types come later in the text, so combiners are skipped at
   * first, and parsed once the tensor is whole. */
  const loom_tensor *combining;
} parser;

static bool is_well(const parser *in) {
  return in->builder.status == LOOM_OK;
}

static const loom_expr *expected(parser *in, const char *what) {
  return loom_builder_fail(&in->builder, LOOM_BAD_INPUT, "expression, column %td: expected %s",
                           in->at - in->start + 1, what);
}

static bool accept(parser *in, const char *token) {
  in->at += strspn(in->at, " ");
  size_t length = strlen(token);
  if (!is_well(in) || strncmp(in->at, token, length) != 0)
    return false;
  in->at += length;
  return true;
}

static void expect(parser *in, const char *token) {
  if (!accept(in, token))
    expected(in, token);
}

static int64_t parse_integer(parser *in, int base, int64_t low, int64_t high) {
  char *end = NULL;
  errno = 0;
  long long value = strtoll(in->at, &end, base);
  if (end == in->at || errno != 0 || value < low || value > high) {
    expected(in, "a number within limits");
    return low;
  }
  in->at = end;
  return value;
}

static void parse_word(parser *in, char word[16]) {
  size_t length = 0;
  for (; length < 15 && isalnum((unsigned char)*in->at); in->at++)
    word[length++] = *in->at;
  word[length] = '\0';
}

static const loom_expr *parse_expr(parser *in);

static int parse_arguments(parser *in, const loom_expr *arguments[LOOM_MAX_CHILDREN]) {
  int count = 0;
  expect(in, "(");
  if (accept(in, ")"))
    return 0;
  if (++in->depth > MAX_DEPTH)
    expected(in, "less nesting");
  while (is_well(in) && count < LOOM_MAX_CHILDREN && (count == 0 || accept(in, ",")))
    arguments[count++] = parse_expr(in);
  in->depth--;
  expect(in, ")");
  return count;
}

static const loom_expr *parse_read(parser *in) {
  int tensor = (int)parse_integer(in, 10, 0, in->combining ? 1 : in->compute->tensor_count - 1);
  int component = accept(in, ".") ? (int)parse_integer(in, 10, 0, LOOM_MAX_COMPONENTS - 1) : 0;
  const loom_expr *indices[LOOM_MAX_CHILDREN];
  int rank = parse_arguments(in, indices);
  if (!is_well(in))
    return expected(in, "a read");
  const loom_tensor *read = in->combining ? in->combining : &in->compute->tensors[tensor];
  return loom_read(&in->builder, read->dtypes[component], tensor, component, rank, indices);
}

static const loom_expr *parse_call(parser *in) {
  char word[16];
  parse_word(in, word);
  const loom_expr *given[LOOM_MAX_CHILDREN];
  int count = parse_arguments(in, given);
  loom_dtype dtype = LOOM_FLOAT32;
  if (count == 3 && strcmp(word, "select") == 0)
    return loom_select(&in->builder, given[0], given[1], given[2]);
  if (count == 1 && loom_dtype_parse(word, &dtype))
    return loom_cast(&in->builder, dtype, given[0]);
  for (int op = 0; count == 1 && op < LOOM_UNARY_COUNT; op++)
    if (strcmp(word, loom_unary_ops[op].name) == 0)
      return loom_unary(&in->builder, (loom_unary_op)op, given[0]);
  for (int op = 0; count == 2 && op < LOOM_BINARY_COUNT; op++)
    if (strcmp(word, loom_binary_ops[op].name) == 0)
      return loom_binary(&in->builder, (loom_binary_op)op, given[0], given[1]);
  return expected(in, "a known operation before this");
}

static const loom_expr *parse_expr(parser *in) {
  if (accept(in, "#")) {
    uint32_t bits = (uint32_t)parse_integer(in, 16, 0, UINT32_MAX);
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return loom_real(&in->builder, value);
  }
  char first = *in->at;
  if (first == '-' || isdigit((unsigned char)first))
    return loom_index(&in->builder, parse_integer(in, 10, INT64_MIN, INT64_MAX));
  if ((first != 'v' && first != 't') || !isdigit((unsigned char)in->at[1]))
    return parse_call(in);
  in->at++;
  if (first == 't')
    return parse_read(in);
  return loom_variable(&in->builder, (int)parse_integer(in, 10, 0, LOOM_MAX_AXES - 1));
}

static void parse_shape(parser *in, loom_shape *shape) {
  expect(in, "[");
  if (accept(in, "]"))
    return;
  while (shape->rank < LOOM_MAX_RANK && (shape->rank == 0 || accept(in, ",")))
    shape->extents[shape->rank++] = parse_integer(in, 10, 1, LOOM_MAX_ELEMENTS);
  expect(in, "]");
}

/* Returns where its combiner starts. */
static const char *parse_component(parser *in, loom_tensor *tensor) {
  int component = tensor->component_count++;
  char word[16];
  parse_word(in, word);
  if (!loom_dtype_parse(word, &tensor->dtypes[component]))
    expected(in, "a known type before this");
  if (accept(in, "="))
    tensor->values[component] = parse_expr(in);
  if (tensor->reduction.rank == 0)
    return NULL;
  expect(in, "from");
  tensor->identities[component] = parse_expr(in);
  expect(in, "by");
  const char *combiner = in->at;
  in->at += strcspn(in->at, ":;");
  return combiner;
}

static void parse_tensor(parser *in, loom_tensor *tensor) {
  size_t role = 0;
  while (role < LOOM_COUNT(role_names) && !accept(in, role_names[role]))
    role++;
  if (role == LOOM_COUNT(role_names))
    expected(in, "input, constant, stage or output");
  tensor->role = (loom_role)role;
  parse_shape(in, &tensor->shape);
  if (accept(in, "within"))
    parse_shape(in, &tensor->within);
  if (accept(in, "over"))
    parse_shape(in, &tensor->reduction);
  const char *combiners[LOOM_MAX_COMPONENTS] = {0};
  for (int c = 0; c < LOOM_MAX_COMPONENTS && accept(in, ":"); c++)
    combiners[c] = parse_component(in, tensor);
  const char *end = in->at;
  in->combining = tensor;
  for (int c = 0; c < LOOM_MAX_COMPONENTS && combiners[c] != NULL; c++) {
    in->at = combiners[c];
    tensor->combiners[c] = parse_expr(in);
    if (strspn(in->at, " ") != strcspn(in->at, ":;"))
      expected(in, "the end of the combiner");
  }
  in->combining = NULL;
  in->at = end;
}

loom_status loom_compute_parse(const char *text, loom_arena *arena, loom_compute *compute,
                               loom_error *error) {
  parser in = {
      .builder = {.arena = arena, .error = error}, .start = text, .at = text, .compute = compute};
  do {
    loom_tensor tensor = {.name = loom_builder_name(&in.builder, "T%d", compute->tensor_count)};
    parse_tensor(&in, &tensor);
    loom_compute_add(&in.builder, compute, &tensor);
  } while (accept(&in, ";"));
  if (*in.at != '\0')
    expected(&in, "; or the end");
  return is_well(&in) ? loom_compute_verify(compute, error) : in.builder.status;
}
