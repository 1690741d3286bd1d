/* Walks expression trees, one element at a time. */
#include "expr/reference.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

typedef union value {
  double real;
  int64_t integer;
} value;

typedef struct stored {
  void *data[LOOM_MAX_COMPONENTS];
  bool *computed; /* NULL for a placeholder */
} stored;

struct loom_reference {
  const loom_compute *compute;
  int64_t effort;
  stored tensors[LOOM_MAX_TENSORS];
};

typedef struct point {
  int64_t axes[LOOM_MAX_AXES];
  const value *sides[2]; /* in a combiner */
} point;

static value fetch(const void *data, loom_dtype dtype, int64_t offset) {
  switch (dtype) {
  case LOOM_FLOAT32:
    return (value){.real = ((const float *)data)[offset]};
  case LOOM_INT64:
    return (value){.integer = ((const int64_t *)data)[offset]};
  case LOOM_INT32:
    return (value){.integer = ((const int32_t *)data)[offset]};
  case LOOM_BOOL:
    break;
  }
  return (value){.integer = ((const uint8_t *)data)[offset] != 0};
}

static void put(void *data, loom_dtype dtype, int64_t offset, value element) {
  switch (dtype) {
  case LOOM_FLOAT32:
    ((float *)data)[offset] = (float)element.real;
    break;
  case LOOM_INT64:
    ((int64_t *)data)[offset] = element.integer;
    break;
  case LOOM_INT32:
    ((int32_t *)data)[offset] = (int32_t)element.integer;
    break;
  case LOOM_BOOL:
    ((uint8_t *)data)[offset] = (uint8_t)element.integer;
    break;
  }
}

static value wrapped(loom_dtype dtype, uint64_t bits) {
  return (value){.integer = dtype == LOOM_INT32 ? (int32_t)bits : (int64_t)bits};
}

static value apply_unary(loom_unary_op op, loom_dtype dtype, value x) {
  bool real = dtype == LOOM_FLOAT32;
  switch (op) {
  case LOOM_NEG:
    return real ? (value){.real = -x.real} : wrapped(dtype, -(uint64_t)x.integer);
  case LOOM_ABS:
    if (real)
      return (value){.real = fabs(x.real)};
    return x.integer < 0 ? wrapped(dtype, -(uint64_t)x.integer) : x;
  case LOOM_NOT:
    return (value){.integer = !x.integer};
  case LOOM_SQRT:
    return (value){.real = sqrt(x.real)};
  case LOOM_EXP:
    return (value){.real = exp(x.real)};
  case LOOM_LOG:
    return (value){.real = log(x.real)};
  case LOOM_TANH:
    return (value){.real = tanh(x.real)};
  case LOOM_FLOOR:
    return (value){.real = floorf((float)x.real)};
  case LOOM_CEIL:
    return (value){.real = ceilf((float)x.real)};
  case LOOM_ROUND:
    return (value){.real = nearbyintf((float)x.real)};
  case LOOM_SIN:
    return (value){.real = sin(x.real)};
  case LOOM_COS:
    return (value){.real = cos(x.real)};
  case LOOM_ATAN:
    return (value){.real = atan(x.real)};
  case LOOM_LOG1P:
    return (value){.real = log1p(x.real)};
  case LOOM_ERF:
    break;
  }
  return (value){.real = erf(x.real)};
}

static value apply_binary(loom_binary_op op, loom_dtype dtype, value a, value b) {
  bool real = dtype == LOOM_FLOAT32;
  uint64_t x = (uint64_t)a.integer;
  uint64_t y = (uint64_t)b.integer;
  switch (op) {
  case LOOM_ADD:
    return real ? (value){.real = a.real + b.real} : wrapped(dtype, x + y);
  case LOOM_SUB:
    return real ? (value){.real = a.real - b.real} : wrapped(dtype, x - y);
  case LOOM_MUL:
    return real ? (value){.real = a.real * b.real} : wrapped(dtype, x * y);
  case LOOM_DIV:
    if (real)
      return (value){.real = a.real / b.real};
    return (value){.integer = a.integer / b.integer - (a.integer % b.integer < 0)};
  case LOOM_MOD:
    return (value){.integer = a.integer % b.integer + (a.integer % b.integer < 0 ? b.integer : 0)};
  case LOOM_MIN:
    return (real ? a.real < b.real : a.integer < b.integer) ? a : b;
  case LOOM_MAX:
    return (real ? a.real > b.real : a.integer > b.integer) ? a : b;
  case LOOM_LESS:
    return (value){.integer = real ? a.real < b.real : a.integer < b.integer};
  case LOOM_LESS_EQUAL:
    return (value){.integer = real ? a.real <= b.real : a.integer <= b.integer};
  case LOOM_EQUAL:
    return (value){.integer = real ? a.real == b.real : x == y};
  case LOOM_AND:
    return (value){.integer = x && y};
  case LOOM_QUOTIENT:
    return wrapped(dtype,
                   b.integer == 0 || b.integer == -1 ? x * y : (uint64_t)(a.integer / b.integer));
  case LOOM_REMAINDER:
    if (real)
      return (value){.real = fmodf((float)a.real, (float)b.real)};
    return (value){.integer = b.integer == 0 || b.integer == -1 ? 0 : a.integer % b.integer};
  case LOOM_POW:
    return (value){.real = pow(a.real, b.real)};
  case LOOM_BIT_AND:
    return wrapped(dtype, x & y);
  case LOOM_BIT_OR:
    return wrapped(dtype, x | y);
  case LOOM_BIT_XOR:
    return wrapped(dtype, x ^ y);
  case LOOM_OR:
    break;
  }
  return (value){.integer = x || y};
}

