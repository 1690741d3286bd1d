/* Writes a model as one file that stands alone, with the layout transform's metadata. */
#ifndef LOOM_ONNX_EMBED_H
#define LOOM_ONNX_EMBED_H

#include "graph/bindings.h"
#include "onnx.pb-c.h"

#define LOOM_ONNX_TRANSFORM_STEM "loomtune.layout_transform."
#define LOOM_ONNX_TRANSFORM_KEY LOOM_ONNX_TRANSFORM_STEM "v1"

/* Sets `text` to the metadata's value, with no data if the model has none. Other versions are
 * refused. */
loom_status loom_onnx_read_transform(const Onnx__ModelProto *model, loom_text *text,
                                     loom_error *error);

typedef struct loom_onnx_embedding {
  const loom_bindings *bindings; /* its constants become initializers */
  const char *metadata;          /* replaces any of ours */
  const char *path;              /* of the file to write */
} loom_onnx_embedding;

/* External data moves into the file. */
loom_status loom_onnx_embed_file(const char *source, const loom_onnx_embedding *embedding,
                                 loom_error *error);
/* The same for a model in memory, which has no external data. */
loom_status loom_onnx_embed(const Onnx__ModelProto *model, const loom_onnx_embedding *embedding,
                            loom_error *error);

#endif
