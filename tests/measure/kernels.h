/* The matmul that kernels.c computes. It is too large for the reference to do in full. */
#ifndef LOOM_TESTS_MEASURE_KERNELS_H
#define LOOM_TESTS_MEASURE_KERNELS_H

enum { ROWS = 97, COLUMNS = 67, DEPTH = 311 };

#endif