static value convert(loom_dtype to, loom_dtype from, value x) {
  if (to == LOOM_FLOAT32)
    return (value){.real = (float)x.integer};
  if (to == LOOM_BOOL)
    return (value){.integer = from == LOOM_FLOAT32 ? x.real != 0 : x.integer != 0};
  if (from != LOOM_FLOAT32)
    return wrapped(to, (uint64_t)x.integer);
  int64_t largest = to == LOOM_INT32 ? INT32_MAX : INT64_MAX;
  if (fabs(x.real) >= (double)largest + 1)
    return (value){.integer = x.real > 0 ? largest : -largest - 1};
  return (value){.integer = isnan(x.real) ? 0 : (int64_t)(float)x.real};
}

static value element(loom_reference *reference, int tensor, int component, int64_t offset);
static value evaluate_node(loom_reference *reference, const loom_expr *expr, const point *at);

/* Most nodes are leaves, and not worth a call. */
static inline value evaluate(loom_reference *reference, const loom_expr *expr, const point *at) {
  reference->effort++;
  if (expr->kind == LOOM_EXPR_VARIABLE)
    return (value){.integer = at->axes[expr->variable]};
  if (expr->kind == LOOM_EXPR_INTEGER)
    return (value){.integer = expr->integer};
  return evaluate_node(reference, expr, at);
}

static value evaluate_read(loom_reference *reference, const loom_expr *expr, const point *at) {
  if (at->sides[0] != NULL)
    return at->sides[expr->read.tensor][expr->read.component];
  const loom_shape *shape = &reference->compute->tensors[expr->read.tensor].shape;
  int64_t offset = 0;
  for (int axis = 0; axis < shape->rank; axis++) {
    int64_t index = evaluate(reference, expr->read.indices[axis], at).integer;
    assert(index >= 0 && index < shape->extents[axis]); /* loom_compute_verify proved it */
    offset = offset * shape->extents[axis] + index;
  }
  return element(reference, expr->read.tensor, expr->read.component, offset);
}

static value evaluate_node(loom_reference *reference, const loom_expr *expr, const point *at) {
  switch (expr->kind) {
  case LOOM_EXPR_REAL:
    return (value){.real = expr->real};
  case LOOM_EXPR_UNARY:
    return apply_unary(expr->unary.op, expr->type.dtype,
                       evaluate(reference, expr->unary.operand, at));
  case LOOM_EXPR_BINARY:
    return apply_binary(expr->binary.op, expr->binary.left->type.dtype,
                        evaluate(reference, expr->binary.left, at),
                        evaluate(reference, expr->binary.right, at));
  case LOOM_EXPR_SELECT: {
    bool holds = evaluate(reference, expr->select.condition, at).integer;
    return evaluate(reference, holds ? expr->select.if_true : expr->select.if_false, at);
  }
  case LOOM_EXPR_CAST:
    return convert(expr->type.dtype, expr->operand->type.dtype,
                   evaluate(reference, expr->operand, at));
  case LOOM_EXPR_READ:
    return evaluate_read(reference, expr, at);
  case LOOM_EXPR_INTEGER:
  case LOOM_EXPR_VARIABLE:
  case LOOM_EXPR_LOAD:
  case LOOM_EXPR_BROADCAST:
  case LOOM_EXPR_RAMP:
    break;
  }
  assert(!"not a node of a tensor expression");
  return (value){0};
}

/* Steps through a shape's indices; false after the last. */
static bool advance(const loom_shape *shape, int64_t *indices) {
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    if (++indices[axis] < shape->extents[axis])
      return true;
    indices[axis] = 0;
  }
  return false;
}

