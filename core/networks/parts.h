/* What the built-in networks are made of. A tensor is known by its name, which is never NULL. */
#ifndef LOOM_NETWORKS_PARTS_H
#define LOOM_NETWORKS_PARTS_H

#include "onnx/writer.h"

/* A group of nodes, whose tensors are named "<path>.<name>". */
typedef struct loom_part {
  loom_onnx_writer *writer;
  const char *path; /* "" for the whole network */
} loom_part;

#define LOOM_PART_NODE(part, name, op, ...)                                                        \
  loom_part_node(part, name, op, LOOM_ONNX_NAMES(__VA_ARGS__))

loom_part loom_part_inside(loom_part part, const char *name);
loom_part loom_part_numbered(loom_part part, const char *name, int number);
/* `inputs` end in NULL. Gives the node's output. */
const char *loom_part_node(loom_part part, const char *name, const char *op,
                           const char *const *inputs);

/* Uniform weights with this mean and standard deviation, seeded by their full name. */
const char *loom_part_weights(loom_part part, const char *name, loom_shape shape, double mean,
                              double deviation);
const char *loom_part_bias(loom_part part, int64_t count);
const char *loom_part_scalar(loom_part part, const char *name, float value);
const char *loom_part_integers(loom_part part, const char *name, loom_shape shape,
                               const int64_t *values);

/* A fully connected layer on a matrix, which keeps its input's scale. The result is `output`. */
void loom_part_gemm(loom_part part, const char *input, int64_t from, int64_t to,
                    const char *output);

#endif
