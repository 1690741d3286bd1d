/* Evaluates a tensor expression as it is written. It shares nothing with lowering, so it can
 * judge what lowering makes. Floats are computed as doubles, and rounded when a stage stores. */
#ifndef LOOM_EXPR_REFERENCE_H
#define LOOM_EXPR_REFERENCE_H

#include "expr/compute.h"

typedef struct loom_reference loom_reference;

/* data[t] holds placeholder t; other entries are ignored. The compute and the placeholders' data
 * are borrowed until the evaluator is destroyed. */
loom_status loom_reference_create(const loom_compute *compute, const void *const *data,
                                  loom_reference **reference, loom_error *error);
void loom_reference_destroy(loom_reference *reference);
/* One element of a stage, by its row-major offset. Computes only what that needs, and keeps it. */
double loom_reference_element(loom_reference *reference, int tensor, int64_t offset);
/* Nodes evaluated so far, as if each were visited: a measure of effort that is the same on every
 * machine. */
int64_t loom_reference_effort(const loom_reference *reference);

/* Reads data[t] for each placeholder t, and fills data[t] for each output t. */
loom_status loom_reference_run(const loom_compute *compute, void *const *data, loom_error *error);

#endif
