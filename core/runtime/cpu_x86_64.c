/* The x86-64 side of the runtime. */
#include "runtime/cpu.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <string.h>
#include <xmmintrin.h>

enum { EAX, EBX, ECX, EDX };
/* Bits of XCR0: the registers that the operating system saves when it switches threads. */
enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6 };
enum { MXCSR_FLUSH_RESULTS = 0x8000, MXCSR_FLUSH_INPUTS = 0x40, MXCSR_NO_TRAPS = 0x1f80 };
#define EXTENDED_LEAF 0x80000001U

typedef struct cpu_feature {
  const char *name;
  unsigned leaf, subleaf, word, mask, state;
} cpu_feature;

static const cpu_feature features[] = {
    {.name = "x86_64", .leaf = EXTENDED_LEAF, .word = EDX, .mask = bit_LM},
    {.name = "sse3", .leaf = 1, .word = ECX, .mask = bit_SSE3},
    {.name = "ssse3", .leaf = 1, .word = ECX, .mask = bit_SSSE3},
    {.name = "sse4.1", .leaf = 1, .word = ECX, .mask = bit_SSE4_1},
    {.name = "sse4.2", .leaf = 1, .word = ECX, .mask = bit_SSE4_2},
    {.name = "popcnt", .leaf = 1, .word = ECX, .mask = bit_POPCNT},
    {.name = "movbe", .leaf = 1, .word = ECX, .mask = bit_MOVBE},
    {.name = "avx", .leaf = 1, .word = ECX, .mask = bit_AVX, .state = YMM_STATE},
    {.name = "fma", .leaf = 1, .word = ECX, .mask = bit_FMA, .state = YMM_STATE},
    {.name = "f16c", .leaf = 1, .word = ECX, .mask = bit_F16C, .state = YMM_STATE},
    {.name = "bmi", .leaf = 7, .word = EBX, .mask = bit_BMI},
    {.name = "bmi2", .leaf = 7, .word = EBX, .mask = bit_BMI2},
    {.name = "gfni", .leaf = 7, .word = ECX, .mask = bit_GFNI},
    {.name = "avx2", .leaf = 7, .word = EBX, .mask = bit_AVX2, .state = YMM_STATE},
    {.name = "avxvnni", .leaf = 7, .subleaf = 1, .word = EAX, .mask = 1U << 4, .state = YMM_STATE},
    {.name = "avx512f", .leaf = 7, .word = EBX, .mask = bit_AVX512F, .state = ZMM_STATE},
    {.name = "avx512vl", .leaf = 7, .word = EBX, .mask = 1U << 31, .state = ZMM_STATE},
    {.name = "avx512bw", .leaf = 7, .word = EBX, .mask = bit_AVX512BW, .state = ZMM_STATE},
    {.name = "avx512dq", .leaf = 7, .word = EBX, .mask = bit_AVX512DQ, .state = ZMM_STATE},
    {.name = "avx512cd", .leaf = 7, .word = EBX, .mask = bit_AVX512CD, .state = ZMM_STATE},
    {.name = "avx512vbmi", .leaf = 7, .word = ECX, .mask = bit_AVX512VBMI, .state = ZMM_STATE},
    {.name = "avx512vbmi2", .leaf = 7, .word = ECX, .mask = bit_AVX512VBMI2, .state = ZMM_STATE},
    {.name = "avx512vnni", .leaf = 7, .word = ECX, .mask = bit_AVX512VNNI, .state = ZMM_STATE},
    {.name = "avx512fp16", .leaf = 7, .word = EDX, .mask = 1U << 23, .state = ZMM_STATE},
    {.name = "lzcnt", .leaf = EXTENDED_LEAF, .word = ECX, .mask = bit_LZCNT},
    {.name = "sse4a", .leaf = EXTENDED_LEAF, .word = ECX, .mask = bit_SSE4a},
    {.name = "tbm", .leaf = EXTENDED_LEAF, .word = ECX, .mask = bit_TBM},
    {.name = "fma4", .leaf = EXTENDED_LEAF, .word = ECX, .mask = bit_FMA4, .state = YMM_STATE},
    {.name = "xop", .leaf = EXTENDED_LEAF, .word = ECX, .mask = bit_XOP, .state = YMM_STATE},
};

static bool reports(const cpu_feature *feature) {
  unsigned words[4] = {0};
  __get_cpuid_count(feature->leaf, feature->subleaf, &words[EAX], &words[EBX], &words[ECX],
                    &words[EDX]);
  return (words[feature->word] & feature->mask) != 0;
}

static unsigned saved_state(void) {
  if (!reports(&(cpu_feature){.leaf = 1, .word = ECX, .mask = bit_OSXSAVE}))
    return 0;
  unsigned low = 0, high = 0;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

const char *loom_cpu_feature(size_t index) {
  return index < sizeof features / sizeof features[0] ? features[index].name : NULL;
}

bool loom_cpu_has(const char *name, size_t length) {
  for (size_t i = 0; i < sizeof features / sizeof features[0]; i++) {
    const cpu_feature *feature = &features[i];
    if (strncmp(feature->name, name, length) == 0 && feature->name[length] == '\0')
      return (saved_state() & feature->state) == feature->state && reports(feature);
  }
  return false;
}

loom_float_state loom_cpu_flush_subnormals(void) {
  unsigned state = _mm_getcsr();
  _mm_setcsr(MXCSR_FLUSH_RESULTS | MXCSR_FLUSH_INPUTS | MXCSR_NO_TRAPS);
  return state;
}

void loom_cpu_restore(loom_float_state state) {
  _mm_setcsr((unsigned)state);
}

void loom_cpu_pause(void) {
  _mm_pause();
}
#endif
