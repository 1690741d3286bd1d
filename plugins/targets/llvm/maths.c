/* exp, log, tanh and erf as straight-line vector code, to about 2e-7 of the true value.
 * Polynomials list the constant term first. All but log's, which is a Taylor series, interpolate
 * at the Chebyshev nodes of the stated range. */
#include <math.h>

#include "llvm/emitter.h"

/* (exp(r) - 1 - r) / r^2, for |r| <= ln(2) / 2. */
static const double exp_terms[] = {0.5, 0.166665769, 0.0416665545, 0.00836319488, 0.00139262034};
/* (2 atanh(s) / s - 2) / s^2, in s^2. */
static const double log_terms[] = {2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9};
/* (tanh(x) / x - 1) / x^2, in x^2, for |x| <= 0.625. */
static const double tanh_terms[] = {-0.333333289, 0.133327697, -0.0538509096, 0.020997179,
                                    -0.00609671416};
/* erf(x) / x - 1, in x^2, for |x| <= 1. */
static const double erf_terms[] = {0.128379166,   -0.376126267,    0.112835947,   -0.026854212,
                                   0.00518908742, -0.000801686428, 7.87587505e-05};
/* log(1 - erf(x)), in x - 1, for 1 <= x <= 4. */
static const double erf_tail_terms[] = {-1.84960584,   -2.63895347,    -0.843204155,
                                        -0.0413113347, 0.00973253801,  -0.00180944884,
                                        0.00022403049, -1.32723618e-05};

/* ln(2) in two parts. The first has so few bits that its product with an exponent is exact. */
#define LN2_HIGH (2839.0 / 4096)
#define LN2_LOW (M_LN2 - LN2_HIGH)
#define FRACTION_BITS 23
#define EXPONENT_BIAS 127
/* Adding this rounds a float to an integer, which is left in the sum's low bits. */
#define ROUNDER 0x1.8p23
#define ROUNDER_BITS 0x4b400000
#define SQRT_HALF_BITS 0x3f3504f3

static LLVMValueRef real(LLVMValueRef like, double value) {
  return loom_emit_real(LLVMTypeOf(like), value);
}

static LLVMValueRef integer(LLVMValueRef like, int64_t value) {
  return loom_emit_integer(LLVMTypeOf(like), value);
}

static LLVMValueRef apply(loom_emitter *emitter, LLVMOpcode op, LLVMValueRef a, LLVMValueRef b) {
  return LLVMBuildBinOp(emitter->builder, op, a, b, "");
}

static LLVMValueRef bits_of(loom_emitter *emitter, LLVMValueRef x) {
  return LLVMBuildBitCast(emitter->builder, x, loom_type_like(emitter->int32, x), "");
}

/* x `test` bound ? if_true : if_false */
static LLVMValueRef where(loom_emitter *emitter, LLVMValueRef x, LLVMRealPredicate test,
                          double bound, LLVMValueRef if_true, LLVMValueRef if_false) {
  LLVMValueRef holds = LLVMBuildFCmp(emitter->builder, test, x, real(x, bound), "");
  return LLVMBuildSelect(emitter->builder, holds, if_true, if_false, "");
}

/* A NaN passes through. */
static LLVMValueRef at_most(loom_emitter *emitter, LLVMValueRef x, double bound) {
  return where(emitter, x, LLVMRealOGT, bound, real(x, bound), x);
}

static LLVMValueRef polynomial(loom_emitter *emitter, LLVMValueRef x, const double *terms,
                               size_t count) {
  LLVMValueRef sum = real(x, terms[count - 1]);
  for (size_t i = count - 1; i > 0; i--)
    sum = loom_emit_multiply_add(emitter, sum, x, real(x, terms[i - 1]));
  return sum;
}

/* value * 2^power, for a power that a normal float can hold. */
static LLVMValueRef scale(loom_emitter *emitter, LLVMValueRef value, LLVMValueRef power) {
  LLVMValueRef biased = apply(emitter, LLVMAdd, power, integer(power, EXPONENT_BIAS));
  LLVMValueRef bits = apply(emitter, LLVMShl, biased, integer(power, FRACTION_BITS));
  return apply(emitter, LLVMFMul, value,
               LLVMBuildBitCast(emitter->builder, bits, LLVMTypeOf(value), ""));
}

/* exp(x) is the result times 2^`power`. */
static LLVMValueRef split_exp(loom_emitter *emitter, LLVMValueRef x, LLVMValueRef *power) {
  LLVMValueRef rounded = loom_emit_multiply_add(emitter, x, real(x, M_LOG2E), real(x, ROUNDER));
  LLVMValueRef bits = bits_of(emitter, rounded);
  *power = apply(emitter, LLVMSub, bits, integer(bits, ROUNDER_BITS));
  LLVMValueRef n = apply(emitter, LLVMFSub, rounded, real(x, ROUNDER));
  LLVMValueRef r = loom_emit_multiply_add(emitter, n, real(x, -LN2_HIGH), x);
  r = loom_emit_multiply_add(emitter, n, real(x, -LN2_LOW), r);
  LLVMValueRef rest = polynomial(emitter, r, exp_terms, LOOM_LENGTH(exp_terms));
  rest = loom_emit_multiply_add(emitter, rest, apply(emitter, LLVMFMul, r, r), r);
  return apply(emitter, LLVMFAdd, rest, real(x, 1));
}

/* For |x| below 87, where the result is a normal float. */
static LLVMValueRef moderate_exp(loom_emitter *emitter, LLVMValueRef x) {
  LLVMValueRef power = NULL;
  LLVMValueRef fraction = split_exp(emitter, x, &power);
  return scale(emitter, fraction, power);
}

