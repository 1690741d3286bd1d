/* What a user fixes about a source's inputs. */
#ifndef LOOM_GRAPH_BINDINGS_H
#define LOOM_GRAPH_BINDINGS_H

#include "base/shape.h"

typedef struct loom_shape_binding {
  const char *name;
  loom_shape shape;
} loom_shape_binding;

/* Makes an input a constant, with the values of a .npy file. */
typedef struct loom_constant_binding {
  const char *name, *path;
} loom_constant_binding;

typedef struct loom_bindings {
  int64_t batch_size; /* 0 when not given */
  int shape_count, constant_count;
  const loom_shape_binding *shapes;
  const loom_constant_binding *constants;
} loom_bindings;

#endif
