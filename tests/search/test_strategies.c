/* The built-in strategies, driven with made-up times. */
#include <math.h>
#include <stdlib.h>

#include "search/fixture.h"

enum { MAX_BATCH = 64, MAX_TRIALS = 8192 };

static const char *const strategies[] = {"replay-trace", "evolutionary"};

typedef struct search {
  /* Set these. */
  const loom_task *task;
  const char *strategy, *cost_model;
  const char *const *settings;
  uint64_t seed;
  int jobs;
  /* Set by search_open. */
  fixture *fixture;
  const loom_strategy_api *api;
  void *self;
  loom_cost_model *model;
  size_t count;
  loom_candidate **trials;
} search;

static bool was_tried(const search *s, const loom_candidate *candidate) {
  for (size_t i = 0; i < s->count; i++)
    if (loom_candidate_hash(s->trials[i]) == loom_candidate_hash(candidate))
      return true;
  return false;
}

/* Reports a made-up time for a candidate, which must be new. */
static void report(search *s, const loom_candidate *candidate) {
  loom_error *error = &s->fixture->error;
  assert_false(was_tried(s, candidate));
  assert_true(s->count < MAX_TRIALS);
  s->trials[s->count++] = loom_candidate_retain(candidate);
  const loom_result *result =
      &(loom_result){.size = sizeof *result, .time_ms = made_up_ms(candidate)};
  assert_ok(loom_cost_model_update(s->model, &candidate, &result, 1, error), error);
  assert_ok(s->api->notify_results(s->self, &candidate, &result, 1, error), error);
}

/* As in a run, the default comes first. */
static search search_open(fixture *f, search s) {
  s.fixture = f;
  s.trials = LOOM_NEW(&f->arena, loom_candidate *, MAX_TRIALS);
  loom_choice model = fixture_choose(f, LOOM_PLUGIN_COST_MODEL, s.cost_model, NULL);
  assert_ok(loom_cost_model_create(model, s.seed, s.jobs, &s.model, &f->error), &f->error);
  loom_choice choice = fixture_choose(f, LOOM_PLUGIN_STRATEGY, s.strategy, s.settings);
  s.api = &choice.plugin->strategy;
  loom_strategy_context context = {.size = sizeof context,
                                   .options = choice.options,
                                   .task = s.task,
                                   .cost_model = s.model,
                                   .seed = s.seed,
                                   .jobs = s.jobs};
  assert_ok(s.api->initialize(&context, &s.self, &f->error), &f->error);
  assert_ok(s.api->pre_tuning(s.self, loom_task_space(s.task), &f->error), &f->error);
  loom_candidate *fallback = NULL;
  assert_ok(loom_space_default(loom_task_space(s.task), &fallback, &f->error), &f->error);
  report(&s, fallback);
  loom_candidate_release(fallback);
  return s;
}

static size_t search_round(search *s, size_t limit) {
  loom_candidate *batch[MAX_BATCH];
  size_t count = 0;
  loom_error *error = &s->fixture->error;
  assert_ok(s->api->generate_candidates(s->self, limit, batch, &count, error), error);
  assert_true(count <= limit);
  for (size_t i = 0; i < count; i++)
    report(s, batch[i]);
  release_all(batch, count);
  return count;
}

static void search_close(search *s) {
  s->api->destroy(s->self);
  loom_cost_model_destroy(s->model);
  release_all(s->trials, s->count);
}

static double best_ms(const search *s) {
  double best = INFINITY;
  for (size_t i = 0; i < s->count; i++)
    best = fmin(best, made_up_ms(s->trials[i]));
  return best;
}

static bool same_trials(const search *a, const search *b) {
  for (size_t i = 0; i < a->count && i < b->count; i++)
    if (strcmp(loom_candidate_trace(a->trials[i]), loom_candidate_trace(b->trials[i])) != 0)
      return false;
  return a->count == b->count;
}

static void candidates_follow_the_seed_and_not_the_jobs(void **state) {
  fixture *f = *state;
  const loom_task *task = fixture_matmul(f, 127, 331, 509, 2);
  for (size_t i = 0; i < LOOM_COUNT(strategies); i++) {
    search runs[] = {{task, strategies[i], "xgboost", .seed = 1, .jobs = 1},
                     {task, strategies[i], "xgboost", .seed = 1, .jobs = 5},
                     {task, strategies[i], "xgboost", .seed = 2, .jobs = 1}};
    for (size_t r = 0; r < LOOM_COUNT(runs); r++) {
      runs[r] = search_open(f, runs[r]);
      for (int round = 0; round < 3; round++)
        assert_int_equal(search_round(&runs[r], 12), 12);
    }
    assert_true(same_trials(&runs[0], &runs[1]));
    assert_false(same_trials(&runs[0], &runs[2]));
    for (size_t r = 0; r < LOOM_COUNT(runs); r++)
      search_close(&runs[r]);
  }
}

