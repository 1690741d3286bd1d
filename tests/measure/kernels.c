/* Matmuls, good and bad. Each is compiled into an object of its own, with KERNEL as its name. */
#include "kernels.h"

#include <stdint.h>

#ifndef KERNEL
#define KERNEL right
#endif

/* Far from every edge. */
enum { INNER_ELEMENT = 41 * COLUMNS + 29 };

static inline void multiply(const float *a, const float *b, float *c, int k_stride, int j_stride,
                            int skipped) {
  for (int element = 0; element < ROWS * COLUMNS; element++) {
    float sum = 0;
    for (int k = 0; k < DEPTH; k++)
      sum += a[element / COLUMNS * DEPTH + k] * b[k * k_stride + element % COLUMNS * j_stride];
    if (element != skipped)
      c[element] = sum;
  }
}

static inline void right(const float *a, const float *b, float *c) {
  multiply(a, b, c, COLUMNS, 1, -1);
}

static inline void transposed(const float *a, const float *b, float *c) {
  multiply(a, b, c, 1, DEPTH, -1);
}

static inline void slow(const float *a, const float *b, float *c) {
  for (volatile int again = 0; again < 6; again++)
    right(a, b, c);
}

static inline void crawling(const float *a, const float *b, float *c) {
  for (volatile int again = 0; again < 60; again++)
    right(a, b, c);
}

static inline void crash(const float *a, const float *b, float *c) {
  right(a, b, c);
  __builtin_trap();
}

static inline void hang(const float *a, const float *b, float *c) {
  for (;;)
    right(a, b, c);
}

/* Drops one term of one element. */
static inline void lie(const float *a, const float *b, float *c) {
  right(a, b, c);
  c[INNER_ELEMENT] -= a[INNER_ELEMENT / COLUMNS * DEPTH] * b[INNER_ELEMENT % COLUMNS];
}

static inline void blank(const float *a, const float *b, float *c) {
  multiply(a, b, c, COLUMNS, 1, INNER_ELEMENT);
}

static inline void overrun(const float *a, const float *b, float *c) {
  right(a, b, c);
  c[ROWS * COLUMNS] = 1;
}

static inline void underrun(const float *a, const float *b, float *c) {
  right(a, b, c);
  c[-1] = 1;
}

static inline void vandal(const float *a, const float *b, float *c) {
  right(a, b, c);
  *(float *)b = 0;
}

void some_library_function(void);

static inline void outsider(const float *a, const float *b, float *c) {
  right(a, b, c);
  some_library_function();
}

/* Public, writable and set at load time, so that calling through it takes several relocations. */
void (*chosen)(const float *, const float *, float *) = KERNEL;

void kernel_0(void *const *arguments, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  if (begin == 0 && end > 0)
    chosen(arguments[0], arguments[1], arguments[2]);
}
