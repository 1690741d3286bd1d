/* The thread pool, with kernels that watch how they are called. */
#include <dirent.h>
#include <float.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/arena.h"
#include "runtime/pool.h"
#include "support/test.h"

enum { MAX_PARTS = 600, MAX_LAUNCHES = 6, MEETING_THREADS = 4, SCRATCH_BYTES = 5000 };

/* Visits are not atomic: the pool alone must make them visible to the next launch. */
typedef struct tally {
  const struct tally *before;
  int64_t part_count;
  int visits[MAX_PARTS];
  atomic_int faults;
} tally;

static bool visited_once(const tally *launch) {
  for (int64_t part = 0; part < launch->part_count; part++)
    if (launch->visits[part] != 1)
      return false;
  return true;
}

static void visit(void *const *arguments, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  tally *launch = arguments[0];
  if (begin < 0 || begin >= end || end > launch->part_count ||
      (launch->before != NULL && !visited_once(launch->before))) {
    launch->faults++;
    return;
  }
  for (int64_t part = begin; part < end; part++)
    launch->visits[part]++;
}

static void run_random_launches(loom_pool *pool, loom_random *random) {
  static const int64_t part_counts[] = {0, 1, 1, 2, 3, 7, 16, 33, 197, MAX_PARTS};
  tally tallies[MAX_LAUNCHES] = {0};
  void *arguments[MAX_LAUNCHES];
  loom_launch launches[MAX_LAUNCHES];
  size_t count = loom_random_below(random, MAX_LAUNCHES + 1);
  for (size_t i = 0; i < count; i++) {
    tallies[i].before = i > 0 ? &tallies[i - 1] : NULL;
    tallies[i].part_count = part_counts[loom_random_below(random, LOOM_COUNT(part_counts))];
    arguments[i] = &tallies[i];
    launches[i] = (loom_launch){visit, &arguments[i], tallies[i].part_count};
  }
  loom_pool_run(pool, launches, count);
  for (size_t i = 0; i < count; i++) {
    assert_int_equal(tallies[i].faults, 0);
    assert_true(visited_once(&tallies[i]));
  }
}

static void each_part_runs_once_and_after_the_launch_before(void **state) {
  (void)state;
  const int thread_counts[] = {1, 2, 3, 8, 2 * (int)sysconf(_SC_NPROCESSORS_ONLN) + 1};
  for (size_t i = 0; i < LOOM_COUNT(thread_counts); i++) {
    loom_pool *pool = loom_pool_create(thread_counts[i], 0);
    assert_non_null(pool);
    loom_random random = loom_random_start(1, i);
    for (int run = 0; run < 1000; run++)
      run_random_launches(pool, &random);
    loom_pool_destroy(pool);
  }
}

static bool flushes_subnormals(void) {
  volatile float smallest_normal = FLT_MIN;
  volatile float half = smallest_normal / 2;
  return half == 0;
}

typedef struct meeting {
  atomic_int arrived;
  struct {
    char *scratch;
    bool flushes, blocks_interrupts;
  } seats[MEETING_THREADS];
} meeting;

/* No part ends before all have begun, so each is on a thread of its own. */
static void meet(void *const *arguments, int64_t begin, int64_t end, void *scratch) {
  (void)end;
  meeting *all = arguments[0];
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, NULL, &blocked);
  memset(scratch, (int)begin, SCRATCH_BYTES);
  all->seats[begin].scratch = scratch;
  all->seats[begin].flushes = flushes_subnormals();
  all->seats[begin].blocks_interrupts = sigismember(&blocked, SIGINT);
  all->arrived++;
  while (all->arrived < MEETING_THREADS)
    sched_yield();
}

static void hold_meeting(loom_pool *pool, meeting *all) {
  loom_pool_run(pool, &(loom_launch){meet, (void *[]){all}, MEETING_THREADS}, 1);
  assert_int_equal(all->arrived, MEETING_THREADS);
}

static void threads_have_own_scratch_flush_subnormals_and_block_signals(void **state) {
  (void)state;
  loom_pool *pool = loom_pool_create(MEETING_THREADS, SCRATCH_BYTES);
  meeting all = {0};
  hold_meeting(pool, &all);
  int blocking = 0;
  for (int i = 0; i < MEETING_THREADS; i++) {
    assert_int_equal((uintptr_t)all.seats[i].scratch % 64, 0);
    for (int j = 0; j < SCRATCH_BYTES; j++)
      assert_int_equal(all.seats[i].scratch[j], i);
    assert_true(all.seats[i].flushes);
    blocking += all.seats[i].blocks_interrupts;
  }
  assert_int_equal(blocking, MEETING_THREADS - 1);
  assert_false(flushes_subnormals());
  loom_pool_destroy(pool);
}

static void await_sleepers(int wanted) {
  for (int asleep = 0; asleep < wanted; sched_yield()) {
    DIR *threads = opendir("/proc/self/task");
    assert_non_null(threads);
    asleep = 0;
    for (const struct dirent *entry = readdir(threads); entry != NULL; entry = readdir(threads)) {
      char path[512], line[512];
      (void)snprintf(path, sizeof path, "/proc/self/task/%s/stat", entry->d_name);
      FILE *file = entry->d_name[0] != '.' ? fopen(path, "r") : NULL;
      if (file == NULL)
        continue;
      asleep += fgets(line, sizeof line, file) != NULL && strstr(line, ") S ") != NULL;
      (void)fclose(file);
    }
    closedir(threads);
  }
}

static void idle_threads_sleep_and_wake_for_a_run_or_the_end(void **state) {
  (void)state;
  loom_pool *pool = loom_pool_create(MEETING_THREADS, SCRATCH_BYTES);
  for (int run = 0; run < 5; run++) {
    hold_meeting(pool, &(meeting){0});
    await_sleepers(MEETING_THREADS - 1);
  }
  loom_pool_destroy(pool);
}

static void impossible_pools_are_refused(void **state) {
  (void)state;
  assert_null(loom_pool_create(0, 0));
  assert_null(loom_pool_create(LOOM_POOL_MAX_THREADS + 1, 0));
  assert_null(loom_pool_create(2, SIZE_MAX));
  assert_null(loom_pool_create(2, (size_t)1 << 60));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_part_runs_once_and_after_the_launch_before),
      cmocka_unit_test(threads_have_own_scratch_flush_subnormals_and_block_signals),
      cmocka_unit_test(idle_threads_sleep_and_wake_for_a_run_or_the_end),
      cmocka_unit_test(impossible_pools_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
