/* Variable elimination. A variable's terms give way to one term over its neighbours, which holds
 * the least that they can cost. Going back then finds the values.
 *
 * Sweeps take the variables with small tables first, and the limit rises once a sweep takes few.
 * So chains, trees and graphs of narrow blocks need time in proportion to their length. */
#include "transform/eliminate.h"

#include <math.h>

enum { MAX_SCOPE = 31, FIRST_LIMIT = 64, LIMIT_GROWTH = 4, FEW_IN = 8 };

typedef struct term {
  int count;
  int variables[MAX_SCOPE], strides[MAX_SCOPE];
  double *costs;
  bool is_spent;
} term;

typedef struct mention {
  term *term;
  struct mention *next;
} mention;

typedef struct loom_sum_variable {
  int size, fallback;
  mention *terms; /* once it is eliminated, those that it took with it */
} variable;

void loom_sum_start(loom_sum *sum, loom_builder *builder, int most_variables) {
  *sum = (loom_sum){.builder = builder};
  sum->variables = loom_builder_alloc(builder, (size_t)most_variables, sizeof(variable));
}

int loom_sum_variable(loom_sum *sum, int size, int fallback) {
  if (sum->builder->status != LOOM_OK)
    return 0;
  sum->variables[sum->variable_count] = (variable){.size = size, .fallback = fallback};
  return sum->variable_count++;
}

/* The scope's last variable runs fastest. */
static term *add_term(loom_sum *sum, const term *scope) {
  term *added = loom_builder_alloc(sum->builder, 1, sizeof *added);
  mention *mentions = loom_builder_alloc(sum->builder, (size_t)scope->count, sizeof *mentions);
  if (sum->builder->status != LOOM_OK)
    return NULL;
  *added = *scope;
  int entries = 1;
  for (int i = added->count - 1; i >= 0; i--) {
    variable *member = &sum->variables[added->variables[i]];
    added->strides[i] = entries;
    entries *= member->size;
    mentions[i] = (mention){added, member->terms};
    member->terms = &mentions[i];
  }
  added->costs = loom_builder_alloc(sum->builder, (size_t)entries, sizeof(double));
  return added->costs != NULL ? added : NULL;
}

double *loom_sum_single(loom_sum *sum, int variable) {
  const term *added = add_term(sum, &(term){.count = 1, .variables = {variable}});
  return added != NULL ? added->costs : NULL;
}

double *loom_sum_pair(loom_sum *sum, int a, int b) {
  const term *added = add_term(sum, &(term){.count = 2, .variables = {a, b}});
  return added != NULL ? added->costs : NULL;
}

static int place_in(const term *scope, int index) {
  int place = 0;
  while (place < scope->count && scope->variables[place] != index)
    place++;
  return place;
}

static void drop_spent_terms(variable *self) {
  for (mention **link = &self->terms; *link != NULL;) {
    if ((*link)->term->is_spent)
      *link = (*link)->next;
    else
      link = &(*link)->next;
  }
}

/* Takes the variable out of its terms, which keep the slice at its fallback. */
static void hold(loom_sum *sum, int index, int *values) {
  variable *self = &sum->variables[index];
  drop_spent_terms(self);
  values[index] = self->fallback;
  for (const mention *use = self->terms; use != NULL; use = use->next) {
    term *sliced = use->term;
    int place = place_in(sliced, index), last = --sliced->count;
    sliced->costs += (ptrdiff_t)self->fallback * sliced->strides[place];
    sliced->variables[place] = sliced->variables[last];
    sliced->strides[place] = sliced->strides[last];
  }
}

/* False if a table over the variable and these would exceed the limit. */
static bool find_neighbours(loom_sum *sum, int index, int limit, term *scope) {
  variable *self = &sum->variables[index];
  drop_spent_terms(self);
  *scope = (term){0};
  int64_t entries = self->size;
  for (const mention *use = self->terms; use != NULL; use = use->next)
    for (int i = 0; i < use->term->count; i++) {
      int other = use->term->variables[i];
      if (other == index || place_in(scope, other) < scope->count)
        continue;
      entries *= sum->variables[other].size;
      if (entries > limit)
        return false;
      scope->variables[scope->count++] = other;
    }
  return true;
}

