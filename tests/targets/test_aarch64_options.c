/* What the target aarch64 makes of its options, and of the machine that will benchmark. */
#include <stdio.h>

#include "fixture.h"

static void options_decide_the_identity_and_needs(void **state) {
  static const struct {
    const char *settings[7], *identity, *needs;
  } rows[] = {
      {{NULL}, "aarch64 -mcpu=generic", "aarch64,neon"},
      {{"mcpu", "cortex-a72", "mattr", "+neon", "device", "arm_cpu"},
       "aarch64 -mcpu=cortex-a72",
       "aarch64,neon"},
      {{"mcpu", "neoverse-v1", "mattr", "+v8.4a,+sve,+dotprod", "mtriple", "arm64-linux-gnu"},
       "aarch64 -mcpu=neoverse-v1 -mattr=+dotprod",
       "aarch64,neon,dotprod"},
      {{"mcpu", "cortex-a76", "mattr", "+fp16fml"},
       "aarch64 -mcpu=cortex-a76 -mattr=+fullfp16,+fp16fml",
       "aarch64,neon,fullfp16,fp16fml"},
  };
  fixture *f = *state;
  for (size_t i = 0; i < LOOM_COUNT(rows); i++) {
    assert_ok(open_target(f, rows[i].settings), &f->error);
    assert_string_equal(f->target->info.identity, rows[i].identity);
    assert_string_equal(f->target->info.needs, rows[i].needs);
    assert_int_equal(f->target->hardware.vector_bytes, 16);
    assert_int_equal(f->target->hardware.vector_registers, 32);
    assert_true(f->target->hardware.multiplies_by_lane);
  }
}

static void the_default_core_is_the_benchmarking_machines(void **state) {
  static const char *const rows[][2] = {{"Neoverse-N1", "aarch64 -mcpu=neoverse-n1"},
                                        {"Cortex-A55 + Cortex-A76", "aarch64 -mcpu=cortex-a76"},
                                        {"aarch64 core 61:022", "aarch64 -mcpu=generic"}};
  fixture *f = *state;
  for (size_t i = 0; i < LOOM_COUNT(rows); i++) {
    loom_hardware board = f->target->host;
    (void)snprintf(board.name, sizeof board.name, "%s", rows[i][0]);
    loom_target *target = NULL;
    assert_ok(loom_target_open(f->target->choice, &board, &target, &f->error), &f->error);
    assert_string_equal(target->info.identity, rows[i][1]);
    loom_target_close(target);
  }
}

static void bad_options_are_refused_with_the_cause(void **state) {
  static const struct {
    const char *settings[3], *message;
  } rows[] = {
      {{"mcpu", "cortexa72"}, "unknown mcpu 'cortexa72'; the nearest is 'cortex-a72'"},
      {{"mcpu", "znver3"}, "unknown mcpu 'znver3'"},
      {{"mattr", "+dotprd"}, "unknown mattr feature 'dotprd'; the nearest is 'dotprod'"},
      {{"mattr", "-fp-armv8"}, "takes away neon"},
      {{"mtriple", "aarch64-linux-android"}, "aarch64-linux-gnu only"},
      {{"mtriple", "aarch64_be-linux-gnu"}, "aarch64-linux-gnu only"},
  };
  fixture *f = *state;
  for (size_t i = 0; i < LOOM_COUNT(rows); i++) {
    assert_int_equal(open_target(f, rows[i].settings), LOOM_BAD_INPUT);
    assert_contains(f->error.text, rows[i].message);
  }
}

static void it_accepts_llvm_strings_for_aarch64(void **state) {
  const loom_target_api *api = &((fixture *)*state)->target->choice.plugin->target;
  assert_int_equal(api->accepts("llvm", NULL), strcmp(NATIVE_ARCHITECTURE, "aarch64") == 0);
  assert_true(api->accepts("llvm", "aarch64-linux-gnu"));
  assert_false(api->accepts("llvm", "armv7l-linux-gnueabihf"));
  assert_false(api->accepts("cuda", "aarch64-linux-gnu"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST_ON_ARM(options_decide_the_identity_and_needs, "native"),
      TEST_ON_ARM(the_default_core_is_the_benchmarking_machines, "native"),
      TEST_ON_ARM(bad_options_are_refused_with_the_cause, "native"),
      TEST_ON_ARM(it_accepts_llvm_strings_for_aarch64, "native"),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
