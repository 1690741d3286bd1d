/* BERT-base with its pooler. The nodes stand as in an export from PyTorch, since other runtimes
 * find attention and GELU by those patterns. */
#include <math.h>

#include "networks/networks.h"
#include "networks/parts.h"

enum {
  LENGTH = 128,
  LAYERS = 12,
  HEADS = 12,
  HEAD_WIDTH = 64,
  WIDTH = HEADS * HEAD_WIDTH,
  INNER_WIDTH = 3072,
  WORDS = 30522,
  POSITIONS = 512,
  SEGMENTS = 2,
};

/* With stronger branches, random layers would make all tokens alike. */
#define BRANCH_GAIN 0.5

static const char *dense(loom_part part, const char *x, int64_t from, int64_t to, double gain) {
  const char *weight =
      loom_part_weights(part, "weight", (loom_shape){2, {from, to}}, 0, gain / sqrt((double)from));
  const char *product = LOOM_PART_NODE(part, "matmul", "MatMul", x, weight);
  return LOOM_PART_NODE(part, "add", "Add", product, loom_part_bias(part, to));
}

/* The layer norm of x + y, named `output` unless that is NULL. */
static const char *add_and_normalise(loom_part part, const char *x, const char *y,
                                     const char *output) {
  const char *sum = LOOM_PART_NODE(part, "sum", "Add", x, y);
  loom_part norm = loom_part_inside(part, "norm");
  const char *scale = loom_part_weights(norm, "weight", (loom_shape){1, {WIDTH}}, 1, 0.05);
  const char *bias = loom_part_bias(norm, WIDTH);
  if (output == NULL)
    output = norm.path;
  loom_onnx_write_node(part.writer, "LayerNormalization", LOOM_ONNX_NAMES(sum, scale, bias),
                       LOOM_ONNX_NAMES(output));
  loom_onnx_write_integer(part.writer, "axis", -1);
  loom_onnx_write_real(part.writer, "epsilon", 1e-12F);
  return output;
}

static const char *look_up(loom_part part, const char *indices, int64_t rows) {
  const char *table = loom_part_weights(part, "weight", (loom_shape){2, {rows, WIDTH}}, 0, 0.05);
  return LOOM_PART_NODE(part, "gather", "Gather", table, indices);
}

static const char *embed(loom_part part) {
  int64_t counting[LENGTH];
  for (int i = 0; i < LENGTH; i++)
    counting[i] = i;
  const char *ids = loom_part_integers(part, "ids", (loom_shape){2, {1, LENGTH}}, counting);
  const char *words = look_up(loom_part_inside(part, "words"), "input_ids", WORDS);
  const char *segments = look_up(loom_part_inside(part, "segments"), "token_type_ids", SEGMENTS);
  const char *positions = look_up(loom_part_inside(part, "positions"), ids, POSITIONS);
  return add_and_normalise(part, LOOM_PART_NODE(part, "add", "Add", words, segments), positions,
                           NULL);
}

static const char *unsqueeze(loom_part part, const char *x, int64_t axis) {
  return LOOM_PART_NODE(part, "unsqueeze", "Unsqueeze", x,
                        loom_part_integers(part, "axes", (loom_shape){1, {1}}, &axis));
}

/* What is added to the scores: 0 for a token, and -10000 for padding. */
static const char *mask_penalty(loom_part part) {
  const char *x = unsqueeze(loom_part_inside(part, "heads"), "attention_mask", 1);
  x = unsqueeze(loom_part_inside(part, "queries"), x, 2);
  x = LOOM_PART_NODE(part, "cast", "Cast", x);
  loom_onnx_write_integer(part.writer, "to", ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT);
  x = LOOM_PART_NODE(part, "sub", "Sub", loom_part_scalar(part, "one", 1), x);
  return LOOM_PART_NODE(part, "mul", "Mul", x, loom_part_scalar(part, "penalty", -10000));
}

static const char *reshape(loom_part part, const char *x, int64_t rank, const int64_t *extents) {
  return LOOM_PART_NODE(part, "reshape", "Reshape", x,
                        loom_part_integers(part, "shape", (loom_shape){1, {rank}}, extents));
}

static const char *transpose(loom_part part, const char *x, const int64_t order[4]) {
  const char *output = LOOM_PART_NODE(part, "transpose", "Transpose", x);
  loom_onnx_write_integers(part.writer, "perm", 4, order);
  return output;
}

