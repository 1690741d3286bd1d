/* The aarch64 side of the runtime. */
#include "runtime/cpu.h"

#ifdef __aarch64__
#include <string.h>
#include <sys/auxv.h>

/* With every other bit clear, results round to nearest and nothing traps. */
#define FPCR_FLUSH_TO_ZERO ((loom_float_state)1 << 24)

/* By LLVM's names. */
static const struct cpu_feature {
  const char *name;
  unsigned long word, mask;
} features[] = {
    {.name = "aarch64", .word = AT_HWCAP, .mask = HWCAP_FP},
    {.name = "neon", .word = AT_HWCAP, .mask = HWCAP_ASIMD},
    {.name = "rdm", .word = AT_HWCAP, .mask = HWCAP_ASIMDRDM},
    {.name = "fullfp16", .word = AT_HWCAP, .mask = HWCAP_FPHP | HWCAP_ASIMDHP},
    {.name = "fp16fml", .word = AT_HWCAP, .mask = HWCAP_ASIMDFHM},
    {.name = "dotprod", .word = AT_HWCAP, .mask = HWCAP_ASIMDDP},
    {.name = "i8mm", .word = AT_HWCAP2, .mask = HWCAP2_I8MM},
    {.name = "bf16", .word = AT_HWCAP2, .mask = HWCAP2_BF16},
};

const char *loom_cpu_feature(size_t index) {
  return index < sizeof features / sizeof features[0] ? features[index].name : NULL;
}

bool loom_cpu_has(const char *name, size_t length) {
  for (size_t i = 0; i < sizeof features / sizeof features[0]; i++) {
    const struct cpu_feature *feature = &features[i];
    if (strncmp(feature->name, name, length) == 0 && feature->name[length] == '\0')
      return (getauxval(feature->word) & feature->mask) == feature->mask;
  }
  return false;
}

/* The state is FPCR, with the exception flags of FPSR above it. */
loom_float_state loom_cpu_flush_subnormals(void) {
  uint64_t control = 0, flags = 0;
  __asm__ volatile("mrs %0, fpcr\nmrs %1, fpsr" : "=r"(control), "=r"(flags));
  loom_cpu_restore(FPCR_FLUSH_TO_ZERO);
  return control | flags << 32;
}

void loom_cpu_restore(loom_float_state state) {
  __asm__ volatile("msr fpcr, %0\nmsr fpsr, %1"
                   :
                   : "r"(state & UINT32_MAX), "r"(state >> 32)
                   : "memory");
}

/* `yield` takes no time on a core with one thread; this waits about as long as x86's `pause`. */
void loom_cpu_pause(void) {
  __asm__ volatile("isb" : : : "memory");
}
#endif
