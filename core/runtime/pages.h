/* Memory for kernels, straight from the system. */
#ifndef LOOM_RUNTIME_PAGES_H
#define LOOM_RUNTIME_PAGES_H

#include <stdbool.h>
#include <stddef.h>

enum {
  LOOM_HUGE_PAGE_BYTES = 2 << 20,
  LOOM_FIRST_TLB_BYTES = 64 * 4096, /* what the first-level TLB reaches with small pages */
};

/* Holds nothing when zeroed. */
typedef struct loom_pages {
  char *data;
  void *mapping;
  size_t mapping_bytes;
} loom_pages;

/* Zeroed memory that starts at a page, and lies in huge pages where that pays and is allowed. */
bool loom_pages_map(loom_pages *pages, size_t size_bytes);
/* The start of a file, read-only and read in. It lies in huge pages where the file system caches it
 * in pieces that large. On failure, errno says why. */
bool loom_pages_map_file(loom_pages *pages, int file, size_t size_bytes);
void loom_pages_unmap(loom_pages *pages);

#endif
