/* Each architecture's instructions for dropping a cache line. */
#include "worker/cpu/evict.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>

__attribute__((target("clflushopt"))) static void evict_lines(void *const *arguments, int64_t begin,
                                                              int64_t end, void *scratch) {
  (void)scratch;
  for (int64_t line = begin; line < end; line++)
    _mm_clflushopt((char *)arguments[0] + line * LOOM_LINE_BYTES);
  _mm_mfence();
}

/* clflush waits for each line, which makes it many times slower. */
static void evict_in_turn(void *const *arguments, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  for (int64_t line = begin; line < end; line++)
    _mm_clflush((char *)arguments[0] + line * LOOM_LINE_BYTES);
  _mm_mfence();
}

loom_kernel_function *loom_evict_kernel(void) {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
  return (ebx & bit_CLFLUSHOPT) != 0 ? evict_lines : evict_in_turn;
}
#else
static void evict_lines(void *const *arguments, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  for (int64_t line = begin; line < end; line++)
    __asm__ volatile("dc civac, %0"
                     :
                     : "r"((char *)arguments[0] + line * LOOM_LINE_BYTES)
                     : "memory");
  __asm__ volatile("dsb ish" : : : "memory");
}

loom_kernel_function *loom_evict_kernel(void) {
  return evict_lines;
}
#endif
