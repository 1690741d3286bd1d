/* Modules whose kernels are tiled, packed and parallel, as tuning leaves them. */
#include "fixture.h"
#include "space/task.h"

static const char *sample_trace(fixture *self, int index, loom_random *random) {
  loom_error *error = &self->error;
  loom_task *task = NULL;
  loom_candidate *candidate = NULL;
  assert_ok(loom_task_create(&self->network.tasks[index].compute, &fixture_target(self)->hardware,
                             &task, error),
            error);
  loom_status status = LOOM_ILLEGAL_STEP;
  for (int tries = 0; status == LOOM_ILLEGAL_STEP && tries < 100; tries++)
    status = loom_space_sample(loom_task_space(task), random, &candidate, error);
  assert_ok(status, error);
  const char *trace = loom_arena_format(&self->arena, "%s", loom_candidate_trace(candidate));
  loom_candidate_release(candidate);
  loom_task_destroy(task);
  return trace;
}

static void sampled_schedules_compute_the_same_network(void **state) {
  fixture *self = *state;
  loom_random random = loom_random_start(3, 0);
  for (int round = 0; round < 8; round++) {
    for (int task = 0; task < self->network.task_count; task++)
      self->traces[task] = sample_trace(self, task, &random);
    fixture_write(self, "model", self->folder);
    fixture_open_and_check(self, self->folder, 1 + round % 3);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {module_test(sampled_schedules_compute_the_same_network)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
