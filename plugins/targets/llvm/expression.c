/* Emits expressions. */
#include "llvm/emitter.h"

static LLVMValueRef emit_unary(loom_emitter *emitter, const loom_expr *expr) {
  LLVMBuilderRef builder = emitter->builder;
  LLVMValueRef x = loom_emit_expr(emitter, expr->unary.operand);
  bool real = expr->type.dtype == LOOM_FLOAT32;
  if (emitter->status != LOOM_OK || (!real && expr->unary.op >= LOOM_SQRT))
    return loom_emit_refused(emitter, expr, "a real function of an integer");
  switch (expr->unary.op) {
  case LOOM_NEG:
    return real ? LLVMBuildFNeg(builder, x, "") : LLVMBuildNeg(builder, x, "");
  case LOOM_ABS: {
    LLVMValueRef may_be_poison = LLVMConstNull(LLVMInt1TypeInContext(emitter->context));
    return real ? loom_emit_call(emitter, "llvm.fabs", &x, 1)
                : loom_emit_call(emitter, "llvm.abs", (LLVMValueRef[]){x, may_be_poison}, 2);
  }
  case LOOM_NOT:
    return LLVMBuildNot(builder, x, "");
  case LOOM_SQRT:
    return loom_emit_call(emitter, "llvm.sqrt", &x, 1);
  case LOOM_EXP:
    return loom_emit_exp(emitter, x);
  case LOOM_LOG:
    return loom_emit_log(emitter, x);
  case LOOM_TANH:
    return loom_emit_tanh(emitter, x);
  case LOOM_ERF:
    return loom_emit_erf(emitter, x);
  case LOOM_FLOOR:
    return loom_emit_floor(emitter, x);
  case LOOM_CEIL:
    return loom_emit_ceil(emitter, x);
  case LOOM_ROUND:
    return loom_emit_round(emitter, x);
  case LOOM_SIN:
    return loom_emit_sin(emitter, x);
  case LOOM_COS:
    return loom_emit_cos(emitter, x);
  case LOOM_ATAN:
    return loom_emit_atan(emitter, x);
  case LOOM_LOG1P:
    return loom_emit_log1p(emitter, x);
  }
  return loom_emit_refused(emitter, expr, "an unknown unary operation");
}

typedef struct comparison {
  LLVMRealPredicate on_reals;
  LLVMIntPredicate on_integers;
} comparison;

static const comparison comparisons[] = {
    [LOOM_MIN] = {LLVMRealOLT, LLVMIntSLT},  [LOOM_MAX] = {LLVMRealOGT, LLVMIntSGT},
    [LOOM_LESS] = {LLVMRealOLT, LLVMIntSLT}, [LOOM_LESS_EQUAL] = {LLVMRealOLE, LLVMIntSLE},
    [LOOM_EQUAL] = {LLVMRealOEQ, LLVMIntEQ},
};

static LLVMValueRef compare(loom_emitter *emitter, const loom_expr *expr, LLVMValueRef left,
                            LLVMValueRef right) {
  const comparison *how = &comparisons[expr->binary.op];
  if (expr->binary.left->type.dtype == LOOM_FLOAT32)
    return LLVMBuildFCmp(emitter->builder, how->on_reals, left, right, "");
  return LLVMBuildICmp(emitter->builder, how->on_integers, left, right, "");
}

/* Floor division or modulo of integers. */
static LLVMValueRef divide(loom_emitter *emitter, const loom_expr *expr, LLVMValueRef x) {
  const loom_expr *right = expr->binary.right;
  if (right->kind == LOOM_EXPR_BROADCAST)
    right = right->operand;
  if (right->kind != LOOM_EXPR_INTEGER || right->integer <= 0)
    return loom_emit_refused(emitter, expr, "a divisor that is not a positive integer constant");
  LLVMBuilderRef builder = emitter->builder;
  LLVMTypeRef type = LLVMTypeOf(x);
  int64_t divisor = right->integer;
  bool remainder = expr->binary.op == LOOM_MOD;
  if ((divisor & (divisor - 1)) == 0)
    return remainder
               ? LLVMBuildAnd(builder, x, loom_emit_integer(type, divisor - 1), "")
               : LLVMBuildAShr(builder, x, loom_emit_integer(type, __builtin_ctzll(divisor)), "");
  /* For a negative x, floor(x / d) is ~(~x / d). */
  int sign_bit = expr->type.dtype == LOOM_INT32 ? 31 : 63;
  LLVMValueRef constant = loom_emit_integer(type, divisor);
  LLVMValueRef sign = LLVMBuildAShr(builder, x, loom_emit_integer(type, sign_bit), "");
  LLVMValueRef quotient = LLVMBuildUDiv(builder, LLVMBuildXor(builder, x, sign, ""), constant, "");
  quotient = LLVMBuildXor(builder, quotient, sign, "");
  return remainder ? LLVMBuildSub(builder, x, LLVMBuildMul(builder, quotient, constant, ""), "")
                   : quotient;
}

