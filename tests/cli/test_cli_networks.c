/* Built-in networks, from the command line. */
#include <math.h>
#include <unistd.h>

#include "base/file.h"
#include "base/npy.h"
#include "cli/fixture.h"

#define MOBILENET "--network", "mobilenet_v2"

static const char *keep_output(fixture *f) {
  return loom_arena_format(&f->arena, "%s", loom_text_string(&f->output));
}

static void tasks_lists_the_same_for_a_network_and_its_export(void **state) {
  fixture *f = *state;
  run(f, 0, WORDS("tasks", MOBILENET, "--batch-size=2", "--export", "new/m.onnx"));
  const char *listing = keep_output(f);
  run(f, 0, WORDS("tasks", "--model", "new/m.onnx"));
  assert_string_equal(f->output.data, listing);

  run(f, 0, WORDS("tasks", MOBILENET, "--batch-size=2", "--json"));
  assert_true(cJSON_GetArraySize(f->json) > 10);
  int index = 0;
  for (const cJSON *task = f->json->child; task != NULL; task = task->next, index++) {
    assert_true(number(task, "index") == index);
    assert_contains(listing,
                    loom_arena_format(&f->arena, "task %d: %s, key %s, weight %.0f, %.0f FLOPs\n%s",
                                      index, text(task, "name"), text(task, "key"),
                                      number(task, "weight"), number(task, "flops"),
                                      text(task, "compute")));
  }
}

static void write_image(fixture *f) {
  loom_shape shape = {4, {1, 3, 224, 224}};
  float *values = LOOM_NEW(&f->arena, float, loom_shape_count(&shape));
  loom_random random = loom_random_start(1, 0);
  for (int64_t i = 0; i < loom_shape_count(&shape); i++)
    values[i] = (float)(4 * loom_random_unit(&random) - 2);
  assert_ok(loom_npy_write("in.npy", &(loom_array){LOOM_FLOAT32, shape, values}, &f->error),
            &f->error);
}

static void a_network_compiles_with_no_log_and_gives_sane_scores(void **state) {
  fixture *f = *state;
  run(f, 0, WORDS("compile", MOBILENET, "--output", "m"));
  assert_contains(f->messages.data, "tmp_logs/autoscheduler/unknown/mobilenet_v2-B1-float32.json");
  write_image(f);
  run(f, 0, WORDS("run", "m", "--input", "data=in.npy", "--output", "out"));
  loom_array scores;
  assert_ok(loom_npy_read("out/output_0.npy", &f->arena, &scores, &f->error), &f->error);
  assert_true(loom_shape_equal(&scores.shape, &(loom_shape){2, {1, 1000}}));
  double squares = 0;
  for (int i = 0; i < 1000; i++)
    squares += pow(((const float *)scores.data)[i], 2) / 1000;
  assert_true(squares > 0.1 && squares < 10);
}

static void compile_finds_the_log_that_tune_wrote(void **state) {
  fixture *f = *state;
  const char *log = "logs/autoscheduler/box-1/mobilenet_v2-B1-float32.json";
  const char *target = "--target=llvm -model=box-1";
  run(f, 0, WORDS("tune", MOBILENET, target, "--logdir=logs", "--trials=2", "--json"));
  assert_string_equal(text(f->json, "log"), log);
  run(f, 0, WORDS("compile", MOBILENET, target, "--logdir=logs", "--output=m", "--json"));
  assert_true(number(f->json, "tuned_tasks") > 0);

  const char *other_name = loom_arena_format(&f->arena, "./%s", log);
  run(f, 2, WORDS("compile", MOBILENET, target, "--logdir=logs", "--export", other_name));
  assert_contains(f->messages.data, "is the log");
}

static void all_takes_the_networks_in_turn_and_stops_at_a_failure(void **state) {
  fixture *f = *state;
  assert_ok(loom_folder_make("nets/bert.onnx", &f->error), &f->error);
  run(f, 1, WORDS("compile", "--network=all", "--export=nets", "--json"));
  assert_contains(text(f->json, "error"), "bert: nets/bert.onnx: cannot write");
  const cJSON *done = cJSON_GetObjectItem(f->json, "networks");
  assert_int_equal(cJSON_GetArraySize(done), 2);
  assert_string_equal(text(done->child, "network"), "resnet_50");
  assert_string_equal(text(done->child->next, "export"), "nets/mobilenet_v2.onnx");
  assert_int_equal(access("nets/resnet_50.onnx", R_OK), 0);
}

static void all_lists_the_tasks_of_every_network(void **state) {
  fixture *f = *state;
  run(f, 0, WORDS("tasks", "--network=all", "--json"));
  assert_string_equal(text(f->json->child, "network"), "resnet_50");
  assert_string_equal(text(cJSON_GetArrayItem(f->json, cJSON_GetArraySize(f->json) - 1), "network"),
                      "bert");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(tasks_lists_the_same_for_a_network_and_its_export),
      TEST(a_network_compiles_with_no_log_and_gives_sane_scores),
      TEST(compile_finds_the_log_that_tune_wrote),
      TEST(all_takes_the_networks_in_turn_and_stops_at_a_failure),
      TEST(all_lists_the_tasks_of_every_network),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
