/* Reductions, rankings, scans and products, compiled, where ONNX's own cases are too small or too
 * tame. */
#include <math.h>

#include "onnx/import.h"
#include "support/compiled_model.h"
#include "support/test.h"

enum { SCHEDULES = 3, ROWS = 5, LENGTH = 301, COUNT = ROWS * LENGTH };

/* Whole numbers from -4 to 4, so there are many ties, and sums are exact. */
static float *small_numbers(test_model *model) {
  float *x = test_model_noise(model, COUNT);
  for (int i = 0; i < COUNT; i++)
    x[i] = roundf(4 * x[i]);
  return x;
}

static int64_t position_of_best(const float *row, float sign, bool last) {
  int best = 0;
  for (int j = 1; j < LENGTH; j++) {
    bool ties = row[j] == row[best] || (isnan(row[j]) && isnan(row[best]));
    if (ties ? last : isnan(row[j]) || sign * row[j] > sign * row[best])
      best = j;
  }
  return best;
}

static void ties_go_by_position_under_any_schedule(void **state) {
  test_model *model =
      TEST_MODEL(13, "5 301", "y = ArgMax x axis=1", "a = ArgMax x axis=1 select_last_index=1",
                 "b = ArgMin x axis=-1 keepdims=0", "c = ArgMin x axis=1 select_last_index=1");
  test_model_output(model, "a");
  test_model_output(model, "b");
  test_model_output(model, "c");
  float *x = small_numbers(model);
  for (int j = 0; j < LENGTH; j++) {
    x[j] = -INFINITY;
    x[LENGTH + j] = INFINITY;
  }
  x[2 * LENGTH + 17] = x[2 * LENGTH + 200] = NAN;
  for (uint64_t seed = 0; seed < 2 * (uint64_t)SCHEDULES; seed++) {
    void *const *outputs = test_model_compile_and_run(model, seed, (const void *[]){x});
    for (int output = 0; output < 4; output++)
      for (ptrdiff_t row = 0; row < ROWS; row++)
        assert_int_equal(((const int64_t *)outputs[output])[row],
                         position_of_best(x + row * LENGTH, output < 2 ? 1 : -1, output % 2 == 1));
  }
  test_model_destroy(model);
}

static void top_k_keeps_ties_in_order_over_several_rounds(void **state) {
  enum { K = 7 };
  for (uint64_t seed = 0; seed < SCHEDULES; seed++) {
    float sign = seed % 2 == 0 ? 1 : -1;
    test_model *model =
        TEST_MODEL(11, "5 301", sign > 0 ? "y at = TopK x k" : "y at = TopK x k largest=0");
    test_model_integers(model, "k", "1", "7");
    test_model_output(model, "at");
    float *x = small_numbers(model);
    x[LENGTH - 1] = 9 * sign; /* in the last, short block */
    void *const *outputs = test_model_compile_and_run(model, seed, (const void *[]){x});
    for (ptrdiff_t i = 0; i < (ptrdiff_t)ROWS * K; i++) {
      float *row = x + i / K * LENGTH;
      int64_t best = position_of_best(row, sign, false);
      assert_int_equal(((const int64_t *)outputs[1])[i], best);
      assert_true(((const float *)outputs[0])[i] == row[best]);
      row[best] = -sign * INFINITY;
    }
    test_model_destroy(model);
  }
}

static void cum_sum_carries_across_blocks(void **state) {
  for (int form = 0; form < 4; form++) {
    int exclusive = form % 2, reverse = form / 2;
    test_model *model = test_model_of_nodes(14, "5 301", (const char *[]){NULL});
    test_model_node(model,
                    loom_arena_format(&model->arena, "y = CumSum x a exclusive=%d reverse=%d",
                                      exclusive, reverse));
    test_model_integers(model, "a", "", "-1");
    float *x = small_numbers(model);
    double expected[COUNT], sum = 0;
    for (int step = 0; step < COUNT; step++) {
      int i = reverse ? COUNT - 1 - step : step;
      sum = (step % LENGTH == 0 ? 0 : sum) + x[i];
      expected[i] = exclusive ? sum - x[i] : sum;
    }
    assert_floats_near(test_model_compile_and_run(model, (uint64_t)form, (const void *[]){x})[0],
                       expected, COUNT, 0);
    test_model_destroy(model);
  }
}

