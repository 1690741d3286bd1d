/* The thread pool that runs kernels, in a worker and in a module alike. */
#ifndef LOOM_RUNTIME_POOL_H
#define LOOM_RUNTIME_POOL_H

#include "loom/program.h"

#define LOOM_POOL_MAX_THREADS 4096

/* One kernel with its arguments. */
typedef struct loom_launch {
  loom_kernel_function *function;
  void *const *arguments;
  int64_t part_count;
} loom_launch;

typedef struct loom_pool loom_pool;

/* `threads` counts the caller. Each gets `scratch_bytes` of its own, aligned to 64. NULL when
 * `threads` is out of range, or memory or a thread cannot be had. */
loom_pool *loom_pool_create(int threads, size_t scratch_bytes);
void loom_pool_destroy(loom_pool *pool);

/* Runs the launches one after the other, with subnormals flushed to zero, and returns when the last
 * is over. One call at a time. The other threads spin for about a millisecond more, then sleep. */
void loom_pool_run(loom_pool *pool, const loom_launch *launches, size_t count);

#endif
