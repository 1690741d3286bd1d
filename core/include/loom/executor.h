/* The table of an executor: the library through which a worker runs one kind of a target's code.
 * It is lib/loomtune/executors/NAME.so, and does not link libloom, which a worker may lack.
 * The rules of loom/plugin.h for tables apply. Every call comes from one thread. */
#ifndef LOOM_EXECUTOR_H
#define LOOM_EXECUTOR_H

#include "loom/base.h"

typedef struct loom_executor_context {
  size_t size;
  const char *needs; /* as the target gives them */
  int threads;       /* that a kernel runs on */
} loom_executor_context;

/* A program's code, and how to start it. */
typedef struct loom_executable {
  size_t size;
  const void *code;
  size_t code_bytes;
  int kernel_count;
  const int64_t *part_counts; /* of each kernel */
  int64_t thread_scratch_bytes;
  int argument_count;
  void *const *arguments; /* in the worker's memory */
} loom_executable;

/* All are required. A device with memory of its own will append the calls that move data. */
typedef struct loom_executor_api {
  size_t size;
  /* Needs that this machine does not meet are LOOM_UNSUPPORTED. */
  loom_status (*create)(const loom_executor_context *context, void **self, loom_error *error);
  void (*destroy)(void *self);
  /* Borrows what the executable points to until the program is unloaded. */
  loom_status (*load)(void *self, const loom_executable *executable, void **program,
                      loom_error *error);
  void (*unload)(void *self, void *program);
  /* Runs all the program's kernels `calls` times over, and gives the time that this took. No
   * thread stays busy for more than a moment afterwards. */
  loom_status (*run)(void *self, void *program, int64_t calls, double *elapsed_ms,
                     loom_error *error);
  /* Drops an argument's memory from every cache. */
  void (*evict)(void *self, const void *data, size_t size_bytes);
} loom_executor_api;

/* The one symbol that an executor exports. It returns static data. */
LOOM_API const loom_executor_api *loom_executor_describe(void);

#endif
