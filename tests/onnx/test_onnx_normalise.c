/* Softmax, attention and the normalisations, compiled, on values that random inputs miss. Each runs
 * under the default schedules and under drawn ones. */
#include <math.h>

#include "support/compiled_model.h"
#include "support/test.h"

enum { SCHEDULES = 3 };
enum { ROWS = 7, KEYS = 37, HEADS = 4, FEATURES = 9 };
#define LOWEST (-3.4e38F)

/* Row 0 is plain, and the last is all -inf. */
static void fill_hard_rows(float *rows) {
  for (int j = 0; j < KEYS; j++) {
    rows[1 * KEYS + j] = -1e4F;
    rows[2 * KEYS + j] = LOWEST;
    rows[3 * KEYS + j] = j % 3 == 2 ? rows[3 * KEYS + j] : -INFINITY;
    rows[4 * KEYS + j] = j == KEYS - 1 ? 0 : -INFINITY;
    rows[5 * KEYS + j] = j < KEYS / 2 ? LOWEST : rows[5 * KEYS + j];
    rows[6 * KEYS + j] = -INFINITY;
  }
}

static void take_softmax(double *row, int count, bool logarithm) {
  double peak = -INFINITY, sum = 0;
  for (int j = 0; j < count; j++)
    peak = fmax(peak, row[j]);
  for (int j = 0; j < count; j++)
    sum += exp(row[j] - peak);
  for (int j = 0; j < count; j++)
    row[j] = logarithm ? row[j] - peak - log(sum) : exp(row[j] - peak) / sum;
}

static void check_softmax(test_model *model, bool logarithm) {
  double expected[ROWS * KEYS];
  float *x = test_model_noise(model, LOOM_COUNT(expected));
  fill_hard_rows(x);
  for (int i = 0; i < ROWS * KEYS; i++)
    expected[i] = x[i];
  for (ptrdiff_t row = 0; row < ROWS; row++)
    take_softmax(expected + row * KEYS, KEYS, logarithm);
  for (uint64_t seed = 0; seed < SCHEDULES; seed++)
    assert_floats_near(test_model_compile_and_run(model, seed, (const void *[]){x})[0], expected,
                       ROWS * KEYS, 2e-6);
  test_model_destroy(model);
}

static void softmax_survives_masked_rows(void **state) {
  check_softmax(TEST_MODEL(13, "7 37", "y = Softmax x"), false);
  check_softmax(TEST_MODEL(13, "7 37", "y = LogSoftmax x"), true);
  check_softmax(TEST_MODEL(11, "7 37", "m = ReduceMax x axes=[1]", "d = Sub x m", "e = Exp d",
                           "s = ReduceSum e axes=[1]", "y = Div e s"),
                false);
}

static void softmax_flattens_before_opset_13(void **state) {
  check_softmax(TEST_MODEL(12, "7 37 1", "y = Softmax x"), false);
  check_softmax(TEST_MODEL(12, "7 1 37", "y = Softmax x axis=1"), false);
}

typedef struct attention_case {
  int key_heads;
  bool causal, zeroes_blind_rows, heads_joined;
  float softcap;
  const float *q, *k, *v, *mask;
} attention_case;

static int offset_of(const attention_case *test, int heads, int tokens, int head, int token) {
  return FEATURES * (test->heads_joined ? token * heads + head : head * tokens + token);
}

/* The mask is added in float32, where -3.4e38 swallows a score. */
static void attend(const attention_case *test, int head, int row, double *result) {
  const float *query = test->q + offset_of(test, HEADS, ROWS, head, row);
  int shared = head / (HEADS / test->key_heads);
  double weights[KEYS];
  bool blind = true;
  for (int j = 0; j < KEYS; j++) {
    double score = 0;
    for (int f = 0; f < FEATURES; f++)
      score += query[f] * test->k[offset_of(test, test->key_heads, KEYS, shared, j) + f] / 3.0;
    score = test->softcap > 0 ? test->softcap * tanh(score / test->softcap) : score;
    weights[j] = test->causal && j > row ? -INFINITY : (float)score + test->mask[row * KEYS + j];
    blind = blind && isinf(weights[j]);
  }
  take_softmax(weights, KEYS, false);
  for (int f = 0; f < FEATURES; f++) {
    result[f] = 0;
    for (int j = 0; j < KEYS && !(blind && test->zeroes_blind_rows); j++)
      result[f] += weights[j] * test->v[offset_of(test, test->key_heads, KEYS, shared, j) + f];
  }
}

