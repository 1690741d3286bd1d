/* Times chains of multiply-adds. They are in assembly, so that no compiler flag changes them. */
#include "instance/peak.h"

#include <math.h>

#include "base/clock.h"
#include "runtime/cpu.h"
#include "runtime/pool.h"

/* A burst takes about 2 ms. */
enum { STEPS_PER_PART = 1 << 14, PARTS_PER_THREAD = 64, MIN_BURSTS = 3 };

#ifdef __x86_64__
/* Twelve chains keep two units busy at a latency of up to six cycles. */
enum { CHAINS = 12 };

#define EACH_CHAIN(text) ".irp r,0,1,2,3,4,5,6,7,8,9,10,11\n" text "\n.endr\n"
#define ZERO_REGISTERS EACH_CHAIN("xorps %%xmm\\r, %%xmm\\r") "xorps %%xmm12, %%xmm12\n"
#define REPEAT(count, step, last)                                                                  \
  __asm__ volatile(ZERO_REGISTERS "1:\n" step "dec %0\njnz 1b\n" last                              \
                   : "+r"(count)                                                                   \
                   :                                                                               \
                   : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", \
                     "xmm9", "xmm10", "xmm11", "xmm12")

static void run_chains(void *const *arguments, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  int lanes = *(const int *)arguments[0];
  int64_t steps = (end - begin) * STEPS_PER_PART;
  if (lanes == 16)
    REPEAT(steps, EACH_CHAIN("vfmadd231ps %%zmm12, %%zmm12, %%zmm\\r"), "vzeroupper");
  else if (lanes == 8)
    REPEAT(steps, EACH_CHAIN("vfmadd231ps %%ymm12, %%ymm12, %%ymm\\r"), "vzeroupper");
  else
    REPEAT(steps, EACH_CHAIN("mulps %%xmm12, %%xmm\\r\naddps %%xmm12, %%xmm\\r"), "");
}

static int widest_lanes(void) {
  if (loom_cpu_lacks("avx512f", NULL) == NULL)
    return 16;
  return loom_cpu_lacks("avx,fma", NULL) == NULL ? 8 : 4;
}
#else
/* Four units at a latency of four cycles need sixteen. v8 to v15 are the caller's. */
enum { CHAINS = 20 };

#define EACH_CHAIN(text)                                                                           \
  ".irp r,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27\n" text "\n.endr\n"
#define ZERO_REGISTERS EACH_CHAIN("movi v\\r\\().4s, 0") "movi v28.4s, 0\n"
#define STEP EACH_CHAIN("fmla v\\r\\().4s, v28.4s, v28.4s")

static void run_chains(void *const *arguments, int64_t begin, int64_t end, void *scratch) {
  (void)arguments;
  (void)scratch;
  int64_t steps = (end - begin) * STEPS_PER_PART;
  __asm__ volatile(ZERO_REGISTERS "1:\n" STEP "subs %0, %0, 1\nb.ne 1b"
                   : "+r"(steps)
                   :
                   : "cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v16", "v17", "v18",
                     "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28");
}

static int widest_lanes(void) {
  return 4;
}
#endif

loom_status loom_peak_measure(int threads, double seconds, double *gflops, loom_error *error) {
  loom_pool *pool = loom_pool_create(threads, 0);
  if (pool == NULL)
    return loom_fail(error, LOOM_FAILED, "cannot start %d threads", threads);
  int lanes = widest_lanes();
  loom_launch burst = {run_chains, (void *[]){&lanes}, (int64_t)threads * PARTS_PER_THREAD};
  double flops = 2.0 * lanes * CHAINS * STEPS_PER_PART * (double)burst.part_count;
  double end = loom_clock_seconds() + seconds;
  *gflops = 0;
  for (int count = 0; count < MIN_BURSTS || loom_clock_seconds() < end; count++) {
    double start = loom_clock_seconds();
    loom_pool_run(pool, &burst, 1);
    *gflops = fmax(*gflops, flops * 1e-9 / (loom_clock_seconds() - start));
  }
  loom_pool_destroy(pool);
  return LOOM_OK;
}
