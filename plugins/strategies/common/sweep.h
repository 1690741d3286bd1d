/* Visits every candidate of a space. Sampling favours some, so it cannot tell that none is left. */
#ifndef LOOM_STRATEGIES_SWEEP_H
#define LOOM_STRATEGIES_SWEEP_H

#include "sets.h"

/* Ready for use when zeroed. */
typedef struct space_sweep {
  bool started;
  hash_set reached;      /* lists of choices */
  candidate_list found;  /* breadth first; those before `parent` are released */
  size_t parent, handed; /* whose neighbours are being made; how many were handed out */
} space_sweep;

/* The next candidate, borrowed until the next call; NULL when all have been visited. Two lists of
 * choices may give equal candidates. */
loom_status sweep_next(space_sweep *sweep, const loom_space *space,
                       const loom_candidate **candidate, loom_error *error);
void sweep_clear(space_sweep *sweep);

#endif
