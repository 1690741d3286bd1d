/* Runs kernels in this process, with memory that faults past its end. It needs only glibc, so
 * that the same code can run under an emulator. */
#ifndef LOOM_TESTS_TARGETS_KERNEL_RUN_H
#define LOOM_TESTS_TARGETS_KERNEL_RUN_H

#include "worker/wire.h"

#define MAX_ARGUMENTS 256

typedef struct kernel_call {
  int64_t kernel, begin, end;
} kernel_call;

typedef struct kernel_run {
  loom_bytes code;
  size_t scratch_bytes; /* a multiple of 64 */
  size_t call_count;
  const kernel_call *calls;
} kernel_run;

/* Filled with 0xff bytes. */
void *guarded_map(size_t size_bytes);
void guarded_unmap(void *data, size_t size_bytes);

/* Each call finds the scratch memory spoilt. */
loom_status run_here(const kernel_run *run, void *const *arguments, loom_error *error);

#endif
