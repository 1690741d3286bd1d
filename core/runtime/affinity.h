/* The CPUs that a thread may run on. */
#ifndef LOOM_RUNTIME_AFFINITY_H
#define LOOM_RUNTIME_AFFINITY_H

#include <stdbool.h>
#include <stdint.h>

#define LOOM_MAX_CPUS 8192

typedef struct loom_affinity {
  uint64_t words[LOOM_MAX_CPUS / 64];
} loom_affinity;

/* The calling thread's mask; empty if the system will not tell. */
loom_affinity loom_affinity_get(void);
/* These two change the calling thread's. Where the system refuses, it runs where it did. */
void loom_affinity_set(const loom_affinity *mask);
void loom_affinity_pin(int cpu);

void loom_affinity_add(loom_affinity *mask, int cpu);
bool loom_affinity_has(const loom_affinity *mask, int cpu);
int loom_affinity_count(const loom_affinity *mask);
/* The mask's next CPU after `cpu`, which may be -1; its first after its last; -1 if it is empty. */
int loom_affinity_next(const loom_affinity *mask, int cpu);

#endif
