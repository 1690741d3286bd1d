/* A module's entry points. For each, the target exports PREFIX_name, which adds `code`. The header
 * that module/header.c writes repeats these types under the prefix, and documents them. */
#ifndef LOOM_RUNTIME_ENTRY_H
#define LOOM_RUNTIME_ENTRY_H

#include "loom/program.h"
#include "runtime/plan.h"

typedef struct loomrt_code {
  const loom_plan *plan;
  loom_kernel_function *const *kernels;
} loomrt_code;

typedef enum loomrt_status {
  LOOMRT_OK,
  LOOMRT_WRONG_CPU,
  LOOMRT_BAD_ARGUMENT,
  LOOMRT_UNREADABLE_WEIGHTS, /* errno says why */
  LOOMRT_DAMAGED_WEIGHTS,
  LOOMRT_WRONG_WEIGHTS,
  LOOMRT_NO_RESOURCES,
} loomrt_status;

typedef struct loomrt_options {
  size_t size;
  int threads;
} loomrt_options;

typedef struct loomrt_tensor {
  const char *name;
  int dtype; /* a loom_dtype */
  const char *dtype_name;
  int rank;
  const int64_t *shape;
  size_t size_bytes;
} loomrt_tensor;

typedef struct loomrt_instance loomrt_instance;

int loomrt1_create(const loomrt_code *code, const char *weights_path, const loomrt_options *options,
                   loomrt_instance **instance);
int loomrt1_run(const loomrt_code *code, loomrt_instance *instance, const void *const *inputs,
                void *const *outputs);
void loomrt1_destroy(const loomrt_code *code, loomrt_instance *instance);
int loomrt1_input_count(const loomrt_code *code);
int loomrt1_output_count(const loomrt_code *code);
int loomrt1_input(const loomrt_code *code, int index, loomrt_tensor *tensor);
int loomrt1_output(const loomrt_code *code, int index, loomrt_tensor *tensor);
const char *loomrt1_error_text(const loomrt_code *code, int status);

#endif