/* Division towards zero, or its remainder. The instruction traps on 0, and can on -1, so these
 * divide by 1 instead: their quotient is x * y, and their remainder 0. */
static LLVMValueRef divide_by_data(loom_emitter *emitter, loom_binary_op op, LLVMValueRef x,
                                   LLVMValueRef y) {
  LLVMBuilderRef builder = emitter->builder;
  LLVMValueRef one = loom_emit_integer(LLVMTypeOf(y), 1);
  LLVMValueRef traps =
      LLVMBuildICmp(builder, LLVMIntULE, LLVMBuildAdd(builder, y, one, ""), one, "");
  LLVMValueRef divisor = LLVMBuildSelect(builder, traps, one, y, "");
  if (op == LOOM_REMAINDER)
    return LLVMBuildSRem(builder, x, divisor, "");
  LLVMValueRef quotient = LLVMBuildSDiv(builder, x, divisor, "");
  return LLVMBuildSelect(builder, traps, LLVMBuildMul(builder, x, y, ""), quotient, "");
}

static LLVMValueRef emit_binary(loom_emitter *emitter, const loom_expr *expr) {
  LLVMBuilderRef builder = emitter->builder;
  size_t loads_before = emitter->load_count;
  LLVMValueRef left = loom_emit_expr(emitter, expr->binary.left);
  LLVMValueRef right = loom_emit_expr(emitter, expr->binary.right);
  if (LLVMTypeOf(left) != LLVMTypeOf(right))
    return loom_emit_refused(emitter, expr, "an operation on two different types");
  bool real = expr->type.dtype == LOOM_FLOAT32;
  /* Indices never overflow, but a tensor's integers may, and then wrap. */
  bool index = expr->type.dtype == LOOM_INT64 && emitter->load_count == loads_before;
  switch (expr->binary.op) {
  case LOOM_ADD:
    return (real    ? LLVMBuildFAdd
            : index ? LLVMBuildNSWAdd
                    : LLVMBuildAdd)(builder, left, right, "");
  case LOOM_SUB:
    return (real    ? LLVMBuildFSub
            : index ? LLVMBuildNSWSub
                    : LLVMBuildSub)(builder, left, right, "");
  case LOOM_MUL:
    return (real    ? LLVMBuildFMul
            : index ? LLVMBuildNSWMul
                    : LLVMBuildMul)(builder, left, right, "");
  case LOOM_DIV:
    return real ? LLVMBuildFDiv(builder, left, right, "") : divide(emitter, expr, left);
  case LOOM_MOD:
    return divide(emitter, expr, left);
  case LOOM_MIN:
  case LOOM_MAX:
    return LLVMBuildSelect(builder, compare(emitter, expr, left, right), left, right, "");
  case LOOM_LESS:
  case LOOM_LESS_EQUAL:
  case LOOM_EQUAL:
    return compare(emitter, expr, left, right);
  case LOOM_AND:
  case LOOM_BIT_AND:
    return LLVMBuildAnd(builder, left, right, "");
  case LOOM_OR:
  case LOOM_BIT_OR:
    return LLVMBuildOr(builder, left, right, "");
  case LOOM_BIT_XOR:
    return LLVMBuildXor(builder, left, right, "");
  case LOOM_QUOTIENT:
  case LOOM_REMAINDER:
    return real ? loom_emit_fmod(emitter, left, right)
                : divide_by_data(emitter, expr->binary.op, left, right);
  case LOOM_POW:
    return loom_emit_pow(emitter, left, right);
  }
  return loom_emit_refused(emitter, expr, "an unknown binary operation");
}