/* Sets the variable to its cheapest value, given its neighbours'. A tie goes to the fallback. */
static double settle(const loom_sum *sum, int index, int *values) {
  const variable *self = &sum->variables[index];
  double least = INFINITY;
  int best = self->fallback;
  for (int step = 0; step < self->size; step++) {
    values[index] = (self->fallback + step) % self->size;
    double cost = 0;
    for (const mention *use = self->terms; use != NULL; use = use->next) {
      int entry = 0;
      for (int i = 0; i < use->term->count; i++)
        entry += values[use->term->variables[i]] * use->term->strides[i];
      cost += use->term->costs[entry];
    }
    if (cost < least) {
      least = cost;
      best = values[index];
    }
  }
  values[index] = best;
  return least;
}

static void eliminate(loom_sum *sum, int index, const term *scope, int *values) {
  const term *least = scope->count > 0 ? add_term(sum, scope) : NULL;
  int entries = least == NULL ? 0 : least->strides[0] * sum->variables[least->variables[0]].size;
  for (int entry = 0; entry < entries; entry++) {
    for (int i = 0; i < least->count; i++)
      values[least->variables[i]] =
          entry / least->strides[i] % sum->variables[least->variables[i]].size;
    least->costs[entry] = settle(sum, index, values);
  }
  for (const mention *use = sum->variables[index].terms; use != NULL; use = use->next)
    use->term->is_spent = true;
}

typedef struct agenda {
  int *open, *eliminated;
  int open_count, eliminated_count;
} agenda;

/* Gives the number that it has eliminated. */
static int sweep(loom_sum *sum, agenda *work, int limit, int *values) {
  int count = work->open_count;
  work->open_count = 0;
  for (int i = 0; i < count; i++) {
    int index = work->open[i];
    term scope;
    if (find_neighbours(sum, index, limit, &scope)) {
      eliminate(sum, index, &scope, values);
      work->eliminated[work->eliminated_count++] = index;
    } else {
      work->open[work->open_count++] = index;
    }
  }
  return count - work->open_count;
}

static void hold_most_entangled(loom_sum *sum, agenda *work, int *values) {
  int chosen = 0, most = -1;
  for (int i = 0; i < work->open_count; i++) {
    int links = 0;
    for (const mention *use = sum->variables[work->open[i]].terms; use != NULL; use = use->next)
      links += use->term->count - 1;
    if (links > most) {
      most = links;
      chosen = i;
    }
  }
  hold(sum, work->open[chosen], values);
  work->open[chosen] = work->open[--work->open_count];
}

bool loom_sum_minimise(loom_sum *sum, int most_entries, int *values) {
  size_t count = (size_t)sum->variable_count;
  agenda work = {.open = loom_builder_alloc(sum->builder, count, sizeof(int))};
  work.eliminated = loom_builder_alloc(sum->builder, count, sizeof(int));
  for (int i = 0; i < sum->variable_count && sum->builder->status == LOOM_OK; i++) {
    if (sum->variables[i].size == 1)
      hold(sum, i, values);
    else
      work.open[work.open_count++] = i;
  }
  bool is_exact = true;
  int64_t limit = FIRST_LIMIT;
  while (work.open_count > 0 && sum->builder->status == LOOM_OK) {
    int taken = sweep(sum, &work, limit < most_entries ? (int)limit : most_entries, values);
    if (limit < most_entries) {
      limit *= taken < work.open_count / FEW_IN + 1 ? LIMIT_GROWTH : 1;
    } else if (taken == 0) {
      hold_most_entangled(sum, &work, values);
      is_exact = false;
      limit = FIRST_LIMIT;
    }
  }
  while (work.eliminated_count > 0 && sum->builder->status == LOOM_OK)
    settle(sum, work.eliminated[--work.eliminated_count], values);
  return is_exact;
}
