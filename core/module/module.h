/* Opens a written module in this process, to run or time it. */
#ifndef LOOM_MODULE_MODULE_H
#define LOOM_MODULE_MODULE_H

#include "base/shape.h"

typedef struct loom_port {
  const char *name;
  loom_dtype dtype;
  loom_shape shape;
} loom_port;

typedef struct loom_module_info {
  int threads;
  int input_count, output_count;
  const loom_port *inputs, *outputs;
} loom_module_info;

typedef struct loom_module loom_module;

/* `threads` 0 takes the count that the module was compiled for, or the cores allowed if fewer. */
loom_status loom_module_open(const char *folder, int threads, loom_module **module,
                             loom_error *error);
void loom_module_close(loom_module *module);
const loom_module_info *loom_module_describe(const loom_module *module);
loom_status loom_module_run(loom_module *module, const void *const *inputs, void *const *outputs,
                            loom_error *error);

typedef struct loom_latency {
  double median_ms, min_ms;
  int64_t runs;
} loom_latency;

/* Times runs on seeded inputs, after a warm-up, for about `seconds` and at least three runs. */
loom_status loom_module_time(loom_module *module, double seconds, loom_latency *latency,
                             loom_error *error);

#endif
