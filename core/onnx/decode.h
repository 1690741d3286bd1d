/* From the bytes of an ONNX file to messages, and from its tensors to constants. */
#ifndef LOOM_ONNX_DECODE_H
#define LOOM_ONNX_DECODE_H

#include "graph/graph.h"
#include "onnx.pb-c.h"

/* Any string of a message may be absent. */
static inline const char *loom_onnx_text(const char *text) {
  return text == NULL ? "" : text;
}

/* The model lies in the arena, and has a graph. */
loom_status loom_onnx_decode(const loom_text *file, loom_arena *arena,
                             const Onnx__ModelProto **model, loom_error *error);
/* Refuses, by name, an element type that is no loom_dtype. */
loom_status loom_onnx_dtype(int32_t type, loom_dtype *dtype, loom_error *error);
/* A copy of the tensor; NULL on failure. */
loom_edge *loom_onnx_constant(loom_graph *graph, const char *name, const Onnx__TensorProto *tensor);

#endif
