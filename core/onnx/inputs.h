/* A model's inputs, with what the user fixes about them. */
#ifndef LOOM_ONNX_INPUTS_H
#define LOOM_ONNX_INPUTS_H

#include "graph/bindings.h"
#include "onnx/decode.h"

/* Sets edges[i] for the model's input i, and lists in the graph those that are no constants. An
 * input for which initialized[i] holds is left NULL, unless the user gives it another value. */
loom_status loom_onnx_bind_inputs(loom_graph *graph, const Onnx__GraphProto *model,
                                  const bool *initialized, const loom_bindings *bindings,
                                  loom_edge **edges);

#endif
