/* Threads only fill slots. All that depends on order happens afterwards, on the caller's thread,
 * so the number of jobs changes nothing. */
#include "explorer.h"

#include <math.h>
#include <stdlib.h>

/* Sampling gives way to the sweep after this many draws for each missing candidate. */
enum { FILL_ATTEMPTS = 8 };

typedef struct slot {
  loom_candidate *candidate;
  loom_status status;
} slot;

typedef struct making {
  const loom_space *space;
  candidate_maker *maker;
  const void *context;
  uint64_t seed;
  slot *slots;
} making;

loom_status make_sample(const loom_space *space, const void *context, size_t index,
                        loom_random *random, loom_candidate **candidate, loom_error *error) {
  (void)context, (void)index;
  return loom_space_sample(space, random, candidate, error);
}

static loom_status make_item(const making *work, size_t index, loom_error *error) {
  loom_random random = loom_random_start(work->seed, index);
  loom_candidate *made = NULL;
  LOOM_TRY(work->maker(work->space, work->context, index, &random, &made, error));
  work->slots[index].candidate = made;
  return LOOM_OK;
}

static void fill_slot(void *context, size_t index) {
  const making *work = context;
  loom_error ignored;
  work->slots[index].status = make_item(work, index, &ignored);
}

void explorer_start_round(explorer *self) {
  self->random = loom_random_start(self->seed, self->tried.count);
}

loom_status explorer_make(explorer *self, candidate_maker *maker, const void *context, size_t count,
                          hash_set *known, candidate_list *list, loom_error *error) {
  making work = {.space = self->space,
                 .maker = maker,
                 .context = context,
                 .seed = loom_random_bits(&self->random),
                 .slots = calloc(count + 1, sizeof(slot))};
  if (work.slots == NULL)
    return fail_for_memory(error);
  loom_parallel_for(self->jobs, count, fill_slot, &work);
  loom_status status = LOOM_OK;
  for (size_t i = 0; i < count; i++) {
    const slot *item = &work.slots[i];
    /* A real failure is made again, here, for its message. */
    if (status == LOOM_OK && item->status != LOOM_OK && item->status != LOOM_ILLEGAL_STEP)
      status = make_item(&work, i, error);
    if (item->candidate == NULL)
      continue;
    uint64_t hash = loom_candidate_hash(item->candidate);
    if (!hash_set_has(&self->tried, hash) && hash_set_add(known, hash))
      candidate_list_add(list, item->candidate, 0);
    loom_candidate_release(item->candidate);
  }
  free(work.slots);
  return status == LOOM_OK && (known->failed || list->failed) ? fail_for_memory(error) : status;
}

bool explorer_propose(explorer *self, const ranked *item, candidate_list *batch) {
  if (!hash_set_add(&self->tried, loom_candidate_hash(item->candidate)))
    return false;
  candidate_list_add(batch, item->candidate, item->score);
  return true;
}

loom_status explorer_fill(explorer *self, size_t count, candidate_list *batch, loom_error *error) {
  size_t first = batch->count;
  for (int attempt = 0; attempt < FILL_ATTEMPTS && batch->count < count; attempt++)
    LOOM_TRY(
        explorer_make(self, make_sample, NULL, count - batch->count, &self->tried, batch, error));
  while (batch->count < count) {
    const loom_candidate *next = NULL;
    LOOM_TRY(sweep_next(&self->sweep, self->space, &next, error));
    if (next == NULL)
      break;
    if (hash_set_add(&self->tried, loom_candidate_hash(next)))
      candidate_list_add(batch, next, 0);
  }
  for (size_t i = first; i < batch->count; i++)
    batch->items[i].score = -INFINITY; /* nothing speaks for them, so they sort last */
  return LOOM_OK;
}

loom_status explorer_finish_round(const explorer *self, loom_status status, candidate_list *batch,
                                  loom_candidate **candidates, size_t *count, loom_error *error) {
  if (status == LOOM_OK && (batch->failed || self->tried.failed))
    status = fail_for_memory(error);
  *count = status == LOOM_OK ? batch->count : 0;
  for (size_t i = 0; i < *count; i++)
    candidates[i] = loom_candidate_retain(batch->items[i].candidate);
  candidate_list_clear(batch);
  return status;
}

loom_status explorer_mark_tried(explorer *self, const loom_candidate *const *candidates,
                                size_t count, loom_error *error) {
  for (size_t i = 0; i < count; i++)
    hash_set_add(&self->tried, loom_candidate_hash(candidates[i]));
  return self->tried.failed ? fail_for_memory(error) : LOOM_OK;
}

void explorer_clear(explorer *self) {
  hash_set_clear(&self->tried);
  sweep_clear(&self->sweep);
}
