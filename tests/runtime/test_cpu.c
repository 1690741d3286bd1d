/* The CPU check, against the compiler's own. */
#include "runtime/cpu.h"
#include "support/test.h"

#ifdef __x86_64__
#define assert_agrees(name)                                                                        \
  assert_int_equal(loom_cpu_lacks(name, NULL) == NULL, __builtin_cpu_supports(name) != 0)

static void features_are_found_as_the_compiler_finds_them(void **state) {
  (void)state;
  assert_agrees("sse4.2");
  assert_agrees("popcnt");
  assert_agrees("avx");
  assert_agrees("avx2");
  assert_agrees("fma");
  assert_agrees("bmi");
  assert_agrees("bmi2");
  assert_agrees("sse4a");
  assert_agrees("fma4");
  assert_agrees("xop");
  assert_agrees("gfni");
  assert_agrees("avx512f");
  assert_agrees("avx512vl");
  assert_agrees("avx512bw");
  assert_agrees("avx512dq");
  assert_agrees("avx512cd");
  assert_agrees("avx512vbmi");
  assert_agrees("avx512vbmi2");
  assert_agrees("avx512vnni");
}
#else
static void features_are_found_as_the_compiler_finds_them(void **state) {
  (void)state;
  assert_null(loom_cpu_lacks("neon", NULL)); /* which this test was compiled for */
  assert_non_null(loom_cpu_lacks("x86_64", NULL));
}
#endif

static void the_first_lacking_entry_is_named(void **state) {
  (void)state;
  const char *needs = NATIVE_ARCHITECTURE ",warp9,warp10";
  size_t length = 0;
  assert_ptr_equal(loom_cpu_lacks(needs, &length), needs + strlen(NATIVE_ARCHITECTURE ","));
  assert_int_equal(length, strlen("warp9"));
  assert_null(loom_cpu_lacks("", NULL));
  assert_null(loom_cpu_lacks(NATIVE_ARCHITECTURE, NULL));
  assert_non_null(loom_cpu_lacks("x86", NULL));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(features_are_found_as_the_compiler_finds_them),
      cmocka_unit_test(the_first_lacking_entry_is_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
