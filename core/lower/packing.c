/* Makes the packed copy of a constant. */
#include <string.h>

#include "lower/program.h"

typedef struct packer {
  const loom_packing *packing;
  const char *source;
  int64_t source_count;
  char *next;
} packer;

/* Inlined for each size, so that the copies become single moves. */
static inline void pack_row(packer *p, size_t element_bytes, int64_t offset, int64_t count,
                            int64_t stride) {
  char *next = p->next;
  for (int64_t i = 0; i < count; i++, offset += stride, next += element_bytes) {
    if (offset >= 0 && offset < p->source_count)
      memcpy(next, p->source + (size_t)offset * element_bytes, element_bytes);
    else
      memset(next, 0, element_bytes);
  }
  p->next = next;
}

static void pack_axis(packer *p, size_t element_bytes, int axis, int64_t offset) {
  const loom_packing *packing = p->packing;
  int64_t count = axis < packing->rank ? packing->extents[axis] : 1;
  int64_t stride = axis < packing->rank ? packing->strides[axis] : 0;
  if (axis + 1 < packing->rank)
    for (int64_t i = 0; i < count; i++)
      pack_axis(p, element_bytes, axis + 1, offset + i * stride);
  else if (element_bytes == sizeof(float))
    pack_row(p, sizeof(float), offset, count, stride);
  else
    pack_row(p, element_bytes, offset, count, stride);
}

void loom_packing_apply(const loom_packing *packing, size_t element_bytes, const void *source,
                        int64_t source_count, void *packed) {
  pack_axis(&(packer){packing, source, source_count, packed}, element_bytes, 0, packing->offset);
}

bool loom_packing_equal(const loom_packing *a, const loom_packing *b) {
  if (a == NULL || b == NULL)
    return a == b;
  return a->rank == b->rank && a->offset == b->offset &&
         memcmp(a->extents, b->extents, a->rank * sizeof a->extents[0]) == 0 &&
         memcmp(a->strides, b->strides, a->rank * sizeof a->strides[0]) == 0;
}
