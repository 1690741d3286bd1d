/* What every candidate of a task must pass: seeded inputs, and the outputs to expect from them. */
#ifndef LOOM_WORKER_EXAM_H
#define LOOM_WORKER_EXAM_H

#include "expr/compute.h"
#include "expr/reference.h"
#include "worker/elements.h"
#include "worker/region.h"

/* In the reference's units of effort: at most about 60 ms. */
#define LOOM_EXAM_EFFORT 8000000

typedef struct loom_expectation {
  void *values; /* of the output's type and shape */
  /* Until a candidate is accepted, only the sampled elements may have values. */
  bool complete;
  int64_t *samples;
  int64_t sample_count;
  double typical; /* the root mean square of the finite samples */
} loom_expectation;

typedef struct loom_exam {
  loom_arena arena;
  const char *compute_text;
  uint64_t seed;
  loom_compute compute;
  loom_region tensors[LOOM_MAX_TENSORS];       /* placeholders, which are sealed, and outputs */
  loom_expectation expected[LOOM_MAX_TENSORS]; /* of outputs */
  double tolerance; /* relative to an element's size or the typical one, whichever is larger */
  bool expects_nan;
} loom_exam;

loom_status loom_exam_create(const char *compute_text, uint64_t seed, loom_exam **exam,
                             loom_error *error);
void loom_exam_destroy(loom_exam *exam);
size_t loom_exam_bytes(const loom_exam *exam);
/* An evaluator of the exam's inputs, for the caller to destroy. */
loom_status loom_exam_reference(const loom_exam *exam, loom_reference **reference,
                                loom_error *error);

#endif
