/* torchvision's ResNet-50 and MobileNet-v2, with batch norms folded as PyTorch exports them. */
#include <math.h>

#include "networks/networks.h"
#include "networks/parts.h"

enum { SIDE = 224, CLASSES = 1000 };

/* A ReLU halves the mean square, which these weights make up for. */
#define RECTIFIED_GAIN M_SQRT2
/* Keeps a chain of residual sums from growing. */
#define BRANCH_GAIN 0.3

typedef struct feature_map {
  const char *name;
  int64_t channels;
} feature_map;

typedef struct convolution {
  int64_t channels, kernel, stride;
  bool depthwise;
  double gain; /* the output's scale over the input's */
} convolution;

static void write_window(loom_onnx_writer *writer, int64_t kernel, int64_t stride) {
  int64_t pad = kernel / 2;
  loom_onnx_write_integers(writer, "kernel_shape", 2, (int64_t[]){kernel, kernel});
  loom_onnx_write_integers(writer, "strides", 2, (int64_t[]){stride, stride});
  loom_onnx_write_integers(writer, "pads", 4, (int64_t[]){pad, pad, pad, pad});
  loom_onnx_write_integers(writer, "dilations", 2, (int64_t[]){1, 1});
}

static feature_map convolve(loom_part part, feature_map x, convolution conv) {
  int64_t depth = conv.depthwise ? 1 : x.channels;
  loom_shape shape = {4, {conv.channels, depth, conv.kernel, conv.kernel}};
  double deviation = conv.gain / sqrt((double)(depth * conv.kernel * conv.kernel));
  const char *weight = loom_part_weights(part, "weight", shape, 0, deviation);
  const char *bias = loom_part_bias(part, conv.channels);
  const char *output = LOOM_PART_NODE(part, "conv", "Conv", x.name, weight, bias);
  write_window(part.writer, conv.kernel, conv.stride);
  loom_onnx_write_integer(part.writer, "group", x.channels / depth);
  return (feature_map){output, conv.channels};
}

static feature_map conv_relu(loom_part part, feature_map x, convolution conv) {
  conv.gain = RECTIFIED_GAIN;
  x = convolve(part, x, conv);
  return (feature_map){LOOM_PART_NODE(part, "relu", "Relu", x.name), x.channels};
}

static feature_map conv_relu6(loom_part part, feature_map x, convolution conv) {
  conv.gain = RECTIFIED_GAIN;
  x = convolve(part, x, conv);
  const char *low = loom_part_scalar(part, "low", 0);
  const char *high = loom_part_scalar(part, "high", 6);
  return (feature_map){LOOM_PART_NODE(part, "relu6", "Clip", x.name, low, high), x.channels};
}

static convolution pointwise(int64_t channels, int64_t stride, double gain) {
  return (convolution){.channels = channels, .kernel = 1, .stride = stride, .gain = gain};
}

static feature_map take_images(loom_onnx_writer *writer, int64_t batch) {
  loom_onnx_write_input(writer, "data", LOOM_FLOAT32, (loom_shape){4, {batch, 3, SIDE, SIDE}});
  return (feature_map){"data", 3};
}

static void classify(loom_part network, feature_map x, int64_t batch) {
  const char *pooled = LOOM_PART_NODE(network, "avgpool", "GlobalAveragePool", x.name);
  const char *flat = LOOM_PART_NODE(network, "flatten", "Flatten", pooled);
  loom_part_gemm(loom_part_inside(network, "classifier"), flat, x.channels, CLASSES, "logits");
  loom_onnx_write_output(network.writer, "logits", LOOM_FLOAT32, (loom_shape){2, {batch, CLASSES}});
}

/* Version 1.5 of the block: the 3x3 convolution has the stride. */
static feature_map bottleneck(loom_part block, feature_map x, int64_t width, int64_t stride) {
  int64_t channels = 4 * width;
  feature_map y = conv_relu(loom_part_inside(block, "conv1"), x, pointwise(width, 1, 1));
  y = conv_relu(loom_part_inside(block, "conv2"), y,
                (convolution){.channels = width, .kernel = 3, .stride = stride});
  y = convolve(loom_part_inside(block, "conv3"), y, pointwise(channels, 1, BRANCH_GAIN));
  if (x.channels != channels)
    x = convolve(loom_part_inside(block, "downsample"), x, pointwise(channels, stride, 1));
  const char *sum = LOOM_PART_NODE(block, "add", "Add", y.name, x.name);
  return (feature_map){LOOM_PART_NODE(block, "relu", "Relu", sum), channels};
}

void loom_write_resnet_50(loom_onnx_writer *writer, int64_t batch) {
  static const struct {
    int width, blocks, stride;
  } stages[] = {{64, 3, 1}, {128, 4, 2}, {256, 6, 2}, {512, 3, 2}};
  loom_part network = {writer, ""};
  feature_map x = conv_relu(loom_part_inside(network, "stem"), take_images(writer, batch),
                            (convolution){.channels = 64, .kernel = 7, .stride = 2});
  x.name = LOOM_PART_NODE(network, "maxpool", "MaxPool", x.name);
  write_window(writer, 3, 2);
  for (int s = 0; s < (int)LOOM_COUNT(stages); s++) {
    loom_part stage = loom_part_numbered(network, "layer", s + 1);
    for (int b = 0; b < stages[s].blocks; b++)
      x = bottleneck(loom_part_numbered(stage, "", b), x, stages[s].width,
                     b == 0 ? stages[s].stride : 1);
  }
  classify(network, x, batch);
}

static feature_map inverted_residual(loom_part block, feature_map x, int64_t expansion,
                                     int64_t channels, int64_t stride) {
  feature_map y = x;
  if (expansion > 1)
    y = conv_relu6(loom_part_inside(block, "expand"), y, pointwise(expansion * x.channels, 1, 1));
  y = conv_relu6(
      loom_part_inside(block, "depthwise"), y,
      (convolution){.channels = y.channels, .kernel = 3, .stride = stride, .depthwise = true});
  bool residual = stride == 1 && channels == x.channels;
  y = convolve(loom_part_inside(block, "project"), y,
               pointwise(channels, 1, residual ? BRANCH_GAIN : 1));
  if (residual)
    y.name = LOOM_PART_NODE(block, "add", "Add", x.name, y.name);
  return y;
}

void loom_write_mobilenet_v2(loom_onnx_writer *writer, int64_t batch) {
  static const struct {
    int expansion, channels, blocks, stride;
  } stages[] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};
  loom_part network = {writer, ""};
  feature_map x = conv_relu6(loom_part_inside(network, "stem"), take_images(writer, batch),
                             (convolution){.channels = 32, .kernel = 3, .stride = 2});
  int number = 0;
  for (size_t s = 0; s < LOOM_COUNT(stages); s++)
    for (int b = 0; b < stages[s].blocks; b++)
      x = inverted_residual(loom_part_numbered(network, "features.", ++number), x,
                            stages[s].expansion, stages[s].channels, b == 0 ? stages[s].stride : 1);
  x = conv_relu6(loom_part_inside(network, "head"), x, pointwise(1280, 1, 1));
  classify(network, x, batch);
}
