/* Features of a lowered nest. */
#ifndef LOOM_FEATURES_EXTRACT_H
#define LOOM_FEATURES_EXTRACT_H

#include "loom/features.h"
#include "lower/program.h"

/* `program` is as loom_lower_nest gives it. The result is one block, which the caller frees. */
loom_status loom_features_extract(const loom_compute *compute, double flops,
                                  const loom_program *program, const loom_hardware *hardware,
                                  loom_features **features, loom_error *error);

#endif
