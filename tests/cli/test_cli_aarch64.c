/* Code for ARM, from the command line to an emulated board. */
#include <math.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/npy.h"
#include "cli/fixture.h"
#include "support/residual_cnn.h"

#define MATMUL "--workload=matmul:m=13,n=22,k=36"
#define A72 "--target=llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a72"
#define SYSROOT "/usr/aarch64-linux-gnu"
#define COMMAND(...) ((const char *const[]){__VA_ARGS__, NULL})

static void set_up_board(fixture *f) {
  static const char config[] =
      "runner: {name: command, argv: [" QEMU_AARCH64 ", -cpu, cortex-a72, -L, " SYSROOT "]}\n";
  if (QEMU_AARCH64[0] == '\0')
    skip();
  assert_ok(loom_file_write("board.yaml", config, strlen(config), &f->error), &f->error);
}

static void assert_scores(const float *got, const float *expected, int count) {
  float largest = 0;
  for (int i = 0; i < CNN_CLASSES; i++)
    largest = fmaxf(largest, fabsf(expected[i]));
  for (int i = 0; i < count; i++)
    assert_true(fabsf(got[i] - expected[i]) <= 1e-4F * largest);
}

static void tuning_finds_the_boards_core_and_records_both_targets(void **state) {
  fixture *f = *state;
  set_up_board(f);
  run(f, 0,
      WORDS("tune", "board.yaml", MATMUL, "--target=aarch64", "--threads=2", "--trials=12",
            "--target-host=llvm -mtriple=aarch64-linux-gnu -mcpu=carmel", "--log=a.jsonl",
            "--output=m", "--json"));
  assert_true(number(f->json, "trials") == 12 && number(f->json, "failed") == 0);
  run(f, 0, WORDS("records", "best", "a.jsonl", "--json"));
  const cJSON *best = cJSON_GetArrayItem(f->json, 0);
  assert_string_equal(text(best, "target"), "aarch64 -mcpu=cortex-a72");
  assert_string_equal(text(best, "host_target"), "aarch64 -mcpu=carmel");
  assert_contains(text(best, "hardware"), "Cortex-A72");
  run(f, 0, WORDS("compile", MATMUL, A72, "--threads=2", "--log=a.jsonl", "--output=m", "--json"));
  assert_true(number(f->json, "tuned_tasks") == 1);
  run(f, 0,
      WORDS("compile", MATMUL, "--target=aarch64 -mcpu=cortex-a53", "--log=a.jsonl", "--output=m"));
  assert_contains(f->messages.data, "has records for --target 'aarch64 -mcpu=cortex-a72'");
}

static void a_networks_module_gives_its_scores_on_the_board(void **state) {
  fixture *f = *state;
  set_up_board(f);
  test_model *model = residual_cnn_create("1");
  loom_array image = {
      LOOM_FLOAT32, {4, {1, 3, CNN_SIDE, CNN_SIDE}}, test_model_noise(model, CNN_INPUT_COUNT)};
  float expected[CNN_CLASSES];
  residual_cnn_expect(model, image.data, expected);
  assert_ok(loom_npy_write("in.npy", &image, &f->error), &f->error);
  run(f, 0, WORDS("compile", "--model", test_model_save(model), A72, "--threads=2", "--output=m"));
  run(f, 0, WORDS("run", "m", "--config=board.yaml", "--input=data=in.npy", "--output=out"));
  loom_array scores;
  assert_ok(loom_npy_read("out/output_0.npy", &f->arena, &scores, &f->error), &f->error);
  assert_int_equal(loom_shape_count(&scores.shape), CNN_CLASSES);
  assert_scores(scores.data, expected, CNN_CLASSES);
  test_model_destroy(model);
}

/* The example sets its inputs to 1, and prints four scores. */
static void a_program_for_the_board_links_either_library(void **state) {
  fixture *f = *state;
  set_up_board(f);
  test_model *model = residual_cnn_create("1");
  float ones[CNN_INPUT_COUNT], expected[CNN_CLASSES], printed[4];
  for (int i = 0; i < CNN_INPUT_COUNT; i++)
    ones[i] = 1;
  residual_cnn_expect(model, ones, expected);
  run(f, 0, WORDS("compile", "--model", test_model_save(model), A72, "--threads=3", "--output=m"));
  const char *const libraries[] = {"m/model.a", "m/model.so"};
  for (size_t i = 0; i < LOOM_COUNT(libraries); i++) {
    run(f, 0, COMMAND(AARCH64_CC, "-Im", EXAMPLE, libraries[i], "-o", "example"));
    run(f, 0,
        COMMAND(QEMU_AARCH64, "-cpu", "cortex-a53", "-L", SYSROOT, "example", "m/model.weights"));
    assert_contains(f->output.data, "10]");
    char *next = strchr(f->output.data, ']') + 1;
    for (size_t j = 0; j < LOOM_COUNT(printed); j++)
      printed[j] = strtof(next, &next);
    assert_scores(printed, expected, LOOM_COUNT(printed));
  }
  test_model_destroy(model);
}

static void a_board_refuses_code_with_a_feature_that_it_lacks(void **state) {
  fixture *f = *state;
  set_up_board(f);
  run(f, 2, WORDS("tune", "board.yaml", MATMUL, "--target=aarch64 -mattr=+dotprod", "--trials=1"));
  assert_contains(f->messages.data, "lacks dotprod");
}

static void tuning_for_another_architecture_asks_for_a_runner(void **state) {
  fixture *f = *state;
#ifdef __aarch64__
  run(f, 2, WORDS("tune", MATMUL, "--target=llvm-x86 -mcpu=haswell", "--trials=1"));
#else
  run(f, 2, WORDS("tune", MATMUL, A72, "--trials=1"));
#endif
  assert_contains(f->messages.data, "cannot benchmark code for ");
  assert_contains(f->messages.data, "runner: {name: command");
}

static void a_host_target_must_be_known_and_able_to_call_the_code(void **state) {
  fixture *f = *state;
  run(f, 2, WORDS("tasks", MATMUL, "--target=llvm-x86", "--target-host=aarch64"));
  assert_contains(f->messages.data, "cannot call code for 'llvm-x86");
  run(f, 2, WORDS("tasks", MATMUL, A72, "--target-host=aarch64 -mcpu=cortex-a27"));
  assert_contains(f->messages.data, "the host target: ");
  assert_contains(f->messages.data, "unknown mcpu 'cortex-a27'");
  run(f, 2, WORDS("tasks", MATMUL, "--target-host=llvm -mtriple=sparc-sun"));
  assert_contains(f->messages.data, "--target-host: no target serves");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(tuning_finds_the_boards_core_and_records_both_targets),
      TEST(a_networks_module_gives_its_scores_on_the_board),
      TEST(a_program_for_the_board_links_either_library),
      TEST(a_board_refuses_code_with_a_feature_that_it_lacks),
      TEST(tuning_for_another_architecture_asks_for_a_runner),
      TEST(a_host_target_must_be_known_and_able_to_call_the_code),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