static void reduce(loom_reference *reference, const loom_tensor *stage, point *at, value *tuple) {
  value so_far[LOOM_MAX_COMPONENTS];
  value next[LOOM_MAX_COMPONENTS];
  point combining = {.sides = {so_far, next}};
  do {
    for (int c = 0; c < stage->component_count; c++) {
      so_far[c] = tuple[c];
      next[c] = evaluate(reference, stage->values[c], at);
    }
    for (int c = 0; c < stage->component_count; c++)
      tuple[c] = evaluate(reference, stage->combiners[c], &combining);
  } while (advance(&stage->reduction, at->axes + stage->shape.rank));
}

static void compute_element(loom_reference *reference, int tensor, int64_t offset) {
  const loom_tensor *stage = &reference->compute->tensors[tensor];
  point at = {0};
  int64_t rest = offset;
  for (int axis = stage->shape.rank - 1; axis >= 0; axis--) {
    at.axes[axis] = rest % stage->shape.extents[axis];
    rest /= stage->shape.extents[axis];
  }
  bool reduces = stage->reduction.rank > 0;
  value tuple[LOOM_MAX_COMPONENTS];
  for (int c = 0; c < stage->component_count; c++)
    tuple[c] = evaluate(reference, reduces ? stage->identities[c] : stage->values[c], &at);
  if (reduces)
    reduce(reference, stage, &at, tuple);
  for (int c = 0; c < stage->component_count; c++)
    put(reference->tensors[tensor].data[c], stage->dtypes[c], offset, tuple[c]);
  reference->tensors[tensor].computed[offset] = true;
}

static value element(loom_reference *reference, int tensor, int component, int64_t offset) {
  const stored *kept = &reference->tensors[tensor];
  if (kept->computed != NULL && !kept->computed[offset])
    compute_element(reference, tensor, offset);
  return fetch(kept->data[component], reference->compute->tensors[tensor].dtypes[component],
               offset);
}

loom_status loom_reference_create(const loom_compute *compute, const void *const *data,
                                  loom_reference **reference, loom_error *error) {
  loom_reference *made = calloc(1, sizeof *made);
  bool allocated = made != NULL;
  if (allocated)
    made->compute = compute;
  for (int t = 0; allocated && t < compute->tensor_count; t++) {
    const loom_tensor *tensor = &compute->tensors[t];
    stored *kept = &made->tensors[t];
    if (loom_is_placeholder(tensor)) {
      kept->data[0] = (void *)data[t];
      continue;
    }
    size_t count = (size_t)loom_shape_count(&tensor->shape);
    kept->computed = calloc(count, sizeof(bool));
    allocated = kept->computed != NULL;
    for (int c = 0; allocated && c < tensor->component_count; c++) {
      kept->data[c] = malloc(count * loom_dtype_size(tensor->dtypes[c]));
      allocated = kept->data[c] != NULL;
    }
  }
  if (!allocated) {
    loom_reference_destroy(made);
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory for the reference evaluator");
  }
  *reference = made;
  return LOOM_OK;
}

void loom_reference_destroy(loom_reference *reference) {
  for (int t = 0; reference != NULL && t < LOOM_MAX_TENSORS; t++) {
    stored *kept = &reference->tensors[t];
    for (int c = 0; kept->computed != NULL && c < LOOM_MAX_COMPONENTS; c++)
      free(kept->data[c]);
    free(kept->computed);
  }
  free(reference);
}

double loom_reference_element(loom_reference *reference, int tensor, int64_t offset) {
  value found = element(reference, tensor, 0, offset);
  bool real = reference->compute->tensors[tensor].dtypes[0] == LOOM_FLOAT32;
  return real ? found.real : (double)found.integer;
}

int64_t loom_reference_effort(const loom_reference *reference) {
  return reference->effort;
}

loom_status loom_reference_run(const loom_compute *compute, void *const *data, loom_error *error) {
  loom_reference *reference = NULL;
  LOOM_TRY(loom_reference_create(compute, (const void *const *)data, &reference, error));
  for (int t = 0; t < compute->tensor_count; t++) {
    const loom_tensor *tensor = &compute->tensors[t];
    int64_t count = tensor->role == LOOM_ROLE_OUTPUT ? loom_shape_count(&tensor->shape) : 0;
    for (int64_t offset = 0; offset < count; offset++)
      put(data[t], tensor->dtypes[0], offset, element(reference, t, 0, offset));
  }
  loom_reference_destroy(reference);
  return LOOM_OK;
}
