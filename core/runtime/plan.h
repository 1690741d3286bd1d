/* The plan: what a module's runtime is to do, as one blob with no pointers in it. It starts with a
 * loom_plan, and each `_at` is an offset from there. A plan is linked together with the runtime
 * that reads it; a change here or in entry.h needs a new number in the loomrt1_ prefix, as a
 * program may link modules from several releases. */
#ifndef LOOM_RUNTIME_PLAN_H
#define LOOM_RUNTIME_PLAN_H

#include <stdint.h>

typedef struct loom_plan_port {
  int64_t name_at, dtype_name_at, shape_at;
  int64_t dtype, rank, size_bytes;
} loom_plan_port;

typedef enum loom_region {
  LOOM_REGION_INPUT,
  LOOM_REGION_OUTPUT,
  LOOM_REGION_WEIGHTS,
  LOOM_REGION_WORKSPACE,
} loom_region;

typedef struct loom_plan_argument {
  int64_t region;
  int64_t place; /* the position of an input or an output; otherwise an offset in bytes */
} loom_plan_argument;

typedef struct loom_plan_launch {
  int64_t kernel, first_argument, part_count;
} loom_plan_launch;

typedef struct loom_plan_array {
  int64_t count, items_at;
} loom_plan_array;

typedef struct loom_plan {
  int64_t threads;
  int64_t needs_at, wrong_cpu_text_at;
  int64_t workspace_bytes, thread_scratch_bytes;
  uint64_t weights_bytes, weights_id;
  loom_plan_array inputs, outputs, arguments, launches;
} loom_plan;

#endif
