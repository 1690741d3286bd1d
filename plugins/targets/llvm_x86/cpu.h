/* x86 CPUs and their extensions, by LLVM's names. */
#ifndef LOOM_LLVM_X86_CPU_H
#define LOOM_LLVM_X86_CPU_H

#include "loom/base.h"

/* Room for the names of all features. */
#define LOOM_X86_LIST_BYTES 512

typedef struct loom_x86_cpu {
  const char *name;  /* static text */
  uint64_t features; /* that code may use */
  uint64_t usual;    /* that the name alone stands for */
} loom_x86_cpu;

/* `mcpu` is NULL or "native" for this machine. `mattr` is NULL, or a list such as "+avx2,-fma". */
loom_status loom_x86_cpu_choose(const char *mcpu, const char *mattr, loom_x86_cpu *cpu,
                                loom_error *error);
bool loom_x86_has(const loom_x86_cpu *cpu, const char *feature);
/* Appends each feature's name, with `lead` before it. */
void loom_x86_list(uint64_t features, const char *lead, char list[LOOM_X86_LIST_BYTES]);

#endif
