/* Whether a model's operators are supported, found out before any work is done. */
#ifndef LOOM_ONNX_SUPPORT_H
#define LOOM_ONNX_SUPPORT_H

#include "onnx/decode.h"

/* Gives the version of the standard operators, or fails with a list of all that are unsupported. */
loom_status loom_onnx_check_support(const Onnx__ModelProto *model, int64_t *opset,
                                    loom_error *error);
/* For messages: a node with no name goes by its first output. */
const char *loom_onnx_node_name(const Onnx__NodeProto *node);

#endif