static bool is_product(const loom_expr *expr) {
  return expr->kind == LOOM_EXPR_BINARY && expr->binary.op == LOOM_MUL;
}

static bool is_multiply_add(const loom_expr *expr) {
  return expr->binary.op == LOOM_ADD && expr->type.dtype == LOOM_FLOAT32 &&
         (is_product(expr->binary.left) || is_product(expr->binary.right));
}

static LLVMValueRef emit_multiply_add(loom_emitter *emitter, const loom_expr *sum) {
  bool on_right = is_product(sum->binary.right);
  const loom_expr *product = on_right ? sum->binary.right : sum->binary.left;
  LLVMValueRef addend = loom_emit_expr(emitter, on_right ? sum->binary.left : sum->binary.right);
  LLVMValueRef left = loom_emit_expr(emitter, product->binary.left);
  LLVMValueRef right = loom_emit_expr(emitter, product->binary.right);
  return loom_emit_multiply_add(emitter, left, right, addend);
}

static bool reads_a_register(const loom_expr *load) {
  const loom_expr *index = load->load.index;
  return load->load.buffer->scope == LOOM_SCOPE_REGISTER && load->load.mask == NULL &&
         index->kind == LOOM_EXPR_INTEGER && index->integer >= 0 &&
         index->integer <= load->load.buffer->count - load->type.lanes;
}

static bool reads_memory(const loom_expr *expr) {
  switch (expr->kind) {
  case LOOM_EXPR_INTEGER:
  case LOOM_EXPR_REAL:
  case LOOM_EXPR_VARIABLE:
    return false;
  case LOOM_EXPR_UNARY:
    return reads_memory(expr->unary.operand);
  case LOOM_EXPR_BINARY:
    return reads_memory(expr->binary.left) || reads_memory(expr->binary.right);
  case LOOM_EXPR_SELECT:
    return reads_memory(expr->select.condition) || reads_memory(expr->select.if_true) ||
           reads_memory(expr->select.if_false);
  case LOOM_EXPR_CAST:
  case LOOM_EXPR_BROADCAST:
    return reads_memory(expr->operand);
  case LOOM_EXPR_RAMP:
    return reads_memory(expr->ramp.base);
  case LOOM_EXPR_LOAD:
    return !reads_a_register(expr);
  case LOOM_EXPR_READ:
    break;
  }
  return true;
}

static LLVMValueRef emit_branching_select(loom_emitter *emitter, const loom_expr *expr,
                                          LLVMValueRef condition) {
  const loom_expr *sides[] = {expr->select.if_true, expr->select.if_false};
  LLVMBasicBlockRef blocks[2];
  LLVMValueRef values[2];
  for (int side = 0; side < 2; side++)
    blocks[side] = loom_emit_block(emitter);
  LLVMBasicBlockRef join = loom_emit_block(emitter);
  LLVMBuildCondBr(emitter->builder, condition, blocks[0], blocks[1]);
  for (int side = 0; side < 2; side++) {
    LLVMPositionBuilderAtEnd(emitter->builder, blocks[side]);
    values[side] = loom_emit_expr(emitter, sides[side]);
    blocks[side] = LLVMGetInsertBlock(emitter->builder);
    LLVMBuildBr(emitter->builder, join);
  }
  LLVMPositionBuilderAtEnd(emitter->builder, join);
  LLVMValueRef chosen = LLVMBuildPhi(emitter->builder, LLVMTypeOf(values[0]), "");
  LLVMAddIncoming(chosen, values, blocks, 2);
  return chosen;
}

static LLVMValueRef emit_select(loom_emitter *emitter, const loom_expr *expr) {
  LLVMValueRef padded = loom_emit_padded_load(emitter, expr);
  if (padded != NULL)
    return padded;
  LLVMValueRef condition = loom_emit_expr(emitter, expr->select.condition);
  if (expr->select.condition->type.lanes == 1 &&
      (reads_memory(expr->select.if_true) || reads_memory(expr->select.if_false)))
    return emit_branching_select(emitter, expr, condition);
  LLVMValueRef if_true = loom_emit_expr(emitter, expr->select.if_true);
  LLVMValueRef if_false = loom_emit_expr(emitter, expr->select.if_false);
  return LLVMBuildSelect(emitter->builder, condition, if_true, if_false, "");
}