static void einsum_contracts_three_operands_and_a_diagonal(void **state) {
  test_model *model = TEST_MODEL(12, "2 3 4", "y = Einsum v x w equation=jk,...ij,kkl->i...");
  const float *x = test_model_noise(model, 24);
  const float *w = test_model_weights(model, "w", "5 5 2", -1, 1);
  const float *v = test_model_weights(model, "v", "4 5", -1, 1);
  double expected[6] = {0};
  for (int i = 0; i < 24; i++)
    for (int k = 0; k < 5; k++)
      for (int l = 0; l < 2; l++)
        expected[i / 4 % 3 * 2 + i / 12] += (double)x[i] * w[k * 12 + l] * v[i % 4 * 5 + k];
  assert_floats_near(test_model_compile_and_run(model, 0, (const void *[]){x})[0], expected, 6,
                     1e-5);
  test_model_destroy(model);
}

static void a_long_recurrence_runs_both_ways(void **state) {
  enum { STEPS = 19 };
  for (int reverse = 0; reverse < 2; reverse++) {
    test_model *model = TEST_MODEL(
        14, "19 1 1", reverse ? "y = RNN x w w direction=reverse" : "y = RNN x w w hidden_size=1");
    test_model_weights(model, "w", "1 1 1", 0.75F, 0.75F);
    const float *x = test_model_noise(model, STEPS);
    double expected[STEPS], hidden = 0;
    for (int step = 0; step < STEPS; step++) {
      int time = reverse ? STEPS - 1 - step : step;
      expected[time] = hidden = tanh(0.75 * (x[time] + hidden));
    }
    assert_floats_near(test_model_compile_and_run(model, 0, (const void *[]){x})[0], expected,
                       STEPS, 1e-5);
    test_model_destroy(model);
  }
}

static void samples_stop_at_their_lengths(void **state) {
  enum { STEPS = 4, BATCH = 3 };
  test_model *model =
      TEST_MODEL(14, "4 3 1", "n = Cast lengths to=6", "y = RNN x w w - n direction=reverse");
  test_model_input(model, "lengths", "3");
  test_model_weights(model, "w", "1 1 1", 0.75F, 0.75F);
  const float *x = test_model_noise(model, (size_t)STEPS * BATCH), lengths[BATCH] = {4, 1, 2};
  double expected[STEPS * BATCH] = {0};
  for (int sample = 0; sample < BATCH; sample++) {
    double hidden = 0;
    for (int at = ((int)lengths[sample] - 1) * BATCH + sample; at >= 0; at -= BATCH)
      expected[at] = hidden = tanh(0.75 * (x[at] + hidden));
  }
  assert_floats_near(test_model_compile_and_run(model, 0, (const void *[]){x, lengths})[0],
                     expected, STEPS * BATCH, 1e-5);
  test_model_destroy(model);
}

static int count_lstm_tasks(const char *x_shape) {
  test_model *model = TEST_MODEL(14, x_shape, "all y = LSTM x w r");
  test_model_weights(model, "w", "1 32 5", -1, 1);
  test_model_weights(model, "r", "1 32 8", -1, 1);
  loom_network *network = NULL;
  loom_error error;
  assert_ok(loom_onnx_load(test_model_save(model), NULL, &network, &error), &error);
  int count = network->task_count;
  loom_network_destroy(network);
  test_model_destroy(model);
  return count;
}

static void the_steps_of_a_recurrence_share_their_tasks(void **state) {
  assert_int_equal(count_lstm_tasks("60 2 5"), count_lstm_tasks("6 2 5"));
}

/* x is 2x2. There are also the empty matrices "wide" and "tall", and the integers "one". */
static test_model *with_constants(int opset, const char *const *nodes) {
  test_model *model = test_model_of_nodes(opset, "2 2", nodes);
  test_model_weights(model, "wide", "2 0", 0, 0);
  test_model_weights(model, "tall", "0 2", 0, 0);
  test_model_integers(model, "one", "1", "1");
  return model;
}