LLVMValueRef loom_emit_exp(loom_emitter *emitter, LLVMValueRef x) {
  /* The bounds themselves give 0 and infinity. */
  x = at_most(emitter, where(emitter, x, LLVMRealOLT, -105, real(x, -105), x), 89);
  LLVMValueRef power = NULL;
  LLVMValueRef fraction = split_exp(emitter, x, &power);
  /* In two steps, as 2^power may be out of range where the result is not. */
  LLVMValueRef half = apply(emitter, LLVMAShr, power, integer(power, 1));
  LLVMValueRef partly = scale(emitter, fraction, half);
  return scale(emitter, partly, apply(emitter, LLVMSub, power, half));
}

/* A positive x is the result, in [sqrt(1/2), sqrt(2)), times 2^`power`. */
static LLVMValueRef split_float(loom_emitter *emitter, LLVMValueRef x, LLVMValueRef *power) {
  LLVMValueRef raised = apply(emitter, LLVMFMul, x, real(x, 0x1p23));
  LLVMValueRef bits = bits_of(emitter, where(emitter, x, LLVMRealOLT, 0x1p-126, raised, x));
  LLVMValueRef shift = integer(bits, FRACTION_BITS);
  LLVMValueRef above = apply(emitter, LLVMSub, bits, integer(bits, SQRT_HALF_BITS));
  LLVMValueRef exponent = apply(emitter, LLVMAShr, above, shift);
  LLVMValueRef found = LLVMBuildSIToFP(emitter->builder, exponent, LLVMTypeOf(x), "");
  *power = apply(emitter, LLVMFSub, found,
                 where(emitter, x, LLVMRealOLT, 0x1p-126, real(x, 23), real(x, 0)));
  bits = apply(emitter, LLVMSub, bits, apply(emitter, LLVMShl, exponent, shift));
  return LLVMBuildBitCast(emitter->builder, bits, LLVMTypeOf(x), "");
}

LLVMValueRef loom_emit_log(loom_emitter *emitter, LLVMValueRef x) {
  LLVMValueRef power = NULL;
  LLVMValueRef f = apply(emitter, LLVMFSub, split_float(emitter, x, &power), real(x, 1));
  /* log(1 + f) = 2 atanh(s) with s = f / (2 + f), and 2s = f - sf keeps the first term exact. */
  LLVMValueRef s = apply(emitter, LLVMFDiv, f, apply(emitter, LLVMFAdd, f, real(x, 2)));
  LLVMValueRef square = apply(emitter, LLVMFMul, s, s);
  LLVMValueRef sum = polynomial(emitter, square, log_terms, LOOM_LENGTH(log_terms));
  sum = loom_emit_multiply_add(emitter, sum, square, LLVMBuildFNeg(emitter->builder, f, ""));
  sum = loom_emit_multiply_add(emitter, sum, s, f);
  sum = loom_emit_multiply_add(emitter, power, real(x, LN2_LOW), sum);
  sum = loom_emit_multiply_add(emitter, power, real(x, LN2_HIGH), sum);
  sum = where(emitter, x, LLVMRealOLT, INFINITY, sum, x);
  sum = where(emitter, x, LLVMRealOEQ, 0, real(x, -INFINITY), sum);
  return where(emitter, x, LLVMRealOLT, 0, real(x, NAN), sum);
}

static LLVMValueRef with_sign_of(loom_emitter *emitter, LLVMValueRef size, LLVMValueRef x) {
  return loom_emit_call(emitter, "llvm.copysign", (LLVMValueRef[]){size, x}, 2);
}

LLVMValueRef loom_emit_tanh(loom_emitter *emitter, LLVMValueRef x) {
  LLVMValueRef size = at_most(emitter, loom_emit_call(emitter, "llvm.fabs", &x, 1), 10);
  LLVMValueRef square = apply(emitter, LLVMFMul, size, size);
  LLVMValueRef near = polynomial(emitter, square, tanh_terms, LOOM_LENGTH(tanh_terms));
  near = loom_emit_multiply_add(emitter, apply(emitter, LLVMFMul, near, square), size, size);
  /* 1 - 2 / (exp(2x) + 1) */
  LLVMValueRef far = moderate_exp(emitter, apply(emitter, LLVMFAdd, size, size));
  far = apply(emitter, LLVMFAdd, far, real(x, 1));
  far = apply(emitter, LLVMFSub, real(x, 1), apply(emitter, LLVMFDiv, real(x, 2), far));
  return with_sign_of(emitter, where(emitter, size, LLVMRealOLT, 0.625, near, far), x);
}

LLVMValueRef loom_emit_erf(loom_emitter *emitter, LLVMValueRef x) {
  LLVMValueRef size = at_most(emitter, loom_emit_call(emitter, "llvm.fabs", &x, 1), 4);
  LLVMValueRef square = apply(emitter, LLVMFMul, size, size);
  LLVMValueRef near = polynomial(emitter, square, erf_terms, LOOM_LENGTH(erf_terms));
  near = loom_emit_multiply_add(emitter, near, size, size);
  LLVMValueRef beyond = apply(emitter, LLVMFSub, size, real(x, 1));
  LLVMValueRef far = polynomial(emitter, beyond, erf_tail_terms, LOOM_LENGTH(erf_tail_terms));
  far = apply(emitter, LLVMFSub, real(x, 1), moderate_exp(emitter, far));
  return with_sign_of(emitter, where(emitter, size, LLVMRealOLT, 1, near, far), x);
}
