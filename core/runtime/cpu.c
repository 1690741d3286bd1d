/* Checks a list of needs against the CPU, on every architecture. */
#include "runtime/cpu.h"

#include <string.h>

#if !defined(__x86_64__) && !defined(__aarch64__)
#error "loomtune runs on x86-64 and aarch64"
#endif

const char *loom_cpu_lacks(const char *needs, size_t *length) {
  while (*needs != '\0') {
    size_t span = strcspn(needs, ",");
    if (span > 0 && !loom_cpu_has(needs, span)) {
      if (length != NULL)
        *length = span;
      return needs;
    }
    needs += span + (needs[span] == ',');
  }
  return NULL;
}