static void check_attention(test_model *model, const char *key_shape, attention_case test) {
  test_model_input(model, "k", key_shape);
  test_model_input(model, "v", key_shape);
  test_model_input(model, "mask", "7 37");
  float *mask = test_model_noise(model, (size_t)ROWS * KEYS);
  fill_hard_rows(mask);
  test.mask = mask;
  test.q = test_model_noise(model, (size_t)HEADS * ROWS * FEATURES);
  test.k = test_model_noise(model, (size_t)HEADS * KEYS * FEATURES);
  test.v = test_model_noise(model, (size_t)HEADS * KEYS * FEATURES);
  double expected[HEADS * ROWS * FEATURES];
  for (int head = 0; head < HEADS; head++)
    for (int row = 0; row < ROWS; row++)
      attend(&test, head, row, expected + offset_of(&test, HEADS, ROWS, head, row));
  /* Beside -1e4 a score keeps three decimals, and may round either way. */
  const void *inputs[] = {test.q, test.k, test.v, test.mask};
  for (uint64_t seed = 0; seed < SCHEDULES; seed++)
    assert_floats_near(test_model_compile_and_run(model, seed, inputs)[0], expected,
                       HEADS * ROWS * FEATURES, 1e-4);
  test_model_destroy(model);
}

static void attention_survives_masked_rows(void **state) {
  check_attention(TEST_MODEL(23, "1 4 7 9", "y = Attention x k v mask"), "1 4 37 9",
                  (attention_case){.key_heads = HEADS, .zeroes_blind_rows = true});
}

static void decomposed_attention_survives_masked_rows(void **state) {
  test_model *model =
      TEST_MODEL(13, "1 4 7 9", "t = Transpose k perm=[0,1,3,2]", "p = MatMul x t",
                 "s = Div p root", "m = Add s mask", "w = Softmax m", "y = MatMul w v");
  test_model_weights(model, "root", "", 3, 3);
  check_attention(model, "1 4 37 9", (attention_case){.key_heads = HEADS});
}

static void attention_groups_heads_and_hides_the_future(void **state) {
  check_attention(
      TEST_MODEL(23, "1 7 36",
                 "y = Attention x k v mask q_num_heads=4 kv_num_heads=2 is_causal=1 softcap=0.5"),
      "1 37 18",
      (attention_case){.key_heads = 2,
                       .causal = true,
                       .zeroes_blind_rows = true,
                       .heads_joined = true,
                       .softcap = 0.5F});
}

static void a_past_moves_the_causal_frontier(void **state) {
  /* All scores are equal, so a query gives the mean of the values that it sees. */
  test_model *model =
      TEST_MODEL(23, "1 1 2 1", "y keys values = Attention x v v - p p is_causal=1");
  test_model_input(model, "v", "1 1 2 1");
  test_model_input(model, "p", "1 1 2 1");
  test_model_output(model, "values");
  const void *inputs[] = {(float[]){0, 0}, (float[]){6, 11}, (float[]){1, 2}};
  void *const *outputs = test_model_compile_and_run(model, 0, inputs);
  assert_floats_near(outputs[0], (double[]){3, 5}, 2, 1e-6);
  assert_floats_near(outputs[1], (double[]){1, 2, 6, 11}, 4, 0);
  test_model_destroy(model);
}

static void rotary_embedding_pairs_halves_or_neighbours(void **state) {
  /* A quarter turn takes (a, b) to (-b, a). The second pair stays, as do features past the fourth.
   */
  static const struct {
    const char *node;
    double expected[6];
  } rows[] = {
      {"y = RotaryEmbedding x cos sin at rotary_embedding_dim=4", {-3, 2, 1, 4, 5, 6}},
      {"y = RotaryEmbedding x cos sin at rotary_embedding_dim=4 interleaved=1",
       {-2, 1, 3, 4, 5, 6}},
  };
  for (size_t i = 0; i < LOOM_COUNT(rows); i++) {
    test_model *model = TEST_MODEL(23, "1 1 1 6", rows[i].node);
    test_model_weights(model, "cos", "3 2", 1, 1)[4] = 0;
    test_model_weights(model, "sin", "3 2", 0, 0)[4] = 1;
    test_model_integers(model, "at", "1 1", "2");
    const void *inputs[] = {(float[]){1, 2, 3, 4, 5, 6}};
    assert_floats_near(test_model_compile_and_run(model, 0, inputs)[0], rows[i].expected, 6, 0);
    test_model_destroy(model);
  }
}

enum { NORM_ROWS = 6, NORM_LENGTH = 768, NORM_COUNT = NORM_ROWS * NORM_LENGTH };

