/* The most arithmetic that this machine can do. */
#ifndef LOOM_INSTANCE_PEAK_H
#define LOOM_INSTANCE_PEAK_H

#include "loom/base.h"

/* Runs bare float32 multiply-adds in the CPU's widest vectors on `threads` threads, for about
 * `seconds`, and gives the rate of the fastest burst. */
loom_status loom_peak_measure(int threads, double seconds, double *gflops, loom_error *error);

#endif
