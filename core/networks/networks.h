/* The built-in networks. Each is written as an ONNX model, so its export is the same network. */
#ifndef LOOM_NETWORKS_NETWORKS_H
#define LOOM_NETWORKS_NETWORKS_H

#include "onnx/writer.h"

typedef struct loom_builtin {
  const char *name;
  void (*write)(loom_onnx_writer *writer, int64_t batch);
} loom_builtin;

enum { LOOM_BUILTIN_COUNT = 3 };
extern const loom_builtin loom_builtins[LOOM_BUILTIN_COUNT];

/* NULL for an unknown name. */
const loom_builtin *loom_builtin_find(const char *name);
/* Starts the writer, which the caller clears even after a failure. The weights are the same at
 * every batch size and on every machine. */
loom_status loom_builtin_write(const loom_builtin *builtin, int64_t batch, loom_onnx_writer *writer,
                               loom_error *error);

void loom_write_resnet_50(loom_onnx_writer *writer, int64_t batch);
void loom_write_mobilenet_v2(loom_onnx_writer *writer, int64_t batch);
void loom_write_bert(loom_onnx_writer *writer, int64_t batch);

#endif
