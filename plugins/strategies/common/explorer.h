/* Makes candidates in parallel, and remembers which have been tried. */
#ifndef LOOM_STRATEGIES_EXPLORER_H
#define LOOM_STRATEGIES_EXPLORER_H

#include "sweep.h"

/* Set the first three, and zero the rest. */
typedef struct explorer {
  const loom_space *space;
  uint64_t seed;
  int jobs;
  loom_random random;
  hash_set tried; /* proposed, or known from a result */
  space_sweep sweep;
} explorer;

/* Makes item `index`, on any thread. LOOM_ILLEGAL_STEP only means that this item gives none. */
typedef loom_status candidate_maker(const loom_space *space, const void *context, size_t index,
                                    loom_random *random, loom_candidate **candidate,
                                    loom_error *error);
/* Draws every decision afresh, and needs no context. */
candidate_maker make_sample;

/* Call it before each batch. The numbers depend on how much has been tried, so that a resumed run
 * does not draw the first run's candidates again. */
void explorer_start_round(explorer *self);
/* Makes `count` items, each with its own random stream, and adds them to `list` in order. It
 * leaves out the tried and those in `known`, which it extends. */
loom_status explorer_make(explorer *self, candidate_maker *maker, const void *context, size_t count,
                          hash_set *known, candidate_list *list, loom_error *error);
/* Adds the candidate to the batch and marks it as tried, unless it was. */
bool explorer_propose(explorer *self, const ranked *item, candidate_list *batch);
/* Fills the batch up to `count` with untried candidates, at random while those are easy to find.
 * It stays short only when the space is used up. */
loom_status explorer_fill(explorer *self, size_t count, candidate_list *batch, loom_error *error);
/* Hands the batch to the core if `status` is LOOM_OK and no allocation failed, and clears it. */
loom_status explorer_finish_round(const explorer *self, loom_status status, candidate_list *batch,
                                  loom_candidate **candidates, size_t *count, loom_error *error);
loom_status explorer_mark_tried(explorer *self, const loom_candidate *const *candidates,
                                size_t count, loom_error *error);
void explorer_clear(explorer *self);

#endif