typedef struct norm_case {
  float mean;
  bool centres;
  const char *parameters;   /* the shape of the scale and the bias */
  int parameter_count, run; /* `run` neighbours share a parameter */
  double tolerance;
} norm_case;

static void standardise(const float *row, bool centres, double *result) {
  double mean = 0, variance = 0;
  for (int j = 0; j < NORM_LENGTH && centres; j++)
    mean += (double)row[j] / NORM_LENGTH;
  for (int j = 0; j < NORM_LENGTH; j++)
    variance += (row[j] - mean) * (row[j] - mean) / NORM_LENGTH;
  for (int j = 0; j < NORM_LENGTH; j++)
    result[j] = (row[j] - mean) / sqrt(variance + 1e-5);
}

static void check_norm(test_model *model, norm_case test) {
  const float *scale = test_model_weights(model, "scale", test.parameters, 0.5F, 1);
  const float *bias = test_model_weights(model, "bias", test.parameters, -1, 1);
  float *x = test_model_noise(model, NORM_COUNT);
  double expected[NORM_COUNT];
  for (int i = 0; i < NORM_COUNT; i++)
    x[i] = test.mean + (i < NORM_LENGTH ? 0 : x[i]); /* the first row has no variance */
  for (int i = 0; i < NORM_COUNT; i += NORM_LENGTH)
    standardise(x + i, test.centres, expected + i);
  for (int i = 0; i < NORM_COUNT; i++) {
    int parameter = i / test.run % test.parameter_count;
    expected[i] = expected[i] * scale[parameter] + (test.centres ? bias[parameter] : 0);
  }
  for (uint64_t seed = 0; seed < SCHEDULES; seed++)
    assert_floats_near(test_model_compile_and_run(model, seed, (const void *[]){x})[0], expected,
                       NORM_COUNT, test.tolerance);
  test_model_destroy(model);
}

/* A float32 mean of 1e4 has three decimals at best, and the decomposed form asks for one.
 * E[x^2] - mean^2 would leave no digit at all. */
static void layer_norm_survives_a_large_mean(void **state) {
  norm_case test = {1e4F, true, "768", NORM_LENGTH, 1, .tolerance = 1e-5};
  check_norm(TEST_MODEL(17, "6 768", "y = LayerNormalization x scale bias"), test);
  check_norm(TEST_MODEL(11, "6 768", "y = LayerNormalization x scale bias"), test);
  test_model *model = TEST_MODEL(13, "6 768", "m = ReduceMean x axes=[-1]", "d = Sub x m",
                                 "q = Pow d two", "v = ReduceMean q axes=[-1]", "e = Add v epsilon",
                                 "r = Sqrt e", "n = Div d r", "s = Mul n scale", "y = Add s bias");
  test_model_weights(model, "two", "", 2, 2);
  test_model_weights(model, "epsilon", "", 1e-5F, 1e-5F);
  test.tolerance = 1e-2;
  check_norm(model, test);
}

static void each_norm_takes_its_own_rows_and_parameters(void **state) {
  static const struct {
    int opset;
    const char *shape, *node;
    norm_case test;
  } rows[] = {
      {23, "6 768", "y = RMSNormalization x scale", {2, false, "768", 768, 1, 1e-5}},
      {22, "2 3 24 32", "y = InstanceNormalization x scale bias", {1e4F, true, "3", 3, 768, 1e-5}},
      {18,
       "2 12 192",
       "y = GroupNormalization x scale bias num_groups=3",
       {1e4F, true, "3", 3, 768, 1e-5}},
      {21,
       "2 12 192",
       "y = GroupNormalization x scale bias num_groups=3",
       {1e4F, true, "12", 12, 192, 1e-5}},
  };
  for (size_t i = 0; i < LOOM_COUNT(rows); i++)
    check_norm(TEST_MODEL(rows[i].opset, rows[i].shape, rows[i].node), rows[i].test);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(softmax_survives_masked_rows),
      cmocka_unit_test(softmax_flattens_before_opset_13),
      cmocka_unit_test(attention_survives_masked_rows),
      cmocka_unit_test(decomposed_attention_survives_masked_rows),
      cmocka_unit_test(attention_groups_heads_and_hides_the_future),
      cmocka_unit_test(a_past_moves_the_causal_frontier),
      cmocka_unit_test(rotary_embedding_pairs_halves_or_neighbours),
      cmocka_unit_test(layer_norm_survives_a_large_mean),
      cmocka_unit_test(each_norm_takes_its_own_rows_and_parameters),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
