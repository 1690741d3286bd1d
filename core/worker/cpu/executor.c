/* The executor "cpu": runs an object's kernels on the thread pool that modules use. */
#include "loom/executor.h"

#include <cpuid.h>
#include <immintrin.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "runtime/cpu.h"
#include "runtime/pool.h"
#include "worker/cpu/object.h"

enum { LINE_BYTES = 64, FIRST_SCRATCH_BYTES = 1 << 20 };

typedef struct executor {
  int threads;
  size_t scratch_bytes;
  loom_pool *pool;
  bool has_clflushopt;
} executor;

typedef struct program {
  loom_object *object;
  size_t launch_count;
  loom_launch launches[];
} program;

static loom_status replace_pool(executor *cpu, size_t scratch_bytes, loom_error *error) {
  loom_pool *pool = loom_pool_create(cpu->threads, scratch_bytes);
  if (pool == NULL)
    return loom_fail(error, LOOM_FAILED, "cannot start %d threads with %zu bytes of scratch each",
                     cpu->threads, scratch_bytes);
  loom_pool_destroy(cpu->pool);
  cpu->pool = pool;
  cpu->scratch_bytes = scratch_bytes;
  return LOOM_OK;
}

static bool has_clflushopt(void) {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & bit_CLFLUSHOPT) != 0;
}

static loom_status create(const loom_executor_context *context, void **self, loom_error *error) {
  size_t length = 0;
  const char *lacking = loom_cpu_lacks(context->needs, &length);
  if (lacking != NULL)
    return loom_fail(error, LOOM_UNSUPPORTED,
                     "this machine's CPU lacks %.*s; such code can be compiled here, but not run",
                     (int)length, lacking);
  executor *cpu = malloc(sizeof *cpu);
  if (cpu == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  *cpu = (executor){.threads = context->threads, .has_clflushopt = has_clflushopt()};
  loom_status status = replace_pool(cpu, FIRST_SCRATCH_BYTES, error);
  if (status == LOOM_OK)
    *self = cpu;
  else
    free(cpu);
  return status;
}

static void destroy(void *self) {
  loom_pool_destroy(((executor *)self)->pool);
  free(self);
}

typedef struct roll_call {
  size_t scratch_bytes;
  atomic_int absent;
} roll_call;

/* No part ends before all have begun, so each thread takes exactly one. */
static void poison_scratch(void *const *arguments, int64_t begin, int64_t end, void *scratch) {
  roll_call *roll = arguments[0];
  memset(scratch, 0xff, roll->scratch_bytes);
  atomic_fetch_sub(&roll->absent, (int)(end - begin));
  while (atomic_load(&roll->absent) > 0)
    sched_yield();
}

/* Fills each thread's scratch with NaN, so that no program lives on what another has left. */
static loom_status provide_scratch(executor *cpu, size_t scratch_bytes, loom_error *error) {
  if (scratch_bytes > cpu->scratch_bytes)
    LOOM_TRY(replace_pool(cpu, scratch_bytes, error));
  roll_call roll = {.scratch_bytes = scratch_bytes, .absent = cpu->threads};
  loom_launch launch = {
      .function = poison_scratch, .arguments = (void *[]){&roll}, .part_count = cpu->threads};
  if (scratch_bytes > 0)
    loom_pool_run(cpu->pool, &launch, 1);
  return LOOM_OK;
}

static loom_status find_kernels(const loom_executable *executable, program *loaded,
                                loom_error *error) {
  LOOM_TRY(loom_object_open(executable->code, executable->code_bytes, &loaded->object, error));
  for (int i = 0; i < executable->kernel_count; i++) {
    loaded->launches[i] = (loom_launch){.function = loom_object_kernel(loaded->object, i),
                                        .arguments = executable->arguments,
                                        .part_count = executable->part_counts[i]};
    if (loaded->launches[i].function == NULL)
      return loom_fail(error, LOOM_FAILED, "the code has no function kernel_%d", i);
  }
  loaded->launch_count = (size_t)executable->kernel_count;
  return LOOM_OK;
}

static void unload(void *self, void *loaded) {
  (void)self;
  loom_object_close(((program *)loaded)->object);
  free(loaded);
}

static loom_status load(void *self, const loom_executable *executable, void **handle,
                        loom_error *error) {
  LOOM_TRY(provide_scratch(self, (size_t)executable->thread_scratch_bytes, error));
  program *loaded = calloc(1, sizeof *loaded + executable->kernel_count * sizeof(loom_launch));
  if (loaded == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  loom_status status = find_kernels(executable, loaded, error);
  if (status == LOOM_OK)
    *handle = loaded;
  else
    unload(self, loaded);
  return status;
}

static loom_status run(void *self, void *handle, int64_t calls, double *elapsed_ms,
                       loom_error *error) {
  (void)error;
  const executor *cpu = self;
  const program *loaded = handle;
  double start = loom_clock_seconds();
  for (int64_t i = 0; i < calls; i++)
    loom_pool_run(cpu->pool, loaded->launches, loaded->launch_count);
  *elapsed_ms = (loom_clock_seconds() - start) * 1e3;
  return LOOM_OK;
}

typedef struct eviction {
  uintptr_t first_line;
  bool has_clflushopt;
} eviction;

/* A part is a cache line. clflush waits for each line, which makes it many times slower. */
__attribute__((target("clflushopt"))) static void evict_lines(void *const *arguments, int64_t begin,
                                                              int64_t end, void *scratch) {
  (void)scratch;
  const eviction *range = arguments[0];
  for (int64_t line = begin; line < end; line++) {
    void *address = (void *)(range->first_line + (uintptr_t)line * LINE_BYTES);
    if (range->has_clflushopt)
      _mm_clflushopt(address);
    else
      _mm_clflush(address);
  }
  _mm_mfence();
}

/* On the pool, whose threads would otherwise fall asleep and be woken inside the timed call. */
static void evict(void *self, const void *data, size_t size_bytes) {
  const executor *cpu = self;
  size_t lead_bytes = (uintptr_t)data % LINE_BYTES;
  eviction range = {(uintptr_t)data - lead_bytes, cpu->has_clflushopt};
  loom_launch launch = {.function = evict_lines,
                        .arguments = (void *[]){&range},
                        .part_count =
                            (int64_t)(lead_bytes + size_bytes + LINE_BYTES - 1) / LINE_BYTES};
  loom_pool_run(cpu->pool, &launch, 1);
}

const loom_executor_api *loom_executor_describe(void) {
  static const loom_executor_api api = {.size = sizeof api,
                                        .create = create,
                                        .destroy = destroy,
                                        .load = load,
                                        .unload = unload,
                                        .run = run,
                                        .evict = evict};
  return &api;
}
