/* Opens a written module in this process, to run or time it. */
#ifndef LOOM_MODULE_MODULE_H
#define LOOM_MODULE_MODULE_H

#include "base/shape.h"
#include "runtime/entry.h"

typedef struct loom_port {
  const char *name;
  loom_dtype dtype;
  loom_shape shape;
} loom_port;

static inline size_t loom_port_bytes(const loom_port *port) {
  return (size_t)loom_shape_count(&port->shape) * loom_dtype_size(port->dtype);
}

typedef struct loom_module_info {
  int threads;
  int input_count, output_count;
  const loom_port *inputs, *outputs;
} loom_module_info;

typedef struct loom_module loom_module;

/* `threads` 0 takes the count that the module was compiled for, or the cores allowed if fewer. */
loom_status loom_module_open(const char *folder, int threads, loom_module **module,
                             loom_error *error);
/* The same with all of an instance's options. */
loom_status loom_module_open_with(const char *folder, const loomrt_options *options,
                                  loom_module **module, loom_error *error);
void loom_module_close(loom_module *module);
const loom_module_info *loom_module_describe(const loom_module *module);
loom_status loom_module_run(loom_module *module, const void *const *inputs, void *const *outputs,
                            loom_error *error);

/* LOOM_UNSUPPORTED for a module that cannot be taken apart. The next four need this to succeed. */
loom_status loom_module_count_layers(const loom_module *module, int *count, loom_error *error);
loomrt_layer loom_module_layer(const loom_module *module, int layer);
/* Names the buffers for the operands and the layers that follow. */
loom_status loom_module_bind(loom_module *module, const void *const *inputs, void *const *outputs,
                             loom_error *error);
loomrt_operand loom_module_operand(const loom_module *module, int layer, int index);
/* All layers, in order, make a run. */
void loom_module_run_layer(loom_module *module, int layer);

typedef struct loom_latency {
  double median_ms, min_ms, p99_ms;
  double runs_per_second; /* one after the other */
  int64_t runs;
} loom_latency;

/* Times runs on seeded inputs, after a warm-up, for about `seconds` and at least three runs. */
loom_status loom_module_time(loom_module *module, double seconds, loom_latency *latency,
                             loom_error *error);

#endif
