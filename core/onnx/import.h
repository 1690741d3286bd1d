/* Reads an ONNX file as a network. */
#ifndef LOOM_ONNX_IMPORT_H
#define LOOM_ONNX_IMPORT_H

#include "graph/bindings.h"
#include "graph/network.h"
#include "onnx.pb-c.h"

/* `bindings` may be NULL. The caller destroys the network. Every error names the path. */
loom_status loom_onnx_load(const char *path, const loom_bindings *bindings, loom_network **network,
                           loom_error *error);
/* The same for a model in memory, which has a graph and is borrowed for the call. External data is
 * read from inside `folder`, and refused if that is NULL. */
loom_status loom_onnx_import(const Onnx__ModelProto *model, const char *folder,
                             const loom_bindings *bindings, loom_network **network,
                             loom_error *error);

#endif
