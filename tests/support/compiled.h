/* Runs networks as real modules with default schedules, for tests that link loom_test_compiled. */
#ifndef LOOM_TESTS_SUPPORT_COMPILED_H
#define LOOM_TESTS_SUPPORT_COMPILED_H

#include "graph/network.h"
#include "loader/target.h"

typedef struct test_compiler {
  loom_arena arena;
  loom_target *target;
  const char *folder; /* of the module; a test may put files of its own there */
} test_compiler;

test_compiler *test_compiler_create(void);
/* Also removes the folder. */
void test_compiler_destroy(test_compiler *compiler);
/* Sets each of `outputs` to memory in the arena. What the module does not write reads as NaN. */
loom_status test_compile_and_run(const test_compiler *compiler, const loom_network *network,
                                 const void *const *inputs, loom_arena *arena, void **outputs,
                                 loom_error *error);

#endif
