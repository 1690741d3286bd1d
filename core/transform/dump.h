/* What a transformed model keeps in its metadata: the plan, and test cases. docs/layouts.md gives
 * the format. */
#ifndef LOOM_TRANSFORM_DUMP_H
#define LOOM_TRANSFORM_DUMP_H

#include <cJSON.h>

#include "base/npy.h"
#include "graph/operators.h"

typedef struct loom_case_tensor {
  const char *name;
  loom_array array;
} loom_case_tensor;

typedef struct loom_dumped_case {
  int input_count, output_count;
  loom_case_tensor *inputs, *outputs;
} loom_dumped_case;

typedef struct loom_dump {
  cJSON *json; /* NULL for a model that was never transformed */
  int case_count;
  loom_dumped_case *cases;
} loom_dump;

/* The metadata's text, which the caller frees with cJSON_free; NULL when out of memory. */
char *loom_dump_print(const loom_operators *operators, const loom_formats *plan,
                      const loom_dumped_case *cases, int case_count);

/* The cases lie in the arena. Clear the dump even after a failure. */
loom_status loom_dump_parse(const char *text, loom_arena *arena, loom_dump *dump,
                            loom_error *error);
void loom_dump_clear(loom_dump *dump);
/* Refuses a plan that is not of these operators. */
loom_status loom_dump_plan(const loom_dump *dump, const loom_operators *operators,
                           loom_formats *plan, loom_error *error);

#endif
