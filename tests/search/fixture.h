/* Tasks, plugins and made-up times for the tests of the search. */
#ifndef LOOM_TESTS_SEARCH_FIXTURE_H
#define LOOM_TESTS_SEARCH_FIXTURE_H

#include "support/test.h"

#include "loader/catalog.h"
#include "loader/cost_model.h"
#include "space/task.h"

/* The stages of every task here: D = relu(C), C = A B. */
enum { STAGE_A, STAGE_B, STAGE_C, STAGE_D, STAGE_COUNT };

typedef struct fixture {
  loom_arena arena;
  loom_error error;
  loom_catalog catalog;
  int task_count;
  loom_task *tasks[8];
} fixture;

int fixture_set_up(void **state);
int fixture_tear_down(void **state);
#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, fixture_tear_down)

/* For a core with sixteen registers of eight floats. The fixture destroys it. */
const loom_task *fixture_matmul(fixture *f, int64_t m, int64_t n, int64_t k, int threads);
/* `settings` holds names and values in turn and ends in NULL; NULL for the defaults. */
loom_choice fixture_choose(fixture *f, loom_plugin_kind kind, const char *name,
                           const char *const *settings);
#define SETTINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Distinct candidates. */
void fixture_sample(fixture *f, const loom_task *task, uint64_t seed, loom_candidate **candidates,
                    size_t count);
void release_all(loom_candidate **candidates, size_t count);
/* Least, at 1, where every decision takes its middle choice. */
double made_up_ms(const loom_candidate *candidate);

#endif
