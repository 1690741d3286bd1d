/* Short ways to write formulas on floats or doubles, with any count of lanes. */
#ifndef LOOM_LLVM_ARITHMETIC_H
#define LOOM_LLVM_ARITHMETIC_H

#include "llvm/emitter.h"

static inline LLVMValueRef real(LLVMValueRef like, double value) {
  return loom_emit_real(LLVMTypeOf(like), value);
}

static inline LLVMValueRef integer(LLVMValueRef like, int64_t value) {
  return loom_emit_integer(LLVMTypeOf(like), value);
}

static inline LLVMValueRef apply(loom_emitter *emitter, LLVMOpcode op, LLVMValueRef a,
                                 LLVMValueRef b) {
  return LLVMBuildBinOp(emitter->builder, op, a, b, "");
}

static inline LLVMValueRef call(loom_emitter *emitter, const char *name, LLVMValueRef x) {
  return loom_emit_call(emitter, name, &x, 1);
}

static inline LLVMValueRef bits_of(loom_emitter *emitter, LLVMValueRef x) {
  return LLVMBuildBitCast(emitter->builder, x, loom_type_like(emitter->int32, x), "");
}

/* x `test` bound ? if_true : if_false */
static inline LLVMValueRef where(loom_emitter *emitter, LLVMValueRef x, LLVMRealPredicate test,
                                 double bound, LLVMValueRef if_true, LLVMValueRef if_false) {
  LLVMValueRef holds = LLVMBuildFCmp(emitter->builder, test, x, real(x, bound), "");
  return LLVMBuildSelect(emitter->builder, holds, if_true, if_false, "");
}

/* A NaN passes through. */
static inline LLVMValueRef at_most(loom_emitter *emitter, LLVMValueRef x, double bound) {
  return where(emitter, x, LLVMRealOGT, bound, real(x, bound), x);
}

static inline LLVMValueRef clamp(loom_emitter *emitter, LLVMValueRef x, double low, double high) {
  return at_most(emitter, where(emitter, x, LLVMRealOLT, low, real(x, low), x), high);
}

static inline LLVMValueRef with_sign_of(loom_emitter *emitter, LLVMValueRef size, LLVMValueRef x) {
  return loom_emit_call(emitter, "llvm.copysign", (LLVMValueRef[]){size, x}, 2);
}

/* The constant term comes first. */
static inline LLVMValueRef polynomial(loom_emitter *emitter, LLVMValueRef x, const double *terms,
                                      size_t count) {
  LLVMValueRef sum = real(x, terms[count - 1]);
  for (size_t i = count - 1; i > 0; i--)
    sum = loom_emit_multiply_add(emitter, sum, x, real(x, terms[i - 1]));
  return sum;
}

#define POLYNOMIAL(emitter, x, terms) polynomial(emitter, x, terms, LOOM_LENGTH(terms))

/* A positive float x is the result, in [sqrt(1/2), sqrt(2)), times 2^`power`. */
LLVMValueRef loom_emit_split_float(loom_emitter *emitter, LLVMValueRef x, LLVMValueRef *power);

#endif
