/* Functions of floats that work in doubles, since they magnify any error on the way. Polynomials
 * are Taylor series. */
#include <math.h>

#include "llvm/arithmetic.h"

/* sin(x) / x, in x^2. */
static const double sin_terms[] = {
    1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800, 1.0 / 6227020800};
/* 2 atanh(s) / s, in s^2. */
static const double wide_log_terms[] = {2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11};
static const double wide_exp_terms[] = {1,         1,         1.0 / 2,    1.0 / 6,    1.0 / 24,
                                        1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320};
/* These add up to 1 / (2 pi). All but the last have 28 bits, so that a double holds their product
 * with any float exactly. */
static const double turn_parts[] = {0x1.45f306cp-3, 0x1.c9c882ap-31,  0x1.4fe13a8p-61,
                                    0x1.f47d4dp-88, 0x1.bb81b6cp-115, 0x1.4acc9e21c821p-145};

static LLVMValueRef widened(loom_emitter *emitter, LLVMValueRef x) {
  LLVMTypeRef type = loom_type_like(LLVMDoubleTypeInContext(emitter->context), x);
  return LLVMBuildFPExt(emitter->builder, x, type, "");
}

static LLVMValueRef narrowed(loom_emitter *emitter, LLVMValueRef x) {
  LLVMTypeRef type = loom_type_like(LLVMFloatTypeInContext(emitter->context), x);
  return LLVMBuildFPTrunc(emitter->builder, x, type, "");
}

/* How far x lies from the nearest integer, with a sign. */
static LLVMValueRef off_integer(loom_emitter *emitter, LLVMValueRef x) {
  return apply(emitter, LLVMFSub, x, loom_emit_round(emitter, x));
}

/* 0.5 for an odd integer, 0 for an even one. */
static LLVMValueRef oddness(loom_emitter *emitter, LLVMValueRef x) {
  return call(emitter, "llvm.fabs",
              off_integer(emitter, apply(emitter, LLVMFMul, x, real(x, 0.5))));
}

/* sin(x + 2 pi `phase`). Whole turns drop out exactly, however large x is. */
static LLVMValueRef sine(loom_emitter *emitter, LLVMValueRef x, double phase) {
  x = widened(emitter, x);
  LLVMValueRef parts[LOOM_LENGTH(turn_parts)];
  LLVMValueRef turns = real(x, phase);
  for (size_t i = 0; i < LOOM_LENGTH(parts); i++) {
    parts[i] = off_integer(emitter, apply(emitter, LLVMFMul, x, real(x, turn_parts[i])));
    turns = apply(emitter, LLVMFAdd, turns, parts[i]);
  }
  LLVMValueRef halves = loom_emit_round(emitter, apply(emitter, LLVMFAdd, turns, turns));
  /* Summed again, with the half turns taken off first, a result near 0 keeps its digits. */
  LLVMValueRef rest = loom_emit_multiply_add(emitter, halves, real(x, -0.5), real(x, phase));
  for (size_t i = 0; i < LOOM_LENGTH(parts); i++)
    rest = apply(emitter, LLVMFAdd, rest, parts[i]);
  LLVMValueRef signed_turn = loom_emit_multiply_add(emitter, oddness(emitter, halves),
                                                    real(x, -8 * M_PI), real(x, 2 * M_PI));
  LLVMValueRef angle = apply(emitter, LLVMFMul, rest, signed_turn);
  LLVMValueRef ratio = POLYNOMIAL(emitter, apply(emitter, LLVMFMul, angle, angle), sin_terms);
  return narrowed(emitter, apply(emitter, LLVMFMul, angle, ratio));
}

LLVMValueRef loom_emit_sin(loom_emitter *emitter, LLVMValueRef x) {
  return where(emitter, x, LLVMRealOEQ, 0, x, sine(emitter, x, 0));
}

LLVMValueRef loom_emit_cos(loom_emitter *emitter, LLVMValueRef x) {
  return sine(emitter, x, 0.25);
}

