/* A model as a list of steps: its names resolved, its functions inlined, and the uses of each value
 * counted. Errors go to the builder, in whose arena everything lies. */
#ifndef LOOM_ONNX_STEPS_H
#define LOOM_ONNX_STEPS_H

#include "onnx/decode.h"

/* The newest whose changes to the operators that we have were looked at. */
#define LOOM_ONNX_NEWEST_OPSET 29

typedef struct loom_onnx_value {
  const char *name;
  /* An initializer or a Constant's tensor. It becomes an edge on first use. */
  const Onnx__TensorProto *stored;
  const Onnx__SparseTensorProto *sparse;
  size_t uses; /* by needed steps and by outputs */

  /* The rest is set as the steps are built. */
  loom_edge *edge;               /* stays NULL after a step that failed */
  const char *source;            /* an input of the model that it depends on, or NULL */
  struct loom_onnx_value *owner; /* an earlier value with the same edge, which counts for both */
} loom_onnx_value;

typedef struct loom_onnx_block {
  struct loom_onnx_step *first, *last;
  size_t output_count;
  loom_onnx_value **outputs;
} loom_onnx_block;

typedef struct loom_onnx_step {
  Onnx__NodeProto proto; /* a copy, always named, with its function's attributes filled in */
  int64_t opset;
  loom_onnx_value **inputs, **outputs; /* NULL where left out */
  loom_onnx_block **bodies;            /* for each attribute; NULL unless it is a graph */
  bool needed;
  struct loom_onnx_step *previous, *next;
} loom_onnx_step;

typedef struct loom_onnx_steps {
  int64_t opset;
  loom_onnx_value **inputs; /* for each of the graph's */
  loom_onnx_block main;
} loom_onnx_steps;

void loom_onnx_list_steps(loom_builder *builder, const Onnx__ModelProto *model,
                          loom_onnx_steps *steps);
/* Whether the step is this standard operator. */
bool loom_onnx_step_is(const loom_onnx_step *step, const char *name);

static inline bool loom_onnx_is_stored(const loom_onnx_value *value) {
  return value->stored != NULL || value->sparse != NULL;
}

#endif
