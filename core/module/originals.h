/* Finds a module's constants as they were before packing, which is how the reference reads them. */
#ifndef LOOM_MODULE_ORIGINALS_H
#define LOOM_MODULE_ORIGINALS_H

#include "graph/network.h"
#include "runtime/entry.h"

/* Set the first two fields, or leave them NULL for no source; zero the others. */
typedef struct loom_originals {
  /* Called at most once, and only for a constant whose packing cannot be undone. Hands over the
   * network that the module was compiled from, or NULL if that is gone. */
  loom_status (*load)(void *context, loom_network **network, loom_error *error);
  void *context;
  bool asked;
  loom_network *network;
  uint64_t *checksums; /* for each of its values */
} loom_originals;

/* `original` has the checksum that the operand names, or is NULL. It may lie in the arena. */
loom_status loom_originals_find(loom_originals *originals, const loomrt_operand *operand,
                                const loom_tensor *constant, loom_arena *arena,
                                const void **original, loom_error *error);
void loom_originals_clear(loom_originals *originals);

#endif