static const char *project_heads(loom_part part, const char *x, const int64_t order[4]) {
  x = reshape(part, dense(part, x, WIDTH, WIDTH, 1), 4, (int64_t[]){0, 0, HEADS, HEAD_WIDTH});
  return transpose(part, x, order);
}

static const char *attend(loom_part part, const char *x, const char *penalty) {
  static const int64_t heads_first[] = {0, 2, 1, 3}, tokens_last[] = {0, 2, 3, 1};
  const char *query = project_heads(loom_part_inside(part, "query"), x, heads_first);
  const char *key = project_heads(loom_part_inside(part, "key"), x, tokens_last);
  const char *value = project_heads(loom_part_inside(part, "value"), x, heads_first);
  const char *y = LOOM_PART_NODE(part, "scores", "MatMul", query, key);
  y = LOOM_PART_NODE(part, "scaled", "Div", y, loom_part_scalar(part, "scale", sqrtf(HEAD_WIDTH)));
  y = LOOM_PART_NODE(part, "masked", "Add", y, penalty);
  y = LOOM_PART_NODE(part, "softmax", "Softmax", y);
  loom_onnx_write_integer(part.writer, "axis", 3);
  y = LOOM_PART_NODE(part, "context", "MatMul", y, value);
  y = reshape(part, transpose(part, y, heads_first), 3, (int64_t[]){0, 0, WIDTH});
  y = dense(loom_part_inside(part, "output"), y, WIDTH, WIDTH, BRANCH_GAIN);
  return add_and_normalise(part, y, x, NULL);
}

static const char *gelu(loom_part part, const char *x) {
  const char *y =
      LOOM_PART_NODE(part, "div", "Div", x, loom_part_scalar(part, "root", (float)M_SQRT2));
  y = LOOM_PART_NODE(part, "erf", "Erf", y);
  y = LOOM_PART_NODE(part, "add", "Add", y, loom_part_scalar(part, "one", 1));
  y = LOOM_PART_NODE(part, "mul", "Mul", x, y);
  return LOOM_PART_NODE(part, "halve", "Mul", y, loom_part_scalar(part, "half", 0.5F));
}

static const char *feed_forward(loom_part part, const char *x, const char *output) {
  const char *y = dense(loom_part_inside(part, "intermediate"), x, WIDTH, INNER_WIDTH, 1);
  y = gelu(loom_part_inside(part, "gelu"), y);
  y = dense(loom_part_inside(part, "output"), y, INNER_WIDTH, WIDTH, BRANCH_GAIN);
  return add_and_normalise(part, y, x, output);
}

static void pool(loom_part part, const char *x, const char *output) {
  const char *index = loom_part_integers(part, "index", (loom_shape){0}, (int64_t[]){0});
  const char *first = LOOM_PART_NODE(part, "first", "Gather", x, index);
  loom_onnx_write_integer(part.writer, "axis", 1);
  loom_part layer = loom_part_inside(part, "dense");
  loom_part_gemm(layer, first, WIDTH, WIDTH, layer.path);
  loom_onnx_write_node(part.writer, "Tanh", LOOM_ONNX_NAMES(layer.path), LOOM_ONNX_NAMES(output));
}

void loom_write_bert(loom_onnx_writer *writer, int64_t batch) {
  static const char *const inputs[] = {"input_ids", "attention_mask", "token_type_ids"};
  const char *states = "last_hidden_state", *pooled = "pooler_output";
  for (size_t i = 0; i < LOOM_COUNT(inputs); i++)
    loom_onnx_write_input(writer, inputs[i], LOOM_INT64, (loom_shape){2, {batch, LENGTH}});
  loom_part network = {writer, ""};
  const char *penalty = mask_penalty(loom_part_inside(network, "mask"));
  const char *x = embed(loom_part_inside(network, "embeddings"));
  for (int i = 0; i < LAYERS; i++) {
    loom_part layer = loom_part_numbered(network, "layer.", i);
    x = attend(loom_part_inside(layer, "attention"), x, penalty);
    x = feed_forward(layer, x, i + 1 == LAYERS ? states : NULL);
  }
  pool(loom_part_inside(network, "pooler"), x, pooled);
  loom_onnx_write_output(writer, states, LOOM_FLOAT32, (loom_shape){3, {batch, LENGTH, WIDTH}});
  loom_onnx_write_output(writer, pooled, LOOM_FLOAT32, (loom_shape){2, {batch, WIDTH}});
}
