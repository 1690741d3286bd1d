/* The layout transform's flags, and its choices on their way through logs and dumps. */
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/npy.h"
#include "cli/fixture.h"
#include "onnx/decode.h"
#include "onnx/embed.h"
#include "support/onnx_model.h"

#define MODEL "--model=m.onnx", "--threads=1"

/* Two convolutions and a residual join. The input `scale` has another first extent. */
static test_model *start_model(const char *shape) {
  test_model *model = test_model_create(13);
  test_model_input(model, "x", shape);
  test_model_input(model, "scale", "16 1 1");
  test_model_weights(model, "w0", "16 3 1 1", -1, 1);
  test_model_weights(model, "w1", "16 16 3 3", -0.2F, 0.2F);
  test_model_node(model, "a = Conv x w0");
  test_model_node(model, "b = Conv a w1 pads=[1,1,1,1]");
  test_model_node(model, "c = Add a b");
  test_model_node(model, "y = Mul c scale");
  test_model_output(model, "y");
  return model;
}

static void save(fixture *f, const Onnx__ModelProto *model, const char *path) {
  uint8_t *bytes = LOOM_NEW(&f->arena, uint8_t, onnx__model_proto__get_packed_size(model));
  assert_ok(loom_file_write(path, bytes, onnx__model_proto__pack(model, bytes), &f->error),
            &f->error);
}

static void write_model(fixture *f, const char *shape) {
  test_model *model = start_model(shape);
  save(f, &model->proto, "m.onnx");
  test_model_destroy(model);
}

static void write_noise(fixture *f, const char *path, loom_shape shape) {
  test_model *source = test_model_create(13);
  loom_array array = {LOOM_FLOAT32, shape, test_model_noise(source, loom_shape_count(&shape))};
  assert_ok(loom_npy_write(path, &array, &f->error), &f->error);
  test_model_destroy(source);
}

static const cJSON *layouts(const fixture *f) {
  return cJSON_GetObjectItem(f->json, "layouts");
}

static const char *written_by(const fixture *f, int index) {
  return text(cJSON_GetArrayItem(cJSON_GetObjectItem(layouts(f), "operators"), index), "writes");
}

static void assert_taken(const fixture *f, const char *origin, const char *format) {
  assert_string_equal(text(layouts(f), "origin"), origin);
  assert_true(number(layouts(f), "benchmarks") == 0);
  assert_string_equal(written_by(f, 1), format);
}

static void bad_flags_are_refused_before_any_work(void **state) {
  static const struct {
    const char *flag, *other, *message;
  } rows[] = {
      {"--layout-transform=tpu", "--seed=0", "tpu"},
      {"--layout-transform=cuda", "--seed=0", "cuda does not fit the target llvm-x86"},
      {"--layout-transform-batch-size=2", "--seed=0", "needs --layout-transform"},
      {"--layout-transform-batch-size=2", "--layout-transform=none", "needs --layout-transform"},
      {"--layout-transform-batch-size=0", "--layout-transform=cpu", "at least"},
      {"--layout=nchw0c", "--seed=0", "not 'nchw0c'"},
      {"--layout=nchw", "--layout-transform=cpu", "not both"},
      {"--input=x=x.npy", "--seed=0", "needs --layout-transform-dump"},
      {"--layout-transform-dump=./m.onnx", "--seed=0", "is the model"},
      {"--layout-transform-dump=a.jsonl", "--log=a.jsonl", "is the log"},
      {"--layout-transform-dump=d.onnx", "--input=z=x.npy", "'z'"},
  };
  fixture *f = *state;
  write_model(f, "1 3 6 6");
  for (size_t i = 0; i < LOOM_COUNT(rows); i++) {
    run(f, 2, WORDS(i % 2 ? "tune" : "compile", MODEL, "--output=o", rows[i].flag, rows[i].other));
    assert_contains(f->messages.data, rows[i].message);
  }
  run(f, 2, WORDS("compile", "--workload=matmul:m=2,n=2,k=2", "--layout-transform-dump=d.onnx"));
  assert_contains(f->messages.data, "no ONNX model");
  run(f, 2, WORDS("compile", MODEL, "--layout-transform=cpu", "--log=lost.jsonl", "--output=o"));
  assert_contains(f->messages.data, "cannot read lost.jsonl");
  assert_null(strstr(f->messages.data, "benchmarking"));
  run(f, 2, WORDS("check", "d.onnx"));
  assert_contains(f->messages.data, "cannot read d.onnx: ");
  assert_true(access("o", F_OK) != 0 && access("d.onnx", F_OK) != 0);
}

