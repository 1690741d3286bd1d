/* A hash table from names to pointers. glibc's hsearch hashes only the first few characters, which
 * exporters' names share. */
#ifndef LOOM_ONNX_NAMES_H
#define LOOM_ONNX_NAMES_H

#include "expr/expr.h"

/* Ready for use when zeroed. It lies in the builder's arena, and borrows the names. */
typedef struct loom_names {
  size_t count, capacity;
  struct loom_named *slots;
} loom_names;

/* NULL for a name that is not there. */
void *loom_names_find(const loom_names *names, const char *name);
/* Adds the name, or replaces its meaning. */
void loom_names_set(loom_builder *builder, loom_names *names, const char *name, void *meaning);

#endif
