/* The plan: what a module's runtime is to do, as one blob with no pointers in it. It starts with a
 * loom_plan, and each `_at` is an offset from there. A plan is linked together with the runtime
 * that reads it; a change here or in entry.h needs a new number in the loomrt2_ prefix, as a
 * program may link modules from several releases. */
#ifndef LOOM_RUNTIME_PLAN_H
#define LOOM_RUNTIME_PLAN_H

#include <stdint.h>

typedef struct loom_plan_port {
  int64_t name_at, dtype_name_at, shape_at;
  int64_t dtype, rank, size_bytes;
} loom_plan_port;

typedef enum loom_plan_region {
  LOOM_REGION_INPUT,
  LOOM_REGION_OUTPUT,
  LOOM_REGION_WEIGHTS,
  LOOM_REGION_WORKSPACE,
} loom_plan_region;

typedef struct loom_plan_argument {
  int64_t region;
  int64_t place;       /* the position of an input or an output; otherwise an offset in bytes */
  int64_t start_bytes; /* where in that output the argument starts */
} loom_plan_argument;

/* What an argument holds. Only tools read this. */
typedef struct loom_plan_operand {
  int64_t tensor;     /* in the task's expression; -1 for scratch */
  int64_t packing_at; /* its rank, offset, extents and strides; 0 for a tensor as it is */
  /* The rest is for constants. */
  int64_t stored_bytes;
  uint64_t stored_checksum, source_checksum; /* after packing, and before */
} loom_plan_operand;

typedef struct loom_plan_task {
  int64_t name_at, expression_at;
  double flops;
} loom_plan_task;

typedef struct loom_plan_layer {
  int64_t name_at, task;
  int64_t first_launch, launch_count, first_argument, argument_count;
} loom_plan_layer;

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
  loom_plan_array tasks, layers;
  int64_t operands_at; /* one for each argument */
} loom_plan;

#endif
