/* Writes the network twice: as ONNX nodes, and as loops that share nothing with the importer. */
#include "support/residual_cnn.h"

#include <math.h>

#include "support/test.h"

enum { CHANNELS = 12, POOLED = CNN_SIDE / 2, BLOCKS = 2 };

#define TEXT(...) loom_arena_format(&model->arena, __VA_ARGS__)

/* A 3x3 conv and a batch norm, which write "normN". */
static void add_unit(test_model *model, int unit, const char *input, int input_channels) {
  const char *channels = TEXT("%d", CHANNELS);
  test_model_weights(model, TEXT("w%d", unit), TEXT("%d %d 3 3", CHANNELS, input_channels), -0.2F,
                     0.2F);
  test_model_weights(model, TEXT("gamma%d", unit), channels, 0.5F, 1.5F);
  test_model_weights(model, TEXT("beta%d", unit), channels, -0.5F, 0.5F);
  test_model_weights(model, TEXT("mean%d", unit), channels, -0.5F, 0.5F);
  test_model_weights(model, TEXT("variance%d", unit), channels, 0.5F, 2);
  test_model_node(model, TEXT("conv%d = Conv %s w%d pads=[1,1,1,1]", unit, input, unit));
  test_model_node(model, TEXT("norm%1$d = BatchNormalization conv%1$d gamma%1$d beta%1$d mean%1$d "
                              "variance%1$d epsilon=0.01",
                              unit));
}

test_model *residual_cnn_create(const char *batch) {
  test_model *model = test_model_create(13);
  test_model_input(model, "data", TEXT("%s 3 %d %d", batch, CNN_SIDE, CNN_SIDE));
  add_unit(model, 0, "data", 3);
  test_model_node(model, "stem = Relu norm0");
  test_model_node(model, "block0 = MaxPool stem kernel_shape=[3,3] strides=[2,2] pads=[1,1,1,1]");
  for (int block = 0; block < BLOCKS; block++) {
    add_unit(model, 2 * block + 1, TEXT("block%d", block), CHANNELS);
    test_model_node(model, TEXT("inner%d = Relu norm%d", block, 2 * block + 1));
    add_unit(model, 2 * block + 2, TEXT("inner%d", block), CHANNELS);
    test_model_node(model, TEXT("sum%d = Add norm%d block%d", block, 2 * block + 2, block));
    test_model_node(model, TEXT("block%d = Relu sum%d", block + 1, block));
  }
  test_model_weights(model, "classes", TEXT("%d %d", CNN_CLASSES, CHANNELS), -1, 1);
  test_model_weights(model, "priors", TEXT("%d", CNN_CLASSES), -1, 1);
  test_model_node(model, TEXT("pooled = GlobalAveragePool block%d", BLOCKS));
  test_model_node(model, "features = Flatten pooled");
  test_model_node(model, "scores = Gemm features classes priors transB=1");
  test_model_output(model, "scores");
  return model;
}

static const float *weights(test_model *model, const char *name) {
  for (size_t i = 0; i < model->graph.n_initializer; i++)
    if (strcmp(model->graph.initializer[i]->name, name) == 0)
      return (const float *)model->graph.initializer[i]->raw_data.data;
  fail_msg("no weights named %s", name);
  return NULL;
}

static float pixel(const float *image, int side, int channel, int row, int column) {
  bool inside = row >= 0 && row < side && column >= 0 && column < side;
  return inside ? image[(channel * side + row) * side + column] : 0;
}

/* relu(norm(conv(x)) + skip), where `skip` may be NULL. */
static float *run_unit(test_model *model, int unit, const float *x, int input_channels, int side,
                       const float *skip) {
  const float *w = weights(model, TEXT("w%d", unit));
  const float *gamma = weights(model, TEXT("gamma%d", unit));
  const float *beta = weights(model, TEXT("beta%d", unit));
  const float *mean = weights(model, TEXT("mean%d", unit));
  const float *variance = weights(model, TEXT("variance%d", unit));
  float *y = loom_arena_alloc(&model->arena, CHANNELS * side * side, sizeof *y);
  for (int i = 0; i < CHANNELS * side * side; i++) {
    int c = i / (side * side), row = i / side % side, column = i % side;
    double sum = 0;
    for (int tap = 0; tap < input_channels * 9; tap++)
      sum += w[c * input_channels * 9 + tap] *
             pixel(x, side, tap / 9, row + tap / 3 % 3 - 1, column + tap % 3 - 1);
    sum = (sum - mean[c]) / sqrt(variance[c] + 0.01) * gamma[c] + beta[c];
    y[i] = (float)fmax(0, sum + (skip == NULL ? 0 : skip[i]));
  }
  return y;
}

/* Padding with zeros is right here, as the input comes from a relu. */
static float *run_pool(test_model *model, const float *x) {
  float *y = loom_arena_alloc(&model->arena, CHANNELS * POOLED * POOLED, sizeof *y);
  for (int i = 0; i < CHANNELS * POOLED * POOLED; i++)
    for (int tap = 0; tap < 9; tap++)
      y[i] =
          fmaxf(y[i], pixel(x, CNN_SIDE, i / (POOLED * POOLED),
                            i / POOLED % POOLED * 2 + tap / 3 - 1, i % POOLED * 2 + tap % 3 - 1));
  return y;
}

void residual_cnn_expect(test_model *model, const float *image, float *scores) {
  const float *x = run_pool(model, run_unit(model, 0, image, 3, CNN_SIDE, NULL));
  for (int block = 0; block < BLOCKS; block++) {
    const float *inner = run_unit(model, 2 * block + 1, x, CHANNELS, POOLED, NULL);
    x = run_unit(model, 2 * block + 2, inner, CHANNELS, POOLED, x);
  }
  const float *classes = weights(model, "classes"), *priors = weights(model, "priors");
  for (int k = 0; k < CNN_CLASSES; k++) {
    double sum = 0;
    for (int i = 0; i < CHANNELS * POOLED * POOLED; i++)
      sum += x[i] * classes[k * CHANNELS + i / (POOLED * POOLED)];
    scores[k] = (float)(sum / (POOLED * POOLED) + priors[k]);
  }
}