static void the_transform_reports_each_choice_and_never_a_loss(void **state) {
  fixture *f = *state;
  write_model(f, "1 3 6 6");
  run(f, 0, WORDS("compile", MODEL, "--layout-transform=cpu", "--output=o"));
  assert_contains(f->output.data, "  b (conv)\n");
  assert_contains(f->output.data, "; before ");
  run(f, 0, WORDS("check", "o"));

  run(f, 0,
      WORDS("compile", MODEL, "--layout-transform=cpu", "--layout-transform-batch-size=3",
            "--layout-transform-dump=d.onnx", "--json"));
  assert_contains(f->messages.data, "batch sizes differ: 'x' has 1 and 'scale' has 16");
  assert_true(number(layouts(f), "batch_size") == 3 && number(layouts(f), "benchmarks") >= 8);
  assert_true(number(layouts(f), "after_ms") <= number(layouts(f), "before_ms"));
  run(f, 0, WORDS("check", "d.onnx"));
}

static void an_emulators_layout_times_are_marked(void **state) {
  fixture *f = *state;
  write_model(f, "1 3 6 6");
  run(f, 0,
      WORDS("compile", MODEL, "--layout-transform=cpu", "--runner=local",
            "--set=runner.emulated=true", "--output=o"));
  assert_contains(f->output.data, " ms (emulated)");
}

/* No machine runs the code of both targets. */
static void a_dump_is_written_for_a_target_that_cannot_run_here(void **state) {
  static const char *const targets[] = {"--target=aarch64",
                                        "--target=llvm-x86 -mcpu=skylake-avx512"};
  fixture *f = *state;
  write_model(f, "1 3 6 6");
  for (size_t i = 0; i < LOOM_COUNT(targets); i++) {
    run(f, 0,
        WORDS("compile", MODEL, targets[i], "--layout=nchw8c", "--layout-transform-dump=d.onnx"));
    run(f, 0, WORDS("check", "d.onnx"));
    assert_contains(f->output.data, "'y': matches");
  }
}

static void the_help_lists_a_flags_choices_once(void **state) {
  fixture *f = *state;
  run(f, 0, WORDS("compile", "--help"));
  assert_contains(f->output.data, "none keeps the default\n");
  assert_contains(f->output.data, ": resnet_50, mobilenet_v2, bert or all\n");
}

static void a_source_with_no_layouts_costs_no_benchmark(void **state) {
  fixture *f = *state;
  run(f, 0,
      WORDS("compile", "--workload=matmul:m=4,n=8,k=8", "--layout-transform=cpu", "--output=o",
            "--json"));
  assert_true(number(layouts(f), "benchmarks") == 0);
}

static void tune_chooses_once_and_only_if_its_budget_allows(void **state) {
  fixture *f = *state;
  write_model(f, "1 3 6 6");
  run(f, 0, WORDS("tune", MODEL, "--log=a.jsonl", "--trials=2", "--json"));
  assert_taken(f, "default", "nhwc");
  run(f, 0,
      WORDS("tune", MODEL, "--log=a.jsonl", "--trials=40", "--strategy=replay-trace",
            "--cost-model=random", "--json"));
  assert_string_equal(text(layouts(f), "origin"), "benchmarks");
  assert_true(number(f->json, "trials") == 40);
  const char *chosen = loom_arena_format(&f->arena, "%s", written_by(f, 1));
  run(f, 0, WORDS("tune", MODEL, "--log=a.jsonl", "--trials=1000", "--patience=1", "--json"));
  assert_taken(f, "log", chosen);
}

