/* Tasks, plugins and made-up times for the tests of the search. */
#include "search/fixture.h"

#include <stdlib.h>

#include "loader/options.h"

int fixture_set_up(void **state) {
  fixture *f = calloc(1, sizeof *f);
  assert_non_null(f);
  f->catalog.arena = &f->arena;
  *state = f;
  return 0;
}

int fixture_tear_down(void **state) {
  fixture *f = *state;
  for (int i = 0; i < f->task_count; i++)
    loom_task_destroy(f->tasks[i]);
  loom_arena_clear(&f->arena);
  free(f);
  return 0;
}

const loom_task *fixture_matmul(fixture *f, int64_t m, int64_t n, int64_t k, int threads) {
  loom_builder builder = {.arena = &f->arena, .error = &f->error};
  loom_builder *b = &builder;
  loom_compute *compute = LOOM_NEW(&f->arena, loom_compute, 1);
  const loom_expr *row = loom_variable(b, 0);
  const loom_expr *column = loom_variable(b, 1);
  const loom_expr *step = loom_variable(b, 2);
  loom_shape result = {2, {m, n}};
  loom_compute_placeholder(b, compute, "A", LOOM_ROLE_INPUT, LOOM_FLOAT32,
                           &(loom_shape){2, {m, k}});
  loom_compute_placeholder(b, compute, "B", LOOM_ROLE_INPUT, LOOM_FLOAT32,
                           &(loom_shape){2, {k, n}});
  const loom_expr *product =
      loom_mul(b, loom_compute_read(b, compute, STAGE_A, (const loom_expr *[]){row, step}),
               loom_compute_read(b, compute, STAGE_B, (const loom_expr *[]){step, column}));
  loom_compute_reduce(b, compute, "C", &result, &(loom_shape){1, {k}}, LOOM_ADD, product);
  const loom_expr *sum = loom_compute_read(b, compute, STAGE_C, (const loom_expr *[]){row, column});
  loom_compute_map(b, compute, "D", &result, loom_max(b, loom_real(b, 0), sum));
  loom_compute_mark_output(b, compute, STAGE_D);
  assert_ok(builder.status, &f->error);

  loom_hardware hardware = {.size = sizeof hardware,
                            .family = LOOM_HARDWARE_CPU,
                            .name = "test",
                            .threads = threads,
                            .vector_bytes = 32,
                            .vector_registers = 16,
                            .l1_bytes = 32 << 10,
                            .l2_bytes = 512 << 10,
                            .l3_bytes = 16 << 20};
  assert_true((size_t)f->task_count < LOOM_COUNT(f->tasks));
  assert_ok(loom_task_create(compute, &hardware, &f->tasks[f->task_count], &f->error), &f->error);
  return f->tasks[f->task_count++];
}

loom_choice fixture_choose(fixture *f, loom_plugin_kind kind, const char *name,
                           const char *const *settings) {
  if (f->catalog.count == 0)
    loom_catalog_add_standard(&f->catalog);
  const loom_loaded_plugin *plugin = loom_catalog_find(&f->catalog, kind, name);
  assert_non_null(plugin);
  loom_options *options = NULL;
  assert_ok(loom_options_create(&f->arena, name, plugin->about.options, NULL, &options, &f->error),
            &f->error);
  for (; settings != NULL && *settings != NULL; settings += 2)
    assert_ok(loom_options_set(options, settings[0], settings[1], &f->error), &f->error);
  return (loom_choice){plugin, options};
}

void fixture_sample(fixture *f, const loom_task *task, uint64_t seed, loom_candidate **candidates,
                    size_t count) {
  loom_random random = loom_random_start(seed, 0);
  for (size_t made = 0, draws = 0; made < count; draws++) {
    assert_true(draws < 100 * count);
    if (loom_space_sample(loom_task_space(task), &random, &candidates[made], &f->error) != LOOM_OK)
      continue;
    size_t twin = 0;
    while (loom_candidate_hash(candidates[twin]) != loom_candidate_hash(candidates[made]))
      twin++;
    if (twin == made)
      made++;
    else
      loom_candidate_release(candidates[made]);
  }
}

void release_all(loom_candidate **candidates, size_t count) {
  for (size_t i = 0; i < count; i++)
    loom_candidate_release(candidates[i]);
}

double made_up_ms(const loom_candidate *candidate) {
  double time_ms = 1;
  for (int d = 0; d < loom_candidate_decision_count(candidate); d++) {
    const loom_decision *decision = loom_candidate_decision(candidate, d);
    time_ms += (double)abs(decision->choice - decision->choice_count / 2) / decision->choice_count;
  }
  return time_ms;
}
