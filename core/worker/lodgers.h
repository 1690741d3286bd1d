/* The modules that a worker holds. */
#ifndef LOOM_WORKER_LODGERS_H
#define LOOM_WORKER_LODGERS_H

#include "worker/wire.h"

/* Holds nothing when zeroed. */
typedef struct loom_lodgers {
  struct loom_lodger *first;
} loom_lodgers;

/* Reads a request of lodging.h from behind its head, and appends the goods of its answer. A failure
 * drops the module. */
loom_status loom_lodgers_serve(loom_lodgers *lodgers, loom_reader *request, loom_text *goods,
                               loom_error *error);
void loom_lodgers_clear(loom_lodgers *lodgers);

#endif
