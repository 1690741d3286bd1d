/* Which task gets the next round, how large it is, and when a run gives up. */
#include "support/test.h"

#include <math.h>

#include "tune/failures.h"
#include "tune/scheduler.h"

#define GRADIENT LOOM_SCHEDULER_GRADIENT

/* A task after its default and one round of 32 trials without a gain. */
static loom_account searched(int kind, int weight, double best_ms, double round_seconds) {
  loom_account account = {
      .weight = weight, .flops = 1e8, .kind = kind, .best_ms = best_ms, .trials = 1};
  loom_account_book(&account, 32, round_seconds, best_ms);
  return account;
}

static loom_account unsearched(double best_ms) {
  return (loom_account){.weight = 1, .flops = 1e8, .best_ms = best_ms, .trials = 1};
}

static void the_gradient_follows_weight_time_and_cost(void **state) {
  loom_account heavier[] = {searched(1, 1, 2, 1), searched(2, 3, 1, 1)};
  loom_account slower[] = {searched(1, 1, 1, 1), searched(2, 1, 2, 1)};
  loom_account cheaper[] = {searched(1, 1, 2, 10), searched(2, 1, 1, 1)};
  assert_int_equal(loom_scheduler_pick(GRADIENT, heavier, 2), 1);
  assert_int_equal(loom_scheduler_pick(GRADIENT, slower, 2), 1);
  assert_int_equal(loom_scheduler_pick(GRADIENT, cheaper, 2), 1);
}

static void a_recent_gain_counts_for_three_rounds(void **state) {
  loom_account accounts[] = {searched(1, 1, 1.1, 1), searched(2, 1, 3, 1)};
  for (int round = 0; round < 4; round++) {
    loom_account_book(&accounts[0], 32, 1, 1.1);
    loom_account_book(&accounts[1], 32, 1, 1);
    assert_int_equal(loom_scheduler_pick(GRADIENT, accounts, 2), round < 3 ? 1 : 0);
  }
}

static void a_task_far_behind_a_similar_one_is_preferred_for_a_while(void **state) {
  loom_account accounts[] = {searched(1, 1, 12, 1), searched(2, 1, 10, 1), searched(3, 1, 1, 1)};
  accounts[0].trials = accounts[1].trials = accounts[2].trials = 1000;
  assert_int_equal(loom_scheduler_pick(GRADIENT, accounts, 3), 0);
  accounts[2].kind = 2;
  accounts[2].finished = true;
  assert_int_equal(loom_scheduler_pick(GRADIENT, accounts, 3), 1);
  for (int round = 0; round < 4; round++)
    loom_account_book(&accounts[1], 32, 1, 10);
  assert_int_equal(loom_scheduler_pick(GRADIENT, accounts, 3), 0);
}

static void untimed_tasks_come_first_then_unsearched_ones(void **state) {
  loom_account accounts[] = {searched(1, 9, 99, 1), unsearched(1), unsearched(2), unsearched(0)};
  for (int expected = 3; expected >= 0; expected--) {
    assert_int_equal(loom_scheduler_pick(GRADIENT, accounts, 4), expected);
    accounts[expected].finished = true;
  }
  assert_int_equal(loom_scheduler_pick(GRADIENT, accounts, 4), -1);
}

static void round_robin_takes_turns(void **state) {
  loom_account accounts[] = {searched(1, 1, 1, 1), searched(1, 9, 50, 1), searched(1, 1, 2, 1)};
  for (int round = 0; round < 7; round++) {
    int task = loom_scheduler_pick(LOOM_SCHEDULER_ROUND_ROBIN, accounts, 3);
    assert_int_equal(task, round % 3);
    loom_account_book(&accounts[task], 8, 1, accounts[task].best_ms);
  }
}

static void a_small_budget_reaches_every_heavy_task(void **state) {
  loom_account accounts[20];
  for (int i = 0; i < 20; i++)
    accounts[i] = unsearched(i < 10 ? 0.001 : i);
  for (int left = 60; left > 0;) {
    int task = loom_scheduler_pick(GRADIENT, accounts, 20);
    int size = loom_scheduler_round_size(GRADIENT, accounts, 20, task, 60, INFINITY);
    loom_account_book(&accounts[task], size, size * 0.05, accounts[task].best_ms);
    left -= size;
  }
  for (int i = 10; i < 20; i++)
    assert_in_range(accounts[i].trials, 4, 16);
}

static void rounds_grow_with_the_budget_but_not_for_a_negligible_task(void **state) {
  loom_account accounts[] = {searched(1, 1, 10, 3.2), unsearched(0.001)};
  assert_int_equal(loom_scheduler_round_size(GRADIENT, accounts, 2, 0, INFINITY, INFINITY), 64);
  assert_in_range(loom_scheduler_round_size(GRADIENT, accounts, 2, 0, INFINITY, 6), 8, 16);
  assert_int_equal(loom_scheduler_round_size(GRADIENT, accounts, 2, 0, INFINITY, -1), 1);
  assert_int_equal(loom_scheduler_round_size(GRADIENT, accounts, 2, 1, INFINITY, INFINITY), 4);
}

static int trials_until_giving_up(loom_tally *tally, loom_outcome outcome) {
  int count = 0;
  for (; count < 100 && loom_tally_allowance(tally) > 0; count++)
    loom_tally_add(tally, &(loom_result){.outcome = outcome, .message = "the sample"});
  return count;
}

static void a_run_gives_up_only_while_nothing_has_succeeded(void **state) {
  assert_int_equal(trials_until_giving_up(&(loom_tally){0}, LOOM_OUTCOME_CRASHED), 16);
  loom_tally tally = {0};
  loom_tally_add(&tally, &(loom_result){.outcome = LOOM_OUTCOME_CRASHED, .message = "rare"});
  assert_int_equal(trials_until_giving_up(&tally, LOOM_OUTCOME_TIMED_OUT), 3);
  loom_error error;
  assert_int_equal(loom_tally_fail(&tally, &error), LOOM_FAILED);
  assert_string_equal(error.text,
                      "every trial failed: 3 of 4 timed out (the sample); raise runner.timeout");
  loom_tally_add(&tally, &(loom_result){.outcome = LOOM_OUTCOME_OK});
  assert_int_equal(trials_until_giving_up(&tally, LOOM_OUTCOME_TIMED_OUT), 100);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_gradient_follows_weight_time_and_cost),
      cmocka_unit_test(a_recent_gain_counts_for_three_rounds),
      cmocka_unit_test(a_task_far_behind_a_similar_one_is_preferred_for_a_while),
      cmocka_unit_test(untimed_tasks_come_first_then_unsearched_ones),
      cmocka_unit_test(round_robin_takes_turns),
      cmocka_unit_test(a_small_budget_reaches_every_heavy_task),
      cmocka_unit_test(rounds_grow_with_the_budget_but_not_for_a_negligible_task),
      cmocka_unit_test(a_run_gives_up_only_while_nothing_has_succeeded),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
