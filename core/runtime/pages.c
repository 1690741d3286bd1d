/* Maps memory so that kernels miss the TLB less. */
#include "runtime/pages.h"

#include <stdint.h>
#include <sys/mman.h>

#include "base/numbers.h"

enum { POPULATE_READ = 22 }; /* advice that Linux takes from 5.14 on, and older headers lack */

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

bool loom_pages_map_file(loom_pages *pages, int file, size_t size_bytes) {
  /* Fresh memory is only address space until it is touched, and starts at a huge page. */
  if (!loom_pages_map(pages, size_bytes))
    return false;
  int flags = MAP_PRIVATE | MAP_FIXED;
  bool mapped = mmap(pages->data, size_bytes, PROT_READ, flags, file, 0) != MAP_FAILED;
  /* The advice must come before the reading, which then fills the cache with huge pieces. */
  if (mapped && size_bytes >= LOOM_HUGE_PAGE_BYTES)
    madvise(pages->data, size_bytes, MADV_HUGEPAGE);
  if (mapped && madvise(pages->data, size_bytes, POPULATE_READ) != 0)
    mapped = mmap(pages->data, size_bytes, PROT_READ, flags | MAP_POPULATE, file, 0) != MAP_FAILED;
  if (!mapped)
    loom_pages_unmap(pages);
  return mapped;
}

void loom_pages_unmap(loom_pages *pages) {
  if (pages->mapping != NULL)
    munmap(pages->mapping, pages->mapping_bytes);
  *pages = (loom_pages){0};
}
