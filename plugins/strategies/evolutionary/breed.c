/* Evolves candidates under the cost model, with no benchmark. */
#include <math.h>
#include <stdlib.h>

#include "evolution.h"

/* Chances: that a parent is a measured candidate and not one that the model likes; that a change
 * goes to the next choice and not to any; that a child is changed once more. */
static const double measured_chance = 0.3;
static const double adjacent_chance = 0.7;
static const double again_chance = 0.3;
enum { MOST_CHANGES = 3 };

typedef struct parents {
  const candidate_list *measured, *predicted;
  size_t population;
} parents;

loom_status evolution_rank(const evolution *search, candidate_list *list, size_t first,
                           loom_error *error) {
  size_t count = list->count - first;
  const loom_candidate **candidates = calloc(count + 1, sizeof *candidates);
  float *scores = calloc(count + 1, sizeof *scores);
  loom_status status = candidates != NULL && scores != NULL ? LOOM_OK : fail_for_memory(error);
  for (size_t i = 0; status == LOOM_OK && i < count; i++)
    candidates[i] = list->items[first + i].candidate;
  if (status == LOOM_OK && count > 0)
    status =
        loom_cost_model_predict(search->cost_model, search->task, candidates, count, scores, error);
  for (size_t i = 0; status == LOOM_OK && i < count; i++)
    list->items[first + i].score = scores[i];
  free(candidates);
  free(scores);
  candidate_list_sort(list);
  while (list->count > 0 && list->items[list->count - 1].score == -INFINITY)
    candidate_list_truncate(list, list->count - 1);
  return status;
}

/* By rank, as scores have no common scale: half of the draws go to the best eighth. */
static const loom_candidate *draw_parent(const parents *from, loom_random *random) {
  bool measured = from->predicted->count == 0 ||
                  (from->measured->count > 0 && loom_random_unit(random) < measured_chance);
  const candidate_list *list = measured ? from->measured : from->predicted;
  size_t count = list->count < from->population ? list->count : from->population;
  double unit = loom_random_unit(random);
  return list->items[(size_t)(unit * unit * unit * (double)count)].candidate;
}

static int draw_other_choice(const loom_decision *decision, loom_random *random) {
  if (loom_random_unit(random) < adjacent_chance) {
    bool up = decision->choice == 0 ||
              (decision->choice + 1 < decision->choice_count && loom_random_below(random, 2) == 0);
    return decision->choice + (up ? 1 : -1);
  }
  int other = (int)loom_random_below(random, (uint64_t)decision->choice_count - 1);
  return other + (other >= decision->choice);
}

static loom_status mutate(const loom_space *space, const loom_candidate *parent,
                          loom_random *random, loom_candidate **child, loom_error *error) {
  int count = loom_candidate_decision_count(parent);
  if (count == 0)
    return loom_space_sample(space, random, child, error);
  int index = (int)loom_random_below(random, (uint64_t)count);
  int choice = draw_other_choice(loom_candidate_decision(parent, index), random);
  return loom_space_vary(space, parent, index, choice, child, error);
}

static loom_status make_child(const loom_space *space, const void *context, size_t index,
                              loom_random *random, loom_candidate **child, loom_error *error) {
  (void)index;
  LOOM_TRY(mutate(space, draw_parent(context, random), random, child, error));
  for (int i = 1; i < MOST_CHANGES && loom_random_unit(random) < again_chance; i++) {
    loom_candidate *changed = NULL;
    if (mutate(space, *child, random, &changed, error) != LOOM_OK)
      break;
    loom_candidate_release(*child);
    *child = changed;
  }
  return LOOM_OK;
}

loom_status evolution_breed(evolution *search, size_t population, candidate_list *pool,
                            loom_error *error) {
  const parents from = {.measured = &search->elite, .predicted = pool, .population = population};
  hash_set known = {0};
  loom_status status = LOOM_OK;
  for (int generation = 0; status == LOOM_OK && generation <= search->generations; generation++) {
    size_t first = pool->count;
    bool fresh = generation == 0 || pool->count + search->elite.count == 0;
    status = explorer_make(&search->explorer, fresh ? make_sample : make_child, &from, population,
                           &known, pool, error);
    if (status == LOOM_OK)
      status = evolution_rank(search, pool, first, error);
  }
  hash_set_clear(&known);
  return status;
}
