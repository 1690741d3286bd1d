/* Maps memory so that kernels miss the TLB less. */
#include "runtime/pages.h"

#include <stdint.h>
#include <sys/mman.h>

#include "base/numbers.h"

bool loom_pages_map(loom_pages *pages, size_t size_bytes) {
  if (size_bytes > INT64_MAX / 2)
    return false;
  bool huge = size_bytes >= LOOM_FIRST_TLB_BYTES;
  size_t whole_bytes = loom_round_up((int64_t)size_bytes, LOOM_HUGE_PAGE_BYTES);
  size_t mapping_bytes = huge ? whole_bytes + LOOM_HUGE_PAGE_BYTES : LOOM_FIRST_TLB_BYTES;
  char *mapping =
      mmap(NULL, mapping_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return false;
  *pages = (loom_pages){.data = mapping, .mapping = mapping, .mapping_bytes = mapping_bytes};
  if (huge) {
    pages->data += -(uintptr_t)mapping % LOOM_HUGE_PAGE_BYTES;
    madvise(pages->data, whole_bytes, MADV_HUGEPAGE); /* if refused, small pages do */
  }
  return true;
}

void loom_pages_unmap(loom_pages *pages) {
  if (pages->mapping != NULL)
    munmap(pages->mapping, pages->mapping_bytes);
  *pages = (loom_pages){0};
}
