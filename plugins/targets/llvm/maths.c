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
/* (atan(x) / x - 1) / x^2, in x^2, for |x| <= 1. */
static const double atan_terms[] = {-0.333333231,  0.199986812,  -0.142570449,  0.108657591,
                                    -0.0800968172, 0.0489143216, -0.0200267477, 0.00386673892};
/* sin(x) / x, in x^2: a Taylor series. */
static const double sin_terms[] = {
    1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800, 1.0 / 6227020800};
/* 2 atanh(s) / s, in s^2: likewise. */
static const double wide_log_terms[] = {2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11};
/* These add up to 1 / (2 pi). All but the last have 28 bits, so that a double holds their product
 * with any float exactly. */
static const double turn_parts[] = {0x1.45f306cp-3, 0x1.c9c882ap-31,  0x1.4fe13a8p-61,
                                    0x1.f47d4dp-88, 0x1.bb81b6cp-115, 0x1.4acc9e21c821p-145};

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

static LLVMValueRef call(loom_emitter *emitter, const char *name, LLVMValueRef x) {
  return loom_emit_call(emitter, name, &x, 1);
}

static LLVMValueRef widened(loom_emitter *emitter, LLVMValueRef x) {
  LLVMTypeRef type = loom_type_like(LLVMDoubleTypeInContext(emitter->context), x);
  return LLVMBuildFPExt(emitter->builder, x, type, "");
}

static LLVMValueRef narrowed(loom_emitter *emitter, LLVMValueRef x) {
  LLVMTypeRef type = loom_type_like(LLVMFloatTypeInContext(emitter->context), x);
  return LLVMBuildFPTrunc(emitter->builder, x, type, "");
}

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

/* How far x lies from the nearest integer, with a sign. */
static LLVMValueRef off_integer(loom_emitter *emitter, LLVMValueRef x) {
  return apply(emitter, LLVMFSub, x, loom_emit_round(emitter, x));
}

/* 0.5 for an odd integer, 0 for an even one. */
static LLVMValueRef oddness(loom_emitter *emitter, LLVMValueRef x) {
  return call(emitter, "llvm.fabs",
              off_integer(emitter, apply(emitter, LLVMFMul, x, real(x, 0.5))));
}

LLVMValueRef loom_emit_log1p(loom_emitter *emitter, LLVMValueRef x) {
  /* What the sum rounds away comes back through the logarithm's slope. */
  LLVMValueRef sum = apply(emitter, LLVMFAdd, x, real(x, 1));
  LLVMValueRef lost = apply(emitter, LLVMFSub, x, apply(emitter, LLVMFSub, sum, real(x, 1)));
  LLVMValueRef mend =
      where(emitter, lost, LLVMRealONE, 0, apply(emitter, LLVMFDiv, lost, sum), real(x, 0));
  return with_sign_of(emitter, apply(emitter, LLVMFAdd, loom_emit_log(emitter, sum), mend), x);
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
  LLVMValueRef ratio = polynomial(emitter, apply(emitter, LLVMFMul, angle, angle), sin_terms,
                                  LOOM_LENGTH(sin_terms));
  return narrowed(emitter, apply(emitter, LLVMFMul, angle, ratio));
}

LLVMValueRef loom_emit_sin(loom_emitter *emitter, LLVMValueRef x) {
  return where(emitter, x, LLVMRealOEQ, 0, x, sine(emitter, x, 0));
}

LLVMValueRef loom_emit_cos(loom_emitter *emitter, LLVMValueRef x) {
  return sine(emitter, x, 0.25);
}

LLVMValueRef loom_emit_atan(loom_emitter *emitter, LLVMValueRef x) {
  LLVMValueRef size = call(emitter, "llvm.fabs", x);
  LLVMValueRef t =
      where(emitter, size, LLVMRealOGT, 1, apply(emitter, LLVMFDiv, real(x, 1), size), size);
  LLVMValueRef square = apply(emitter, LLVMFMul, t, t);
  LLVMValueRef angle = polynomial(emitter, square, atan_terms, LOOM_LENGTH(atan_terms));
  angle = loom_emit_multiply_add(emitter, apply(emitter, LLVMFMul, angle, square), t, t);
  LLVMValueRef steep = apply(emitter, LLVMFSub, real(x, M_PI_2), angle);
  return with_sign_of(emitter, where(emitter, size, LLVMRealOGT, 1, steep, angle), x);
}

/* The logarithm of a float that is not negative, as a double. */
static LLVMValueRef wide_log(loom_emitter *emitter, LLVMValueRef x) {
  LLVMValueRef power = NULL;
  LLVMValueRef m = widened(emitter, split_float(emitter, x, &power));
  LLVMValueRef above = apply(emitter, LLVMFSub, m, real(m, 1));
  LLVMValueRef s = apply(emitter, LLVMFDiv, above, apply(emitter, LLVMFAdd, m, real(m, 1)));
  LLVMValueRef sum = polynomial(emitter, apply(emitter, LLVMFMul, s, s), wide_log_terms,
                                LOOM_LENGTH(wide_log_terms));
  power = where(emitter, x, LLVMRealOLT, INFINITY, power, x);
  power = widened(emitter, where(emitter, x, LLVMRealOEQ, 0, real(x, -INFINITY), power));
  return loom_emit_multiply_add(emitter, power, real(m, M_LN2), apply(emitter, LLVMFMul, sum, s));
}

/* The exponential magnifies its argument's error by up to 88, so that is found as a double. */
static LLVMValueRef positive_pow(loom_emitter *emitter, LLVMValueRef x, LLVMValueRef y) {
  LLVMValueRef exponent = wide_log(emitter, x);
  exponent = apply(emitter, LLVMFMul, exponent, widened(emitter, y));
  LLVMValueRef high = narrowed(emitter, exponent);
  LLVMValueRef low = narrowed(emitter, apply(emitter, LLVMFSub, exponent, widened(emitter, high)));
  LLVMValueRef mend = apply(emitter, LLVMFAdd, low, real(x, 1));
  mend = where(emitter, call(emitter, "llvm.fabs", high), LLVMRealOLT, 128, mend, real(x, 1));
  LLVMValueRef result = apply(emitter, LLVMFMul, loom_emit_exp(emitter, high), mend);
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
