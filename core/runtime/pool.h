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

typedef struct loom_pool_settings {
  int threads;          /* counts the caller */
  size_t scratch_bytes; /* for each thread, aligned to 64 */
  /* How long a thread with nothing to do waits before it sleeps: 0 for a millisecond, negative for
   * no time at all. */
  int64_t spin_us;
  /* Keeps thread i on the i-th of `cpus`, or without any, of the affinity mask; both wrap around.
   * The caller is thread 0, and stays there only while it runs launches. */
  bool pin;
  int cpu_count;
  const int *cpus;
} loom_pool_settings;

/* NULL when `threads` is out of range, or memory or a thread cannot be had. */
loom_pool *loom_pool_start(const loom_pool_settings *settings);
/* The same, with the other settings at their defaults. */
loom_pool *loom_pool_create(int threads, size_t scratch_bytes);
void loom_pool_destroy(loom_pool *pool);

/* Runs the launches one after the other, with subnormals flushed to zero, and returns when the last
 * is over. One call at a time. The caller's floating-point state and affinity are restored. */
void loom_pool_run(loom_pool *pool, const loom_launch *launches, size_t count);

#endif
