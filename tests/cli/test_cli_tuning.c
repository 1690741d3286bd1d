/* How `tune` ends, and what it keeps, with the built-in plugins. */
#include <unistd.h>

#include "base/file.h"
#include "cli/fixture.h"
#include "records/log.h"
#include "runtime/cpu.h"

#define MATMUL "--workload", "matmul:m=7,n=33,k=19"

static void a_config_saves_the_cost_model_beside_itself_and_loads_it(void **state) {
  fixture *f = *state;
  const char config[] = "cost_model: {name: xgboost, save: models/costs.json}\n";
  assert_ok(loom_folder_make("job", &f->error), &f->error);
  assert_ok(loom_file_write("job/a.yaml", config, strlen(config), &f->error), &f->error);
  run(f, 0, WORDS("tune", "job/a.yaml", MATMUL, "--trials=20"));
  run(f, 0, WORDS("tune", MATMUL, "--trials=3", "--set=cost_model.load=job/models/costs.json"));
  run(f, 2, WORDS("tune", MATMUL, "--trials=3", "--set=cost_model.load=job/a.yaml"));
  assert_contains(f->messages.data, "job/a.yaml: not a saved model");
}

static void a_bad_place_for_the_cost_model_is_refused_before_any_trial(void **state) {
  fixture *f = *state;
  run(f, 0, WORDS("tune", MATMUL, "--trials=2", "--log=a.jsonl"));
  const struct {
    const char *setting, *message;
  } cases[] = {
      {"cost_model.save=./a.jsonl", "cost_model.save: ./a.jsonl is the log"},
      {"cost_model.save=a.jsonl/costs", "cost_model.save: a.jsonl: cannot make the folder"},
      {"cost_model.save=.", "cost_model.save: .: cannot write"},
  };
  for (size_t i = 0; i < LOOM_COUNT(cases); i++) {
    run(f, 2, WORDS("tune", MATMUL, "--trials=2", "--log=a.jsonl", "--set", cases[i].setting));
    assert_contains(f->messages.data, cases[i].message);
  }
  run(f, 0, WORDS("records", "list", "a.jsonl", "--json"));
  assert_int_equal(cJSON_GetArraySize(f->json), 2);
}

static void a_module_never_overwrites_the_log(void **state) {
  fixture *f = *state;
  run(f, 0, WORDS("tune", MATMUL, "--trials=2", "--log=m/manifest.json"));
  const char *const commands[] = {"tune", "compile"};
  for (size_t i = 0; i < LOOM_COUNT(commands); i++) {
    run(f, 2, WORDS(commands[i], MATMUL, "--log=m/manifest.json", "--output=./m/"));
    assert_contains(f->messages.data, "would overwrite the log m/manifest.json");
  }
  run(f, 0, WORDS("records", "list", "m/manifest.json", "--json"));
  assert_int_equal(cJSON_GetArraySize(f->json), 2);
}

static void each_strategy_ends_when_the_space_is_used_up(void **state) {
  fixture *f = *state;
  const char *const strategies[] = {"evolutionary", "replay-trace"};
  for (size_t i = 0; i < LOOM_COUNT(strategies); i++) {
    run(f, 0,
        WORDS("tune", "--workload=matmul:m=1,n=1,k=1", "--trials=1000", "--strategy", strategies[i],
              "--log", strategies[i], "--json"));
    assert_string_equal(text(f->json, "stopped_by"), "exhausted");
  }
}

static loom_status copy_with_failed_default(void *log, const loom_record *record, int64_t line,
                                            loom_error *error) {
  loom_record copy = *record;
  if (line == 1)
    copy.result = (loom_result){.outcome = LOOM_OUTCOME_TIMED_OUT, .message = "slow"};
  return loom_log_append(log, &copy, 1, error);
}

static void the_latency_is_printed_although_the_default_schedule_failed(void **state) {
  fixture *f = *state;
  run(f, 0, WORDS("tune", MATMUL, "--trials=2", "--log=a.jsonl"));
  loom_log *log = NULL;
  assert_ok(loom_log_open("b.jsonl", &(loom_log_visitor){0}, &log, &f->error), &f->error);
  loom_log_visitor copier = {.context = log, .record = copy_with_failed_default};
  assert_ok(loom_log_scan("a.jsonl", &copier, &f->error), &f->error);
  loom_log_close(log);
  run(f, 0, WORDS("tune", MATMUL, "--trials=0", "--log=b.jsonl"));
  assert_contains(f->output.data, "latency ");
  assert_null(strstr(f->output.data, "speed-up"));
}

static void code_for_a_cpu_that_is_not_here_compiles_but_never_runs(void **state) {
  fixture *f = *state;
  const char *target = "--target=llvm-x86 -model=platinum-8124m -mcpu=skylake-avx512";
  run(f, 0, WORDS("compile", MATMUL, target, "--output=m"));
  if (loom_cpu_lacks("avx512f", NULL) == NULL || loom_cpu_lacks("x86_64", NULL) != NULL)
    skip();
  const char *const *commands[] = {WORDS("tune", MATMUL, target), WORDS("bench", "m"),
                                   WORDS("run", "m", "--output=o")};
  for (size_t i = 0; i < LOOM_COUNT(commands); i++) {
    run(f, 2, commands[i]);
    assert_contains(f->messages.data, "lacks avx512f");
  }
  assert_int_not_equal(access("tmp_logs", F_OK), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(a_config_saves_the_cost_model_beside_itself_and_loads_it),
      TEST(a_bad_place_for_the_cost_model_is_refused_before_any_trial),
      TEST(a_module_never_overwrites_the_log),
      TEST(each_strategy_ends_when_the_space_is_used_up),
      TEST(the_latency_is_printed_although_the_default_schedule_failed),
      TEST(code_for_a_cpu_that_is_not_here_compiles_but_never_runs),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