static void the_log_keeps_the_layouts_that_were_tuned(void **state) {
  fixture *f = *state;
  write_model(f, "1 3 6 6");
  run(f, 0, WORDS("tune", MODEL, "--log=a.jsonl", "--trials=3", "--layout=nchw4c"));
  run(f, 0, WORDS("compile", MODEL, "--log=a.jsonl", "--output=o", "--json"));
  assert_taken(f, "log", "nchw4c");
  assert_true(number(f->json, "tuned_tasks") >= 2);
  run(f, 0, WORDS("records", "list", "a.jsonl", "--json"));
  assert_int_equal(cJSON_GetArraySize(f->json), 3);
  run(f, 0, WORDS("records", "best", "a.jsonl"));
  run(f, 0, WORDS("records", "show", "a.jsonl"));

  run(f, 0, WORDS("tasks", MODEL, "--layout=nchw4c"));
  const char *blocked = loom_arena_format(&f->arena, "%s", f->output.data);
  run(f, 0, WORDS("tasks", MODEL, "--log=a.jsonl"));
  assert_string_equal(f->output.data, blocked);
  run(f, 0, WORDS("tasks", MODEL));
  assert_string_not_equal(f->output.data, blocked);

  run(f, 0,
      WORDS("compile", MODEL, "--log=a.jsonl", "--layout-transform=cpu",
            "--set=runner.timeout=0.001ms", "--output=o", "--json"));
  assert_contains(f->messages.data, "the layouts stay as they are");
  assert_string_equal(written_by(f, 1), "nchw4c");

  run(f, 0, WORDS("tune", MODEL, "--log=a.jsonl", "--trials=0", "--layout-transform=none"));
  run(f, 0, WORDS("compile", MODEL, "--log=a.jsonl", "--output=o", "--json"));
  assert_taken(f, "log", "nhwc");
}

static Onnx__ModelProto *decode(fixture *f, const char *path) {
  loom_text file = {0};
  const Onnx__ModelProto *model = NULL;
  assert_ok(loom_file_read(path, &file, &f->error), &f->error);
  assert_ok(loom_onnx_decode(&file, &f->arena, &model, &f->error), &f->error);
  loom_text_clear(&file);
  return (Onnx__ModelProto *)model;
}

static void move_weights_out(fixture *f) {
  Onnx__ModelProto *model = decode(f, "m.onnx");
  Onnx__TensorProto *weights = model->graph->initializer[0];
  const void *data = weights->has_raw_data ? (void *)weights->raw_data.data : weights->float_data;
  assert_ok(loom_file_write("w.bin", data, sizeof(float[16][3]), &f->error), &f->error);
  Onnx__StringStringEntryProto entry = ONNX__STRING_STRING_ENTRY_PROTO__INIT, *entries = &entry;
  entry.key = (char *)"location";
  entry.value = (char *)"w.bin";
  weights->has_raw_data = false;
  weights->n_float_data = 0;
  weights->has_data_location = true;
  weights->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
  weights->n_external_data = 1;
  weights->external_data = &entries;
  save(f, model, "m.onnx");
}