static LLVMValueRef emit_cast(loom_emitter *emitter, const loom_expr *expr) {
  LLVMBuilderRef builder = emitter->builder;
  LLVMValueRef x = loom_emit_expr(emitter, expr->operand);
  LLVMTypeRef type = loom_emit_type(emitter, expr->type);
  loom_dtype from = expr->operand->type.dtype, to = expr->type.dtype;
  if (from == to)
    return x;
  if (to == LOOM_BOOL) {
    LLVMValueRef zero = LLVMConstNull(LLVMTypeOf(x));
    return from == LOOM_FLOAT32 ? LLVMBuildFCmp(builder, LLVMRealUNE, x, zero, "")
                                : LLVMBuildICmp(builder, LLVMIntNE, x, zero, "");
  }
  if (to == LOOM_FLOAT32)
    return (from == LOOM_BOOL ? LLVMBuildUIToFP : LLVMBuildSIToFP)(builder, x, type, "");
  if (from == LOOM_FLOAT32)
    return loom_emit_intrinsic(emitter, "llvm.fptosi.sat", (LLVMTypeRef[]){type, LLVMTypeOf(x)}, 2,
                               &x, 1);
  return LLVMBuildIntCast2(builder, x, type, from != LOOM_BOOL, "");
}

static LLVMValueRef emit_ramp(loom_emitter *emitter, const loom_expr *expr) {
  LLVMValueRef base = loom_emit_expr(emitter, expr->ramp.base);
  int lanes = expr->type.lanes;
  if (lanes == 1)
    return base;
  LLVMValueRef steps[LOOM_MAX_LANES];
  for (int lane = 0; lane < lanes; lane++)
    steps[lane] =
        loom_emit_integer(LLVMTypeOf(base), (int64_t)((uint64_t)expr->ramp.stride * lane));
  return LLVMBuildAdd(emitter->builder, loom_emit_broadcast(emitter, base, lanes),
                      LLVMConstVector(steps, lanes), "");
}

static LLVMValueRef emit_variable(loom_emitter *emitter, const loom_expr *expr) {
  int variable = expr->variable;
  if (variable < 0 || variable >= LOOM_MAX_VARIABLES || emitter->variables[variable] == NULL)
    return loom_emit_refused(emitter, expr, "a variable outside its loop");
  return emitter->variables[variable];
}

LLVMValueRef loom_emit_expr(loom_emitter *emitter, const loom_expr *expr) {
  if (expr->type.lanes < 1 || expr->type.lanes > LOOM_MAX_LANES || expr->type.dtype > LOOM_BOOL)
    return loom_emit_refused(emitter, expr, "an unknown type, or more than 64 lanes");
  LLVMValueRef from_lane = loom_emit_from_lane(emitter, expr);
  if (from_lane != NULL)
    return from_lane;
  switch (expr->kind) {
  case LOOM_EXPR_INTEGER:
    return loom_emit_integer(loom_emit_type(emitter, expr->type), expr->integer);
  case LOOM_EXPR_REAL:
    return loom_emit_real(loom_emit_type(emitter, expr->type), expr->real);
  case LOOM_EXPR_VARIABLE:
    return emit_variable(emitter, expr);
  case LOOM_EXPR_UNARY:
    return emit_unary(emitter, expr);
  case LOOM_EXPR_BINARY:
    return is_multiply_add(expr) ? emit_multiply_add(emitter, expr) : emit_binary(emitter, expr);
  case LOOM_EXPR_SELECT:
    return emit_select(emitter, expr);
  case LOOM_EXPR_CAST:
    return emit_cast(emitter, expr);
  case LOOM_EXPR_LOAD:
    return loom_emit_load(emitter, expr);
  case LOOM_EXPR_BROADCAST:
    return loom_emit_broadcast(emitter, loom_emit_expr(emitter, expr->operand), expr->type.lanes);
  case LOOM_EXPR_RAMP:
    return emit_ramp(emitter, expr);
  case LOOM_EXPR_READ:
    break;
  }
  return loom_emit_refused(emitter, expr, "an unknown kind of expression");
}
