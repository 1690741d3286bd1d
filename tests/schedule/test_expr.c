/* The reference evaluator, the verifier, canonical text and the simplifier. */
#include <math.h>

#include "expr/print.h"
#include "expr/reference.h"
#include "expr/simplify.h"
#include "support/test.h"

/* A padded 1-D convolution with a bias and a ReLU. Logs hold such text, so it must always parse. */
static const char convolution[] =
    "input[7] :float32; constant[3] :float32; "
    "stage[9] :float32 = select(and(le(1,v0),lt(v0,8)),t0(sub(v0,1)),#00000000); "
    "stage[7] over[3] :float32 = mul(t2(add(v0,v1)),t1(v1)) from #00000000 by add(t0(),t1()); "
    "output[7] :float32 = max(#00000000,add(t3(v0),#3fc00000))";

static void the_reference_equals_a_naive_loop(void **state) {
  (void)state;
  loom_arena arena = {0};
  loom_error error;
  loom_compute compute = {0};
  assert_ok(loom_compute_parse(convolution, &arena, &compute, &error), &error);
  float x[7] = {1, -2, 3, 4, -5, 6, 7};
  float w[3] = {2, -1, 3};
  float y[7];
  assert_ok(loom_reference_run(&compute, (void *[]){x, w, NULL, NULL, y}, &error), &error);
  for (int i = 0; i < 7; i++) {
    float sum = 1.5F;
    for (int k = 0; k < 3; k++)
      sum += i + k >= 1 && i + k <= 7 ? x[i + k - 1] * w[k] : 0;
    assert_true(y[i] == fmaxf(sum, 0));
  }
  assert_true(loom_compute_flops(&compute) == 7 * 3 * 2 + 7 * 2);
  loom_text text = {0};
  loom_compute_write(&compute, &text);
  assert_string_equal(text.data, convolution);
  loom_text_clear(&text);
  loom_arena_clear(&arena);
}

static void a_key_is_the_fnv_hash_of_the_text(void **state) {
  (void)state;
  char key[LOOM_KEY_SIZE];
  loom_compute_key("foobar", key);
  assert_string_equal(key, "85944171f73967e8"); /* FNV-1a's published test vector */
}

static void a_maximum_keeps_a_nan_wherever_it_stands(void **state) {
  (void)state;
  loom_arena arena = {0};
  loom_error error;
  loom_builder b = {.arena = &arena, .error = &error};
  loom_compute compute = {0};
  loom_shape three = {1, {3}};
  int x = loom_compute_placeholder(&b, &compute, "x", LOOM_ROLE_INPUT, LOOM_FLOAT32, &three);
  const loom_expr *element =
      loom_compute_read(&b, &compute, x, (const loom_expr *[]){loom_variable(&b, 0)});
  loom_compute_mark_output(
      &b, &compute,
      loom_compute_reduce(&b, &compute, "y", &(loom_shape){0}, &three, LOOM_MAX, element));
  for (int place = 0; place < 3; place++) {
    float values[3] = {1, 2, 3};
    float largest = 0;
    values[place] = NAN;
    assert_ok(loom_reference_run(&compute, (void *[]){values, &largest}, &error), &error);
    assert_true(isnan(largest));
  }
  loom_arena_clear(&arena);
}

static void bad_expressions_are_refused_with_their_cause(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"input[4] :float32; output[4] :float32 = t0(add(v0,1))",
       "tensor T1: index 0 of T0 can leave the range 0 to 3"},
      {"input[4] :float32; output[5] :float32 = select(lt(v0,4),#00000000,t0(v0))", "can leave"},
      {"input[4] :int64; output[4] :int64 = t0(t0(v0))", "can leave"},
      {"input[4] :float32; output[4] :float32 = t0(v0,v0)", "wrong rank"},
      {"input[4] :float32; output[4] :float32 = t0(v1)", "an axis that it does not have"},
      {"input[4] :float32; output[4] :float32 = add(t0(v0),1)",
       "add does not take float32 and int64"},
      {"output[4] :int64 = div(4,v0)", "positive constant"},
      {"output[4] :float32 = t0(v0)", "column 23"},
      {"output[4] :float32 = cot(#00000000)", "a known operation"},
      {"output[4] :float32", "needs a float32 value"},
      {"output[99999999,99999999] :int64 = 1", "too large"},
      {"input[4] :float32", "no output"},
      {"", "column 1: expected input, constant, stage or output"},
  };
  for (size_t i = 0; i < LOOM_COUNT(cases); i++) {
    loom_arena arena = {0};
    loom_error error;
    assert_int_not_equal(loom_compute_parse(cases[i][0], &arena, &(loom_compute){0}, &error),
                         LOOM_OK);
    assert_contains(error.text, cases[i][1]);
    loom_arena_clear(&arena);
  }
}