static void a_dump_stands_alone_with_its_layouts_and_its_case(void **state) {
  fixture *f = *state;
  write_model(f, "batch 3 6 6");
  move_weights_out(f);
  write_noise(f, "x.npy", (loom_shape){4, {2, 3, 6, 6}});
  write_noise(f, "s.npy", (loom_shape){3, {16, 1, 1}});
  run(f, 0, WORDS("compile", MODEL, "--batch-size=2", "--const=scale=s.npy", "--output=plain"));
  run(f, 0, WORDS("run", "plain", "--input=x=x.npy", "--output=out"));
  run(f, 0,
      WORDS("compile", MODEL, "--batch-size=2", "--const=scale=s.npy", "--layout=nchw8c",
            "--input=x=x.npy", "--layout-transform-dump=new/d.onnx"));
  assert_true(remove("w.bin") == 0 && remove("s.npy") == 0);

  run(f, 0, WORDS("check", "new/d.onnx"));
  assert_contains(f->output.data, "'y': matches");
  run(f, 0, WORDS("compile", "--model=new/d.onnx", "--output=o", "--json"));
  assert_taken(f, "model", "nchw8c");
  run(f, 0, WORDS("check", "o", "--input=x=x.npy", "--expect=out/output_0.npy"));
  run(f, 0, WORDS("compile", "--model=new/d.onnx", "--batch-size=5", "--output=o", "--json"));
  assert_taken(f, "model", "nchw8c");
  run(f, 2, WORDS("check", "new/d.onnx", "--batch-size=5"));
  assert_contains(f->messages.data, "test case 0: its input 'x' is float32 2x3x6x6");
}

static void damaged_metadata_is_refused_by_name(void **state) {
  static const struct {
    const char *old, *new, *message;
  } rows[] = {
      {"{", "<", "it is damaged"},
      {"\"name\":\"b\"", "\"name\":\"q\"", "its operator 1 is 'q', but the model's is 'b'"},
      {"nchw8c", "nchw8d", "not 'nchw' and 'nchw8d'"},
      {"\"cases\"", "\"vases\"", "\"cases\" must be a list"},
      {"[1,3,6,6]", "[1,3,6,7]", "the data of tensor 'x' is damaged"},
      {"[1,3,6,6]", "[1,3,-66]", "tensor 'x' has no valid type and shape"},
      {"\"data\":\"", "\"data\":\"AAAAAAAA", "the data of tensor 'x' is damaged"},
  };
  fixture *f = *state;
  write_model(f, "1 3 6 6");
  run(f, 2, WORDS("check", "m.onnx"));
  assert_contains(f->messages.data, "m.onnx has no test cases");
  run(f, 0, WORDS("compile", MODEL, "--layout=nchw8c", "--layout-transform-dump=d.onnx"));
  for (size_t i = 0; i < LOOM_COUNT(rows); i++) {
    Onnx__ModelProto *model = decode(f, "d.onnx");
    memcpy(strstr(model->metadata_props[0]->value, rows[i].old), rows[i].new, strlen(rows[i].new));
    save(f, model, "bad.onnx");
    run(f, 2, WORDS("check", "bad.onnx"));
    assert_contains(f->messages.data, "bad.onnx: metadata '" LOOM_ONNX_TRANSFORM_KEY "'");
    assert_contains(f->messages.data, rows[i].message);
  }
  Onnx__ModelProto *model = decode(f, "d.onnx");
  model->metadata_props[0]->key = (char *)LOOM_ONNX_TRANSFORM_STEM "v2";
  save(f, model, "newer.onnx");
  run(f, 2, WORDS("compile", "--model=newer.onnx", "--output=o"));
  assert_contains(f->messages.data, "upgrade");
  run(f, 0, WORDS("compile", "--model=newer.onnx", "--output=o", "--layout-transform=none"));

  model = decode(f, "d.onnx");
  model->graph->node[2]->op_type = (char *)"Sub";
  save(f, model, "changed.onnx");
  run(f, 1, WORDS("check", "changed.onnx"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(bad_flags_are_refused_before_any_work),
      TEST(the_transform_reports_each_choice_and_never_a_loss),
      TEST(an_emulators_layout_times_are_marked),
      TEST(a_dump_is_written_for_a_target_that_cannot_run_here),
      TEST(the_help_lists_a_flags_choices_once),
      TEST(a_source_with_no_layouts_costs_no_benchmark),
      TEST(tune_chooses_once_and_only_if_its_budget_allows),
      TEST(the_log_keeps_the_layouts_that_were_tuned),
      TEST(a_dump_stands_alone_with_its_layouts_and_its_case),
      TEST(damaged_metadata_is_refused_by_name),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