static void edge_values_give_what_the_definitions_say(void **state) {
  static const struct {
    const char *nodes[4];
    float x[4];
    int count;
    double expected[4];
  } rows[] = {
      {{"y = ReduceLogSumExp x one"}, {200, 200, -200, -INFINITY}, 2, {200.693147, -200}},
      {{"y = ReduceLogSumExp x one keepdims=0"},
       {-INFINITY, -INFINITY, INFINITY, 1},
       2,
       {-INFINITY, INFINITY}},
      {{"y = ReduceMax x one"}, {NAN, 1, 1, NAN}, 2, {NAN, NAN}},
      {{"y = ReduceL1 x noop_with_empty_axes=1"}, {-1, 2, -3, 4}, 4, {1, 2, 3, 4}},
      {{"e = ReduceMin wide one", "y = Add x e"}, {0}, 4, {INFINITY, INFINITY, INFINITY, INFINITY}},
      {{"e = ReduceProd tall", "y = Mul x e"}, {1, 2, 3, 4}, 4, {1, 2, 3, 4}},
      {{"y = Gemm wide tall x beta=2.0"}, {1, 2, 3, 4}, 4, {2, 4, 6, 8}},
      {{"i = Cast x to=6", "m = ReduceMean i one", "y = Cast m to=1"},
       {-3, -4, 0x1p30F, 0x1p30F},
       2,
       {-3, 0x1p30}},
      {{"b = Cast x to=9", "m = ReduceMin b one", "y = Cast m to=1"}, {1, 0, 1, 1}, 2, {0, 1}},
      {{"i = Cast x to=7", "p = MatMul i i", "y = Cast p to=1"},
       {1, -2, 3, 4},
       4,
       {-5, -10, 15, 10}},
      {{"y = LpNormalization x"}, {0, 0, 3, -4}, 4, {0, 0, 0.6, -0.8}},
      {{"y = Hardmax x"}, {5, 5, 1, 2}, 4, {1, 0, 0, 1}},
      {{"a = Squeeze one", "y = CumProd x a"}, {2, 3, 0, 5}, 4, {2, 6, 0, 0}},
  };
  for (size_t i = 0; i < LOOM_COUNT(rows); i++) {
    test_model *model = with_constants(26, rows[i].nodes);
    assert_floats_near(test_model_compile_and_run(model, 0, (const void *[]){rows[i].x})[0],
                       rows[i].expected, rows[i].count, 2e-5);
    test_model_destroy(model);
  }
}

static void a_bad_node_is_refused_with_its_cause(void **state) {
  static const struct {
    const char *nodes[3], *cause;
  } rows[] = {
      {{"y = Einsum x x equation=ij"}, "the equation 'ij' needs a term for each input"},
      {{"y = Einsum x equation=ij,jk"}, "has more terms than there are inputs"},
      {{"y = Einsum x equation=ijk"}, "does not fit its operands' numbers of axes"},
      {{"y = Einsum x equation=ij->k"}, "has an output letter that no input has"},
      {{"y = Einsum x equation=ij->ii"}, "repeats an output letter"},
      {{"y = Einsum x equation=ij->i%"}, "has a character that does not belong"},
      {{"y = Einsum x tall equation=ij,jk"}, "joins an axis of 2 with one of 0"},
      {{"y = ArgMax wide axis=1"}, "the axis is empty"},
      {{"y i = TopK wide one"}, "cannot take 1 of 0 elements"},
      {{"y = CumSum x x"}, "--const"},
      {{"y = LayerNormalization x x stash_type=16"}, "a 'stash_type' other than float32"},
      {{"y = GroupNormalization x x x num_groups=3"}, "2 channels do not make 3 groups"},
      {{"y = InstanceNormalization x x x"}, "'x' must have one value for each channel"},
      {{"y = Attention x x x"}, "'x' must have 3 or 4 axes"},
      {{"u = Unsqueeze x one", "y = Attention u u u"}, "'q_num_heads' of 0 does not fit"},
      {{"i = Cast x to=7", "y = Gemm i i alpha=0.5"}, "of 0.5 is not supported on integers"},
      {{"y = SoftmaxCrossEntropyLoss x one"}, "the labels must have the scores' shape"},
      {{"y = LSTM x x x"}, "'x' must have the shape"},
  };
  for (size_t i = 0; i < LOOM_COUNT(rows); i++) {
    test_model *model = with_constants(23, rows[i].nodes);
    loom_network *network = NULL;
    loom_error error = {{0}};
    assert_int_not_equal(loom_onnx_load(test_model_save(model), NULL, &network, &error), LOOM_OK);
    assert_contains(error.text, "node 'y'");
    assert_contains(error.text, rows[i].cause);
    test_model_destroy(model);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(ties_go_by_position_under_any_schedule),
      cmocka_unit_test(top_k_keeps_ties_in_order_over_several_rounds),
      cmocka_unit_test(cum_sum_carries_across_blocks),
      cmocka_unit_test(einsum_contracts_three_operands_and_a_diagonal),
      cmocka_unit_test(a_long_recurrence_runs_both_ways),
      cmocka_unit_test(samples_stop_at_their_lengths),
      cmocka_unit_test(the_steps_of_a_recurrence_share_their_tasks),
      cmocka_unit_test(edge_values_give_what_the_definitions_say),
      cmocka_unit_test(a_bad_node_is_refused_with_its_cause),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
