/* The relocations of position-independent code for this machine's architecture. */
#ifndef LOOM_WORKER_CPU_RELOCATION_H
#define LOOM_WORKER_CPU_RELOCATION_H

#include <elf.h>
#include <stdbool.h>

#ifdef __x86_64__
#define LOOM_ELF_MACHINE EM_X86_64
#define LOOM_ELF_MACHINE_NAME "x86-64"
#else
#define LOOM_ELF_MACHINE EM_AARCH64
#define LOOM_ELF_MACHINE_NAME "aarch64"
#endif

typedef enum loom_relocation_form {
  LOOM_RELOCATE_ADDRESS,
  LOOM_RELOCATE_DISTANCE,
  /* The rest fill a field of an aarch64 instruction. */
  LOOM_RELOCATE_BRANCH,
  LOOM_RELOCATE_PAGE,
  LOOM_RELOCATE_PAGE_OFFSET,
} loom_relocation_form;

typedef struct loom_relocation {
  uint32_t type, size_bytes;
  loom_relocation_form form;
  int scale_bits;     /* a page offset counts units of this power of two */
  bool through_table; /* the target is the place where the symbol's address is stored */
} loom_relocation;

/* NULL for a type that is not supported. */
const loom_relocation *loom_relocation_find(uint32_t type);
/* False if the field cannot express the target. */
bool loom_relocation_apply(const loom_relocation *kind, uint8_t *place, uint64_t target);

#endif
