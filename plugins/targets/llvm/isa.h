/* An architecture's CPUs and features, as tables: LLVM's C API can neither list its own nor check
 * a name without printing or aborting. Every list of names here is separated by commas. */
#ifndef LOOM_LLVM_ISA_H
#define LOOM_LLVM_ISA_H

#include "llvm/compiler.h"

/* Room for the names of all features. */
#define LOOM_FEATURE_LIST_BYTES 512

typedef struct loom_isa_feature {
  const char *name;
  const char *implies; /* as LLVM has it */
  bool unused;         /* accepted in mattr, and never passed to LLVM */
} loom_isa_feature;

typedef struct loom_isa_cpu {
  const char *name, *features;
} loom_isa_cpu;

typedef struct loom_isa {
  const char *architecture; /* as a triple starts */
  const char *alias;        /* another such word, or NULL */
  const loom_isa_feature *features;
  size_t feature_count; /* at most 64 */
  const loom_isa_cpu *cpus;
  size_t cpu_count;
} loom_isa;

typedef struct loom_cpu {
  const loom_isa *isa;
  const char *name;  /* static text */
  uint64_t features; /* that code may use, a bit for each */
  uint64_t usual;    /* that the name alone stands for */
} loom_cpu;

/* Whether the triple is of this architecture. NULL stands for this machine's. */
LOOM_API bool loom_isa_serves(const loom_isa *isa, const char *triple);

/* Leaves `cpu` alone for an unknown name. */
LOOM_API bool loom_cpu_find(const loom_isa *isa, const char *name, loom_cpu *cpu);
/* Follows the options `mcpu` and `mattr`, starting from the CPU that "native" stands for. */
LOOM_API loom_status loom_cpu_choose(const loom_options *options, loom_cpu *cpu, loom_error *error);
/* Gives it just the features that a list such as "+avx2,-fma" has switched on. */
LOOM_API void loom_cpu_set_present(loom_cpu *cpu, const char *list);
LOOM_API bool loom_cpu_offers(const loom_cpu *cpu, const char *feature);
/* Appends the name of each of the features that is used, with `lead` before it. */
void loom_isa_list(const loom_isa *isa, uint64_t features, const char *lead,
                   char list[LOOM_FEATURE_LIST_BYTES]);

#endif