static void indices_simplify_by_their_ranges(void **state) {
  (void)state;
  static const char *const cases[][2] = {
      {"add(mul(div(v0,7),448),mul(mod(v0,7),64))", "i * 64"},
      {"div(add(mul(v0,16),v1),32)", "i / 2"},
      {"mod(add(mul(v0,16),v1),16)", "j"},
      {"min(sub(v1,v1),5)", "0"},
      {"select(lt(v1,16),v0,0)", "i"},
      {"select(lt(add(v0,v1),9),min(add(v0,v1),8),0)", "select(i + j < 9, i + j, 0)"},
  };
  for (size_t i = 0; i < LOOM_COUNT(cases); i++) {
    loom_arena arena = {0};
    loom_error error;
    loom_builder builder = {.arena = &arena, .error = &error};
    loom_compute compute = {0};
    const char *source = loom_builder_name(&builder, "output[49,16] :int64 = %s", cases[i][0]);
    assert_ok(loom_compute_parse(source, &arena, &compute, &error), &error);
    loom_knowledge known = {.variables = {{0, 48}, {0, 15}}};
    loom_text text = {0};
    loom_expr_print(loom_simplify(&builder, &known, compute.tensors[0].values[0]),
                    &(loom_names){.variables = {"i", "j"}}, &text);
    assert_string_equal(text.data, cases[i][1]);
    loom_text_clear(&text);
    loom_arena_clear(&arena);
  }
}

static const loom_expr *random_index(loom_builder *b, loom_random *random, int depth) {
  int kind = (int)loom_random_below(random, depth > 0 ? 10 : 2);
  const loom_expr *constant = loom_index(b, (int64_t)loom_random_below(random, 25) - 8);
  if (kind < 2)
    return kind == 0 && depth == 0 ? constant : loom_variable(b, (int)loom_random_below(random, 3));
  const loom_expr *left = random_index(b, random, depth - 1);
  const loom_expr *right = random_index(b, random, depth - 1);
  const loom_expr *divisor = loom_index(b, 1 + (int64_t)loom_random_below(random, 12));
  if (kind < 4)
    return loom_binary(b, kind == 2 ? LOOM_DIV : LOOM_MOD, left, divisor);
  if (kind < 7)
    return loom_add(b, loom_mul(b, left, constant), right);
  if (kind < 9)
    return loom_binary(
        b, (loom_binary_op[]){LOOM_MIN, LOOM_MAX, LOOM_MUL, LOOM_SUB}[loom_random_below(random, 4)],
        left, right);
  loom_binary_op order = (loom_binary_op)(LOOM_LESS + loom_random_below(random, 3));
  return loom_select(b, loom_binary(b, order, left, constant), loom_add(b, left, right),
                     loom_div(b, left, divisor));
}

static void simplifying_keeps_every_value_and_ranges_hold_them(void **state) {
  (void)state;
  for (int seed = 0; seed < 4000; seed++) {
    loom_arena arena = {0};
    loom_error error;
    loom_builder b = {.arena = &arena, .error = &error};
    loom_random random = loom_random_start(seed, 0);
    loom_compute compute = {0};
    loom_shape shape = {3, {7, 4, 2}};
    loom_knowledge known = {.variables = {{0, 6}, {0, 3}, {0, 1}}};
    const loom_expr *index = random_index(&b, &random, 4);
    loom_compute_mark_output(&b, &compute, loom_compute_map(&b, &compute, "a", &shape, index));
    loom_compute_mark_output(
        &b, &compute,
        loom_compute_map(&b, &compute, "b", &shape, loom_simplify(&b, &known, index)));
    int64_t values[2][56];
    assert_ok(b.status, &error);
    assert_ok(loom_reference_run(&compute, (void *[]){values[0], values[1]}, &error), &error);
    loom_range range = loom_range_of(&known, index);
    for (int i = 0; i < 56; i++)
      if (values[0][i] != values[1][i] || values[0][i] < range.low || values[0][i] > range.high)
        fail_msg("seed %d, element %d", seed, i);
    loom_arena_clear(&arena);
  }
}

static void reductions_print_as_the_notation_writes_them(void **state) {
  (void)state;
  static const struct {
    loom_binary_op op;
    const char *line;
  } rows[] = {{LOOM_ADD, "y[] = sum(r<5) (x[r] - 2)"},
              {LOOM_MUL, "y[] = prod(r<5) (x[r] - 2)"},
              {LOOM_MAX, "y[] = max(r<5) (x[r] - 2)"},
              {LOOM_MIN, "y[] = min(r<5) (x[r] - 2)"}};
  for (size_t i = 0; i < LOOM_COUNT(rows); i++) {
    loom_arena arena = {0};
    loom_error error;
    loom_builder b = {.arena = &arena, .error = &error};
    loom_compute compute = {0};
    const loom_shape row = {1, {5}};
    int x = loom_compute_placeholder(&b, &compute, "x", LOOM_ROLE_INPUT, LOOM_FLOAT32, &row);
    const loom_expr *r = loom_variable(&b, 0);
    loom_compute_reduce(&b, &compute, "y", &(loom_shape){0}, &row, rows[i].op,
                        loom_sub(&b, loom_compute_read(&b, &compute, x, &r), loom_real(&b, 2)));
    assert_ok(b.status, &error);
    loom_text text = {0};
    loom_compute_print(&compute, &text);
    assert_contains(loom_text_string(&text), rows[i].line);
    loom_text_clear(&text);
    loom_arena_clear(&arena);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_reference_equals_a_naive_loop),
      cmocka_unit_test(a_key_is_the_fnv_hash_of_the_text),
      cmocka_unit_test(a_maximum_keeps_a_nan_wherever_it_stands),
      cmocka_unit_test(reductions_print_as_the_notation_writes_them),
      cmocka_unit_test(bad_expressions_are_refused_with_their_cause),
      cmocka_unit_test(indices_simplify_by_their_ranges),
      cmocka_unit_test(simplifying_keeps_every_value_and_ranges_hold_them),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
