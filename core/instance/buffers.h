/* Memory for a module's inputs and outputs. */
#ifndef LOOM_INSTANCE_BUFFERS_H
#define LOOM_INSTANCE_BUFFERS_H

#include "instance/instance.h"
#include "runtime/pages.h"

/* Holds nothing when zeroed. */
typedef struct loom_buffers {
  const void **inputs;
  void **outputs;
  loom_pages pages;
} loom_buffers;

/* The inputs get seeded values, and the outputs zeros. Clear them even after a failure. */
loom_status loom_buffers_make(const loom_module_info *info, uint64_t seed, loom_buffers *buffers,
                              loom_error *error);
void loom_buffers_clear(loom_buffers *buffers);

#endif