static void a_resumed_run_repeats_nothing_from_the_log(void **state) {
  fixture *f = *state;
  const loom_task *task = fixture_matmul(f, 64, 96, 128, 2);
  for (size_t i = 0; i < LOOM_COUNT(strategies); i++) {
    const search plan = {task, strategies[i], "random", .seed = 1, .jobs = 2};
    search first = search_open(f, plan);
    search second = search_open(f, plan);
    search_round(&first, MAX_BATCH);
    for (size_t t = 1; t < first.count; t++) {
      loom_candidate *logged = NULL;
      assert_ok(
          loom_candidate_parse(task, loom_candidate_trace(first.trials[t]), &logged, &f->error),
          &f->error);
      report(&second, logged);
      loom_candidate_release(logged);
    }
    assert_int_equal(search_round(&second, MAX_BATCH), 32);
    search_close(&first);
    search_close(&second);
  }
}

/* Fails if a neighbour of the candidate was not tried. */
static void assert_neighbours_tried(const search *s, const loom_candidate *centre) {
  for (int d = 0; d < loom_candidate_decision_count(centre); d++) {
    for (int choice = 0; choice < loom_candidate_decision(centre, d)->choice_count; choice++) {
      loom_candidate *next = NULL;
      if (loom_space_vary(loom_task_space(s->task), centre, d, choice, &next, &s->fixture->error) !=
          LOOM_OK)
        continue;
      assert_true(was_tried(s, next));
      loom_candidate_release(next);
    }
  }
}

static void a_small_space_is_covered_and_then_ends(void **state) {
  fixture *f = *state;
  const loom_task *tasks[] = {fixture_matmul(f, 1, 1, 1, 1), fixture_matmul(f, 3, 16, 4, 1)};
  for (size_t t = 0; t < LOOM_COUNT(tasks); t++) {
    search runs[] = {{tasks[t], strategies[0], "random", .seed = 1, .jobs = 2},
                     {tasks[t], strategies[1], "random", SETTINGS("population", "16"), 2, 2}};
    for (size_t r = 0; r < LOOM_COUNT(runs); r++) {
      runs[r] = search_open(f, runs[r]);
      while (search_round(&runs[r], 32) == 32)
        continue;
      assert_int_equal(search_round(&runs[r], 32), 0);
    }
    assert_int_equal(runs[0].count, runs[1].count);
    for (size_t i = 0; i < runs[0].count; i++) {
      assert_true(was_tried(&runs[1], runs[0].trials[i]));
      assert_neighbours_tried(&runs[0], runs[0].trials[i]);
    }
    search_close(&runs[0]);
    search_close(&runs[1]);
  }
}

static void replay_trace_keeps_to_its_trial_counts(void **state) {
  fixture *f = *state;
  search s = search_open(f, (search){fixture_matmul(f, 64, 96, 128, 2), "replay-trace", "random",
                                     SETTINGS("num_trials_per_iter", "7", "num_trials_total", "20"),
                                     .jobs = 2});
  const size_t limits[] = {MAX_BATCH, 3, MAX_BATCH, MAX_BATCH, MAX_BATCH};
  const size_t counts[] = {7, 3, 7, 3, 0};
  for (size_t i = 0; i < LOOM_COUNT(limits); i++)
    assert_int_equal(search_round(&s, limits[i]), counts[i]);
  search_close(&s);
}

static void the_descent_alone_reaches_a_local_optimum(void **state) {
  fixture *f = *state;
  search s = search_open(f, (search){fixture_matmul(f, 64, 96, 128, 2), "evolutionary", "random",
                                     SETTINGS("descent_share", "1", "epsilon", "0"), .jobs = 2});
  double started = best_ms(&s);
  for (int round = 0; round < 16; round++)
    search_round(&s, 32);
  assert_true(best_ms(&s) < started);
  size_t best = 0;
  while (made_up_ms(s.trials[best]) != best_ms(&s))
    best++;
  assert_neighbours_tried(&s, s.trials[best]);
  search_close(&s);
}

static void evolution_beats_as_many_random_trials(void **state) {
  fixture *f = *state;
  const loom_task *task = fixture_matmul(f, 512, 768, 1024, 4);
  double best[LOOM_COUNT(strategies)];
  for (size_t i = 0; i < LOOM_COUNT(strategies); i++) {
    search s = search_open(f, (search){task, strategies[i], "xgboost", .seed = 3, .jobs = 2});
    for (int round = 0; round < 8; round++)
      search_round(&s, 32);
    best[i] = best_ms(&s);
    search_close(&s);
  }
  assert_true(best[1] < best[0]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FIXTURE_TEST(candidates_follow_the_seed_and_not_the_jobs),
      FIXTURE_TEST(a_resumed_run_repeats_nothing_from_the_log),
      FIXTURE_TEST(a_small_space_is_covered_and_then_ends),
      FIXTURE_TEST(replay_trace_keeps_to_its_trial_counts),
      FIXTURE_TEST(the_descent_alone_reaches_a_local_optimum),
      FIXTURE_TEST(evolution_beats_as_many_random_trials),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
