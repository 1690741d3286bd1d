/* Makes the system calls itself: a module is linked without symbol versions, and would get libc
 * wrappers so old that they take other arguments. */
#include "runtime/affinity.h"

#include <sys/syscall.h>
#include <unistd.h>

loom_affinity loom_affinity_get(void) {
  loom_affinity mask = {0};
  syscall(SYS_sched_getaffinity, 0, sizeof mask, &mask);
  return mask;
}

void loom_affinity_set(const loom_affinity *mask) {
  syscall(SYS_sched_setaffinity, 0, sizeof *mask, mask);
}

void loom_affinity_pin(int cpu) {
  loom_affinity mask = {0};
  loom_affinity_add(&mask, cpu);
  loom_affinity_set(&mask);
}

void loom_affinity_add(loom_affinity *mask, int cpu) {
  mask->words[cpu / 64] |= (uint64_t)1 << (cpu % 64);
}

bool loom_affinity_has(const loom_affinity *mask, int cpu) {
  return cpu >= 0 && cpu < LOOM_MAX_CPUS && (mask->words[cpu / 64] >> (cpu % 64) & 1) != 0;
}

int loom_affinity_count(const loom_affinity *mask) {
  int count = 0;
  for (int cpu = 0; cpu < LOOM_MAX_CPUS; cpu++)
    count += loom_affinity_has(mask, cpu);
  return count;
}

int loom_affinity_next(const loom_affinity *mask, int cpu) {
  for (int step = 1; step <= LOOM_MAX_CPUS; step++)
    if (loom_affinity_has(mask, (cpu + step) % LOOM_MAX_CPUS))
      return (cpu + step) % LOOM_MAX_CPUS;
  return -1;
}
