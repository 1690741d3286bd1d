/* The modules that a worker holds. */
#ifndef LOOM_WORKER_LODGERS_H
#define LOOM_WORKER_LODGERS_H

#include "worker/wire.h"

/* Holds nothing when zeroed. */
typedef struct loom_lodgers {
  struct loom_lodger *first;
} loom_lodgers;

/* Reads a request of lodging.h from its errand on, and appends the answer. */
void loom_lodgers_serve(loom_lodgers *lodgers, loom_reader *request, loom_text *answer);
void loom_lodgers_clear(loom_lodgers *lodgers);

#endif
