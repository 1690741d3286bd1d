/* A breadth-first walk over changes of one decision. A change keeps the decisions before it, so
 * every branch of the tree of decisions is entered. */
#include "sweep.h"

/* Further starting points, in case illegal combinations cut the space in pieces. */
enum { SAMPLED_ROOTS = 16 };

/* Hashes the candidate's choices, with `choice` in place of the one at `changed`. */
static uint64_t hash_choices(const loom_candidate *candidate, int changed, int choice) {
  uint64_t hash = 1;
  for (int d = 0; d < loom_candidate_decision_count(candidate); d++) {
    int taken = d == changed ? choice : loom_candidate_decision(candidate, d)->choice;
    loom_random mixer = loom_random_start(hash, (uint64_t)taken);
    hash = loom_random_bits(&mixer);
  }
  return hash;
}

/* Takes over what a maker returned. */
static loom_status keep(space_sweep *sweep, loom_status status, loom_candidate *const *made) {
  if (status != LOOM_OK)
    return status == LOOM_ILLEGAL_STEP ? LOOM_OK : status;
  if (hash_set_add(&sweep->reached, hash_choices(*made, -1, 0)))
    candidate_list_add(&sweep->found, *made, 0);
  loom_candidate_release(*made);
  return LOOM_OK;
}

static loom_status add_roots(space_sweep *sweep, const loom_space *space, loom_error *error) {
  loom_candidate *made = NULL;
  LOOM_TRY(keep(sweep, loom_space_default(space, &made, error), &made));
  loom_random random = loom_random_start(0, 0);
  for (int i = 0; i < SAMPLED_ROOTS; i++)
    LOOM_TRY(keep(sweep, loom_space_sample(space, &random, &made, error), &made));
  return LOOM_OK;
}

static loom_status add_neighbours(space_sweep *sweep, const loom_space *space,
                                  const loom_candidate *parent, loom_error *error) {
  for (int d = 0; d < loom_candidate_decision_count(parent); d++) {
    for (int choice = 0; choice < loom_candidate_decision(parent, d)->choice_count; choice++) {
      loom_candidate *made = NULL;
      if (!hash_set_has(&sweep->reached, hash_choices(parent, d, choice)))
        LOOM_TRY(keep(sweep, loom_space_vary(space, parent, d, choice, &made, error), &made));
    }
  }
  return LOOM_OK;
}

loom_status sweep_next(space_sweep *sweep, const loom_space *space,
                       const loom_candidate **candidate, loom_error *error) {
  if (!sweep->started)
    LOOM_TRY(add_roots(sweep, space, error));
  sweep->started = true;
  candidate_list *found = &sweep->found;
  for (; sweep->handed == found->count && sweep->parent < found->count; sweep->parent++) {
    LOOM_TRY(add_neighbours(sweep, space, found->items[sweep->parent].candidate, error));
    loom_candidate_release(found->items[sweep->parent].candidate);
    found->items[sweep->parent].candidate = NULL;
  }
  if (found->failed || sweep->reached.failed)
    return fail_for_memory(error);
  *candidate = sweep->handed < found->count ? found->items[sweep->handed++].candidate : NULL;
  return LOOM_OK;
}

void sweep_clear(space_sweep *sweep) {
  hash_set_clear(&sweep->reached);
  candidate_list_clear(&sweep->found);
  *sweep = (space_sweep){0};
}
