/* Reads an ONNX file as a network. */
#ifndef LOOM_ONNX_IMPORT_H
#define LOOM_ONNX_IMPORT_H

#include "graph/bindings.h"
#include "graph/network.h"

/* `bindings` may be NULL. The caller destroys the network. Every error names the path. */
loom_status loom_onnx_load(const char *path, const loom_bindings *bindings, loom_network **network,
                           loom_error *error);

#endif
