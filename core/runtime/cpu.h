/* All that the runtime knows of the processor's architecture. */
#ifndef LOOM_RUNTIME_CPU_H
#define LOOM_RUNTIME_CPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether the CPU and its operating system offer the feature that `length` characters name. */
bool loom_cpu_has(const char *name, size_t length);
/* The name of each feature that can be asked for, and then NULL. */
const char *loom_cpu_feature(size_t index);
/* The first entry of `needs`, such as "x86_64,avx2,fma", that this CPU or its operating system
 * lacks, or NULL. An unknown entry is lacking. The result points into `needs`, and is `*length`
 * characters long; `length` may be NULL. */
const char *loom_cpu_lacks(const char *needs, size_t *length);

typedef uint64_t loom_float_state;

/* Makes this thread flush subnormals, round to nearest and trap nothing. Returns the old state. */
loom_float_state loom_cpu_flush_subnormals(void);
void loom_cpu_restore(loom_float_state state);

/* Tells the core that this thread is spinning. */
void loom_cpu_pause(void);

#endif