/* The logarithm of a float that is not negative, as a double. */
static LLVMValueRef wide_log(loom_emitter *emitter, LLVMValueRef x) {
  LLVMValueRef power = NULL;
  LLVMValueRef m = widened(emitter, loom_emit_split_float(emitter, x, &power));
  LLVMValueRef above = apply(emitter, LLVMFSub, m, real(m, 1));
  LLVMValueRef s = apply(emitter, LLVMFDiv, above, apply(emitter, LLVMFAdd, m, real(m, 1)));
  LLVMValueRef sum = POLYNOMIAL(emitter, apply(emitter, LLVMFMul, s, s), wide_log_terms);
  power = where(emitter, x, LLVMRealOLT, INFINITY, power, x);
  power = widened(emitter, where(emitter, x, LLVMRealOEQ, 0, real(x, -INFINITY), power));
  return loom_emit_multiply_add(emitter, power, real(m, M_LN2), apply(emitter, LLVMFMul, sum, s));
}

/* Of a double, for a result that is to become a float. */
static LLVMValueRef wide_exp(loom_emitter *emitter, LLVMValueRef x) {
  enum { FRACTION_BITS = 52, EXPONENT_BIAS = 1023 };
  x = clamp(emitter, x, -128, 128);
  /* The sum's low bits are the biased exponent. */
  LLVMValueRef rounder = real(x, 0x1.8p52 + EXPONENT_BIAS);
  LLVMValueRef rounded = loom_emit_multiply_add(emitter, x, real(x, M_LOG2E), rounder);
  LLVMValueRef rest = loom_emit_multiply_add(emitter, apply(emitter, LLVMFSub, rounded, rounder),
                                             real(x, -M_LN2), x);
  LLVMValueRef bits =
      LLVMBuildBitCast(emitter->builder, rounded, loom_type_like(emitter->int64, x), "");
  bits = apply(emitter, LLVMShl, bits, integer(bits, FRACTION_BITS));
  LLVMValueRef power = LLVMBuildBitCast(emitter->builder, bits, LLVMTypeOf(x), "");
  return apply(emitter, LLVMFMul, POLYNOMIAL(emitter, rest, wide_exp_terms), power);
}

static LLVMValueRef positive_pow(loom_emitter *emitter, LLVMValueRef x, LLVMValueRef y) {
  LLVMValueRef logarithm = wide_log(emitter, x);
  LLVMValueRef exponent = apply(emitter, LLVMFMul, logarithm, widened(emitter, y));
  LLVMValueRef result = narrowed(emitter, wide_exp(emitter, exponent));
  result = where(emitter, x, LLVMRealOEQ, 1, real(x, 1), result);
  return where(emitter, y, LLVMRealOEQ, 0, real(x, 1), result);
}

LLVMValueRef loom_emit_pow(loom_emitter *emitter, LLVMValueRef x, LLVMValueRef y) {
  LLVMValueRef size = positive_pow(emitter, call(emitter, "llvm.fabs", x), y);
  LLVMValueRef flipped = with_sign_of(emitter, size, x);
  LLVMValueRef result = where(emitter, oddness(emitter, y), LLVMRealOEQ, 0.5, flipped, size);
  /* A finite, negative base has only whole powers. */
  LLVMValueRef negative =
      where(emitter, off_integer(emitter, y), LLVMRealONE, 0, real(x, NAN), result);
  negative = where(emitter, y, LLVMRealUNO, 0, y, negative);
  negative = where(emitter, x, LLVMRealOEQ, -INFINITY, result, negative);
  return where(emitter, x, LLVMRealOLT, 0, negative, result);
}

LLVMValueRef loom_emit_fmod(loom_emitter *emitter, LLVMValueRef x, LLVMValueRef y) {
  /* Long division in doubles, where it is exact. Two floats are at most 277 bits apart. */
  enum { DIGIT_BITS = 28, DIGITS = 10 };
  LLVMValueRef size = call(emitter, "llvm.fabs", y);
  LLVMValueRef divisor = widened(emitter, size);
  LLVMValueRef rest = widened(emitter, call(emitter, "llvm.fabs", x));
  for (int place = DIGITS - 1; place >= 0; place--) {
    LLVMValueRef unit = apply(emitter, LLVMFMul, divisor, real(rest, ldexp(1, place * DIGIT_BITS)));
    LLVMValueRef digit = loom_emit_floor(emitter, apply(emitter, LLVMFDiv, rest, unit));
    rest = apply(emitter, LLVMFSub, rest, apply(emitter, LLVMFMul, digit, unit));
  }
  /* x - x is NaN for an infinite x. */
  LLVMValueRef whole = apply(emitter, LLVMFAdd, x, apply(emitter, LLVMFSub, x, x));
  return with_sign_of(
      emitter, where(emitter, size, LLVMRealOEQ, INFINITY, whole, narrowed(emitter, rest)), x);
}
