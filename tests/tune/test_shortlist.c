/* Which candidates reach the finals. */
#include "support/test.h"

#include <stdio.h>

#include "base/host.h"
#include "graph/workload.h"
#include "space/task.h"
#include "tune/shortlist.h"

typedef struct fixture {
  loom_error error;
  loom_hardware host;
  loom_network *network;
  loom_task *task;
  loom_shortlist list;
} fixture;

static int set_up(void **state) {
  fixture *test = *state = test_calloc(1, sizeof *test);
  test->host.size = sizeof test->host;
  assert_ok(loom_host_describe(&test->host, &test->error), &test->error);
  test->host.vector_bytes = 32;
  test->host.vector_registers = 16;
  assert_ok(
      loom_workload_load("matmul:m=64,n=8,k=8", &(loom_bindings){0}, &test->network, &test->error),
      &test->error);
  assert_ok(
      loom_task_create(&test->network->tasks[0].compute, &test->host, &test->task, &test->error),
      &test->error);
  return 0;
}

static int tear_down(void **state) {
  fixture *test = *state;
  loom_shortlist_clear(&test->list);
  loom_task_destroy(test->task);
  loom_network_destroy(test->network);
  test_free(test);
  return 0;
}

static void offer(fixture *test, int rows, int columns, int unroll, double time_ms) {
  char trace[128];
  snprintf(trace, sizeof trace,
           "decide rows %d 0 2\ndecide columns %d 0 2\ndecide unroll %d 0 2\n"
           "split 2 0 %d\nsplit 2 1 %d\nsplit 2 2 %d\n",
           rows, columns, unroll, rows, columns, unroll);
  loom_candidate *candidate = NULL;
  assert_ok(loom_candidate_parse(test->task, trace, &candidate, &test->error), &test->error);
  loom_shortlist_offer(&test->list, candidate, time_ms);
  loom_candidate_release(candidate);
}

static void of_two_that_differ_in_a_trifle_the_faster_stays(void **state) {
  fixture *test = *state;
  offer(test, 1, 1, 1, 2);
  offer(test, 1, 1, 2, 1);
  offer(test, 1, 1, 4, 3);
  assert_int_equal(test->list.count, 1);
  assert_contains(loom_candidate_trace(test->list.entries[0].candidate), "unroll 2");
}

static void a_full_list_keeps_the_fastest_in_order(void **state) {
  fixture *test = *state;
  for (int i = 0; i < 31; i++)
    offer(test, 1 + i, 1, 1, 1 + i * 7 % 31);
  assert_int_equal(test->list.count, LOOM_SHORTLIST_LENGTH);
  for (int i = 0; i < LOOM_SHORTLIST_LENGTH; i++)
    assert_int_equal((int)test->list.entries[i].time_ms, 1 + i);
}

static void an_unlike_finalist_comes_first_and_a_slow_one_never(void **state) {
  fixture *test = *state;
  offer(test, 1, 1, 1, 1);
  offer(test, 2, 1, 1, 1.01);
  offer(test, 3, 3, 1, 1.02);
  offer(test, 4, 4, 1, 2);
  const loom_candidate *chosen[3] = {test->list.entries[0].candidate};
  chosen[1] = loom_shortlist_next(&test->list, chosen, 1);
  assert_contains(loom_candidate_trace(chosen[1]), "rows 3");
  chosen[2] = loom_shortlist_next(&test->list, chosen, 2);
  assert_contains(loom_candidate_trace(chosen[2]), "rows 2");
  assert_null(loom_shortlist_next(&test->list, chosen, 3));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(of_two_that_differ_in_a_trifle_the_faster_stays),
      TEST(a_full_list_keeps_the_fastest_in_order),
      TEST(an_unlike_finalist_comes_first_and_a_slow_one_never),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
