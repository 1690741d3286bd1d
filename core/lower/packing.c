/* Makes the packed copy of a constant. */
#include <stdlib.h>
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

/* One filter, whose results go `plane` elements apart. */
static void transform_filter(const loom_filter_transform *shape, const loom_toom_cook *matrices,
                             const float *taps, float *results, int64_t plane) {
  for (int down = 0; down < shape->points; down++) {
    double line[LOOM_MAX_POINTS] = {0};
    for (int r = 0; r < shape->taps; r++)
      for (int s = 0; s < shape->taps; s++)
        line[s] += matrices->filter[down][r] * taps[r * shape->strides[0] + s * shape->strides[1]];
    for (int across = 0; across < shape->points; across++, results += plane) {
      double sum = 0;
      for (int s = 0; s < shape->taps; s++)
        sum += matrices->filter[across][s] * line[s];
      *results = (float)sum;
    }
  }
}

static void transform_filters(const loom_filter_transform *shape, const float *source,
                              int64_t filter_count, float *results) {
  loom_toom_cook matrices = loom_toom_cook_for(shape->points, shape->taps);
  const int64_t *strides = shape->strides;
  for (int64_t outer = 0, done = 0; done < filter_count; outer += shape->taps * strides[0])
    for (int64_t middle = 0; middle < strides[0]; middle += shape->taps * strides[1])
      for (int64_t inner = 0; inner < strides[1]; inner++)
        transform_filter(shape, &matrices, source + outer + middle + inner, results + done++,
                         filter_count);
}

static bool divides(int64_t stride, int taps, int64_t whole) {
  return stride > 0 && stride <= whole && whole % (stride * taps) == 0;
}

loom_status loom_packing_apply(const loom_packing *packing, size_t element_bytes,
                               const void *source, int64_t source_count, void *packed,
                               loom_error *error) {
  const loom_filter_transform *filter = &packing->filter;
  float *transformed = NULL;
  if (filter->points != 0) {
    if (filter->points < LOOM_MIN_POINTS || filter->points > LOOM_MAX_POINTS || filter->taps < 2 ||
        filter->taps >= filter->points || element_bytes != sizeof(float) ||
        !divides(filter->strides[0], filter->taps, source_count) ||
        !divides(filter->strides[1], filter->taps, filter->strides[0]))
      return loom_fail(error, LOOM_FAILED, "a constant does not hold the filters of its packing");
    int64_t filter_count = source_count / filter->taps / filter->taps;
    source_count = filter_count * filter->points * filter->points;
    transformed = malloc((size_t)source_count * sizeof(float));
    if (transformed == NULL)
      return loom_fail(error, LOOM_NO_MEMORY, "out of memory while packing weights");
    transform_filters(filter, source, filter_count, transformed);
    source = transformed;
  }
  pack_axis(&(packer){packing, source, source_count, packed}, element_bytes, 0, packing->offset);
  free(transformed);
  return LOOM_OK;
}

bool loom_packing_equal(const loom_packing *a, const loom_packing *b) {
  if (a == NULL || b == NULL)
    return a == b;
  return a->rank == b->rank && a->offset == b->offset && a->filter.points == b->filter.points &&
         a->filter.taps == b->filter.taps && a->filter.strides[0] == b->filter.strides[0] &&
         a->filter.strides[1] == b->filter.strides[1] &&
         memcmp(a->extents, b->extents, a->rank * sizeof a->extents[0]) == 0 &&
         memcmp(a->strides, b->strides, a->rank * sizeof a->strides[0]) == 0;
}
