/* Tells candidates apart by the decisions in their traces. */
#include "tune/shortlist.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

#define DECISION "decide "
/* It changes no tile and no order of reads, so it fares in a network as it does alone. */
#define TRIFLE "unroll"
/* The network's caches seldom make up for more than this. */
#define MOST_SLOWDOWN 1.25
/* Of its time, for a candidate one decision away from a chosen one; half for two, and so on. */
#define LIKENESS_PENALTY 0.05

static bool has_line(const char *trace, const char *line, size_t length) {
  for (const char *at = trace; (at = strstr(at, DECISION)) != NULL; at++)
    if (strcspn(at, "\n") == length && memcmp(at, line, length) == 0)
      return true;
  return false;
}

static int decisions_lacking(const char *trace, const char *other) {
  int lacking = 0;
  for (const char *at = trace; (at = strstr(at, DECISION)) != NULL; at++) {
    size_t length = strcspn(at, "\n");
    lacking += !memmem(at, length, TRIFLE, strlen(TRIFLE)) && !has_line(other, at, length);
  }
  return lacking;
}

static int distance(const loom_candidate *one, const loom_candidate *other) {
  if (loom_candidate_hash(one) == loom_candidate_hash(other))
    return 0;
  const char *a = loom_candidate_trace(one), *b = loom_candidate_trace(other);
  if (!strstr(a, DECISION) && !strstr(b, DECISION))
    return 1;
  return (int)loom_most(decisions_lacking(a, b), decisions_lacking(b, a));
}

static void drop(loom_shortlist *list, int index) {
  loom_candidate_release(list->entries[index].candidate);
  list->count--;
  memmove(list->entries + index, list->entries + index + 1,
          (size_t)(list->count - index) * sizeof *list->entries);
}

void loom_shortlist_offer(loom_shortlist *list, const loom_candidate *candidate, double time_ms) {
  if (list->count == LOOM_SHORTLIST_LENGTH && time_ms >= list->entries[list->count - 1].time_ms)
    return;
  int twin = 0;
  while (twin < list->count && distance(list->entries[twin].candidate, candidate) > 0)
    twin++;
  if (twin < list->count && list->entries[twin].time_ms <= time_ms)
    return;
  loom_candidate *kept = loom_candidate_retain(candidate);
  if (twin < list->count)
    drop(list, twin);
  else if (list->count == LOOM_SHORTLIST_LENGTH)
    drop(list, list->count - 1);
  int place = list->count++;
  for (; place > 0 && list->entries[place - 1].time_ms > time_ms; place--)
    list->entries[place] = list->entries[place - 1];
  list->entries[place] = (struct loom_shortlisted){kept, time_ms};
}

void loom_shortlist_clear(loom_shortlist *list) {
  while (list->count > 0)
    drop(list, list->count - 1);
}

const loom_candidate *loom_shortlist_next(const loom_shortlist *list,
                                          const loom_candidate *const *chosen, int chosen_count) {
  const loom_candidate *next = NULL;
  double least_cost = INFINITY;
  for (int i = 0; i < list->count; i++) {
    const struct loom_shortlisted *entry = &list->entries[i];
    int64_t nearest = INT32_MAX;
    for (int k = 0; k < chosen_count; k++)
      nearest = loom_least(nearest, distance(entry->candidate, chosen[k]));
    if (nearest == 0 || entry->time_ms > MOST_SLOWDOWN * list->entries[0].time_ms)
      continue;
    double cost = entry->time_ms * (1 + LIKENESS_PENALTY / (double)nearest);
    if (cost < least_cost) {
      next = entry->candidate;
      least_cost = cost;
    }
  }
  return next;
}
