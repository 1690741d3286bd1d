/* The host's description. */
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/host.h"
#include "support/test.h"

static void the_affinity_mask_limits_the_threads(void **state) {
  cpu_set_t before, one;
  assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  loom_hardware wide, narrow;
  loom_error error;
  assert_ok(loom_host_describe(&wide, &error), &error);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  assert_ok(loom_host_describe(&narrow, &error), &error);
  assert_int_equal(sched_setaffinity(0, sizeof before, &before), 0);
  assert_int_equal(narrow.threads, 1);
  assert_in_range(wide.threads, 1, CPU_COUNT(&before));
  assert_in_range(wide.l1_bytes, 1024, wide.l2_bytes);
}

static void write_in(const char *folder, const char *name, const char *content) {
  loom_arena arena = {0};
  loom_error error;
  assert_ok(loom_folder_make(folder, &error), &error);
  assert_ok(loom_file_write(loom_arena_format(&arena, "%s/%s", folder, name), content,
                            strlen(content), &error),
            &error);
  loom_arena_clear(&arena);
}

static void the_tightest_quota_above_a_group_counts(void **state) {
  static const struct {
    const char *groups;
    int cores;
  } cases[] = {
      {"0::/\n", INT_MAX},       {"0::/outer\n", 3},
      {"0::/outer/gone\n", 3},   {"4:cpuset:/\n3:cpu,cpuacct:/\n", 1},
      {"4:cpuset:/\n", INT_MAX}, {"nonsense", INT_MAX},
  };
  char mount[] = "/tmp/loom-cgroup-XXXXXX";
  assert_non_null(mkdtemp(mount));
  loom_arena arena = {0};
  const char *outer = loom_arena_format(&arena, "%s/outer", mount);
  const char *old = loom_arena_format(&arena, "%s/cpu", mount);
  write_in(mount, "cpu.max", "max 100000\n");
  write_in(outer, "cpu.max", "350000 100000\n");
  write_in(old, "cpu.cfs_quota_us", "50000\n");
  write_in(old, "cpu.cfs_period_us", "100000\n");
  for (size_t i = 0; i < LOOM_COUNT(cases); i++) {
    write_in(mount, "groups", cases[i].groups);
    assert_int_equal(loom_cgroup_cores(loom_arena_format(&arena, "%s/groups", mount), mount),
                     cases[i].cores);
  }
  loom_folder_remove(outer);
  loom_folder_remove(old);
  loom_folder_remove(mount);
  loom_arena_clear(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_affinity_mask_limits_the_threads),
      cmocka_unit_test(the_tightest_quota_above_a_group_counts),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
