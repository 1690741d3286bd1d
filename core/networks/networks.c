/* The table of built-in networks. */
#include "networks/networks.h"

#include <string.h>

enum { OPSET = 17 }; /* the first with LayerNormalization */

const loom_builtin loom_builtins[LOOM_BUILTIN_COUNT] = {
    {.name = "resnet_50", .write = loom_write_resnet_50},
    {.name = "mobilenet_v2", .write = loom_write_mobilenet_v2},
    {.name = "bert", .write = loom_write_bert},
};

const loom_builtin *loom_builtin_find(const char *name) {
  for (size_t i = 0; i < LOOM_BUILTIN_COUNT; i++)
    if (strcmp(loom_builtins[i].name, name) == 0)
      return &loom_builtins[i];
  return NULL;
}

loom_status loom_builtin_write(const loom_builtin *builtin, int64_t batch, loom_onnx_writer *writer,
                               loom_error *error) {
  loom_onnx_writer_start(writer, builtin->name, OPSET, error);
  builtin->write(writer, batch);
  return writer->builder.status;
}
