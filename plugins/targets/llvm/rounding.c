/* Rounds floats or doubles to integers, with or without an instruction for it. */
#include "llvm/arithmetic.h"

LLVMValueRef loom_emit_round(loom_emitter *emitter, LLVMValueRef x) {
  if (!emitter->machine->cannot_round)
    return call(emitter, "llvm.roundeven", x);
  /* From `whole` on, the type holds integers only. */
  bool is_double = LLVMTypeOf(x) == loom_type_like(LLVMDoubleTypeInContext(emitter->context), x);
  double whole = is_double ? 0x1p52 : 0x1p23;
  LLVMValueRef size = call(emitter, "llvm.fabs", x);
  LLVMValueRef rounded =
      apply(emitter, LLVMFSub, apply(emitter, LLVMFAdd, size, real(x, whole)), real(x, whole));
  return where(emitter, size, LLVMRealOLT, whole, with_sign_of(emitter, rounded, x), x);
}

LLVMValueRef loom_emit_floor(loom_emitter *emitter, LLVMValueRef x) {
  if (!emitter->machine->cannot_round)
    return call(emitter, "llvm.floor", x);
  LLVMValueRef nearest = loom_emit_round(emitter, x);
  return where(emitter, apply(emitter, LLVMFSub, nearest, x), LLVMRealOGT, 0,
               apply(emitter, LLVMFSub, nearest, real(x, 1)), nearest);
}

LLVMValueRef loom_emit_ceil(loom_emitter *emitter, LLVMValueRef x) {
  if (!emitter->machine->cannot_round)
    return call(emitter, "llvm.ceil", x);
  LLVMBuilderRef builder = emitter->builder;
  return LLVMBuildFNeg(builder, loom_emit_floor(emitter, LLVMBuildFNeg(builder, x, "")), "");
}
