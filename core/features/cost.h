/* What a store asks of a core, and a guess at its time. */
#ifndef LOOM_FEATURES_COST_H
#define LOOM_FEATURES_COST_H

#include "expr/compute.h"
#include "features/traffic.h"

/* The body is the straight-line code inside the innermost loop that stays a loop. Its counts are
 * of instructions, for a whole tile. */
typedef struct loom_body {
  int level; /* where its unrolled and vector loops start */
  double unrolled, vector_extent, vectors;
  double lane_use;     /* the share of the vectors' lanes that do work */
  double fullness;     /* the mean tile, tails included, over the whole one */
  double accumulators; /* distinct vectors written */
  double registers, spills;
  double arithmetic, loads, stores, broadcasts, gathered, conditions;
  double cycles;
} loom_body;

typedef struct loom_cost {
  loom_body body;
  double iterations;
  double parts;
  double busy_threads; /* on average, until the last part ends */
  /* As the clock runs, so divided among the busy threads. */
  double core_cycles, memory_cycles, cycles;
} loom_cost;

void loom_cost_estimate(const loom_site *site, const loom_traffic *traffic,
                        const loom_hardware *hardware, loom_cost *cost);
/* What starting a kernel and handing out its parts takes. */
double loom_launch_cycles(const loom_kernel *kernel, const loom_hardware *hardware);
/* The least that any schedule could take: all arithmetic at the peak, or all data moved once. */
double loom_ideal_cycles(const loom_compute *compute, double flops, const loom_hardware *hardware);

#endif
