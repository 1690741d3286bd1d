/* Drops memory from the CPU's caches. */
#ifndef LOOM_WORKER_CPU_EVICT_H
#define LOOM_WORKER_CPU_EVICT_H

#include "loom/program.h"

enum { LOOM_LINE_BYTES = 64 };

/* The best kernel for this CPU. Its one argument is the first cache line, and a part is a line. */
loom_kernel_function *loom_evict_kernel(void);

#endif
