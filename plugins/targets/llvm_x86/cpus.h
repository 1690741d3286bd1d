/* x86 CPUs and their extensions. */
#ifndef LOOM_LLVM_X86_CPUS_H
#define LOOM_LLVM_X86_CPUS_H

#include "llvm/isa.h"

extern const loom_isa loom_x86_isa;

#endif
