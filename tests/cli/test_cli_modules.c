/* `bench` and `check` on modules, whole and damaged. */
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/npy.h"
#include "cli/fixture.h"
#include "support/residual_cnn.h"

#define CHECK(...) WORDS("check", "m", "--input", "data=in.npy", __VA_ARGS__)

static void write_floats(fixture *f, const char *path, loom_shape shape, const float *values) {
  assert_ok(loom_npy_write(path, &(loom_array){LOOM_FLOAT32, shape, (void *)values}, &f->error),
            &f->error);
}

static void copy_file(fixture *f, const char *from, const char *to, const char *suffix) {
  loom_text content = {0};
  assert_ok(loom_file_read(from, &content, &f->error), &f->error);
  loom_text_append(&content, suffix, strlen(suffix));
  assert_ok(loom_file_write(to, content.data, content.length, &f->error), &f->error);
  loom_text_clear(&content);
}

/* Leaves cnn.onnx, its module m, in.npy, the right scores, and scores that are 1% off. */
static void compile_cnn(fixture *f) {
  test_model *model = residual_cnn_create("batch");
  copy_file(f, test_model_save(model), "cnn.onnx", "");
  const float *image = test_model_noise(model, CNN_INPUT_COUNT);
  write_floats(f, "in.npy", (loom_shape){4, {1, 3, CNN_SIDE, CNN_SIDE}}, image);
  float scores[CNN_CLASSES], largest = 0;
  residual_cnn_expect(model, image, scores);
  write_floats(f, "right.npy", (loom_shape){2, {1, CNN_CLASSES}}, scores);
  for (int i = 0; i < CNN_CLASSES; i++)
    largest = fmaxf(largest, fabsf(scores[i]));
  scores[7] += largest / 100;
  write_floats(f, "off.npy", (loom_shape){2, {1, CNN_CLASSES}}, scores);
  test_model_destroy(model);
  run(f, 0, WORDS("compile", "--model", "cnn.onnx", "--batch-size=1", "--output", "m"));
}

static double sum_of(const cJSON *rows, const char *name) {
  double sum = 0;
  for (const cJSON *row = rows->child; row != NULL; row = row->next)
    sum += number(row, name);
  return sum;
}

static void a_profile_accounts_for_every_task_and_layer(void **state) {
  fixture *f = *state;
  compile_cnn(f);
  run(f, 0, WORDS("tasks", "--model", "cnn.onnx", "--batch-size=1", "--json"));
  double calls = sum_of(f->json, "weight"), flops = 0;
  for (const cJSON *task = f->json->child; task != NULL; task = task->next)
    flops += number(task, "flops") * number(task, "weight");

  run(f, 0, WORDS("bench", "m", "--profile", "--duration=10ms", "--pin", "--spin=0", "--json"));
  assert_true(number(f->json, "p99_ms") >= number(f->json, "median_ms"));
  assert_true(number(f->json, "throughput_per_s") * number(f->json, "min_ms") <= 1000.001);
  const cJSON *layers = cJSON_GetObjectItem(f->json, "layers");
  const cJSON *tasks = cJSON_GetObjectItem(f->json, "tasks");
  assert_true(cJSON_GetArraySize(layers) == calls && sum_of(tasks, "layers") == calls);
  assert_true(sum_of(layers, "flops") == flops && sum_of(tasks, "flops") == flops);
  assert_true(fabs(sum_of(tasks, "run_share") - 1) < 1e-9);
  double peak_share = number(layers->child, "gflops") / number(f->json, "peak_gflops");
  assert_true(peak_share > 0 && fabs(number(layers->child, "peak_share") - peak_share) < 1e-9);
  const char *name = loom_arena_format(&f->arena, "%s", text(layers->child, "name"));
  run(f, 0, WORDS("bench", "m", "--profile", "--duration=0"));
  assert_contains(f->output.data, name);
  assert_contains(f->output.data, "p99");
}

static void check_blames_the_expected_file_when_every_layer_agrees(void **state) {
  fixture *f = *state;
  compile_cnn(f);
  run(f, 0, WORDS("check", "m"));
  assert_contains(f->output.data, "agree with the reference");
  run(f, 0, CHECK("--expect", "scores=right.npy", "--json"));
  assert_true(cJSON_IsTrue(cJSON_GetObjectItem(f->json, "ok")));
  run(f, 1, CHECK("--expect", "off.npy"));
  assert_contains(f->output.data, "1 of 10 elements differ; [0, 7]");
  assert_contains(f->messages.data, "every layer agrees");
  run(f, 0, CHECK("--expect", "off.npy", "--tolerance=0.02"));
}

static void check_names_the_layer_whose_weights_are_damaged(void **state) {
  fixture *f = *state;
  compile_cnn(f);
  FILE *weights = fopen("m/model.weights", "r+b");
  assert_true(weights != NULL && fseek(weights, 64, SEEK_SET) == 0);
  assert_int_equal(fwrite(&(float){7}, sizeof(float), 1, weights), 1);
  assert_int_equal(fclose(weights), 0);
  run(f, 1, CHECK("--expect", "right.npy", "--json"));
  const cJSON *fault = cJSON_GetObjectItem(f->json, "first_fault");
  assert_string_equal(text(fault, "state"), "damaged");
  assert_contains(text(fault, "task_name"), "conv");
  assert_contains(f->messages.data, text(fault, "name"));
  assert_contains(f->messages.data, "model.weights is damaged");
}

static void check_follows_the_source_and_does_without_it(void **state) {
  fixture *f = *state;
  compile_cnn(f);
  assert_int_equal(rename("cnn.onnx", "moved.onnx"), 0);
  run(f, 0, CHECK("--expect", "right.npy"));
  run(f, 0, WORDS("check", "m", "--model", "moved.onnx"));
  assert_int_equal(f->messages.length, 0);
  run(f, 2, WORDS("check", "m", "--model", "cnn.onnx"));
  assert_contains(f->messages.data, "cnn.onnx: cannot read");
  copy_file(f, "moved.onnx", "cnn.onnx", "\x32\x01x"); /* a doc_string */
  run(f, 0, WORDS("check", "m"));
  assert_contains(f->messages.data, "cnn.onnx has changed");
  run(f, 2, WORDS("check", "m", "--model", "cnn.onnx"));
  assert_contains(f->messages.data, "is not the model that m was compiled from");
}

static void check_refuses_bad_input_by_name(void **state) {
  fixture *f = *state;
  compile_cnn(f);
  const struct {
    const char *const *words, *message;
  } cases[] = {
      {WORDS("check", "nowhere"), "cannot read nowhere: "},
      {WORDS("check", "m", "--expect", "right.npy"), "add --input data=FILE.npy"},
      {CHECK("--expect", "in.npy"), "but the output 'scores' is float32 1x10"},
      {CHECK("--expect", "none.npy"), "none.npy"},
      {CHECK("--expect", "right.npy", "--expect", "off.npy"), "the module has 1 output"},
      {CHECK("--tolerance=-1"), "tolerance"},
      {WORDS("check", "m", "--network=all"), "one network"},
  };
  for (size_t i = 0; i < LOOM_COUNT(cases); i++) {
    run(f, 2, cases[i].words);
    assert_contains(f->messages.data, cases[i].message);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(a_profile_accounts_for_every_task_and_layer),
      TEST(check_blames_the_expected_file_when_every_layer_agrees),
      TEST(check_names_the_layer_whose_weights_are_damaged),
      TEST(check_follows_the_source_and_does_without_it),
      TEST(check_refuses_bad_input_by_name),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
