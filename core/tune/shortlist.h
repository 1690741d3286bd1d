/* A task's fastest candidates, no two of which differ in only a trifle. */
#ifndef LOOM_TUNE_SHORTLIST_H
#define LOOM_TUNE_SHORTLIST_H

#include "loom/search.h"

enum { LOOM_SHORTLIST_LENGTH = 12 };

/* Empty when zeroed. The fastest comes first. */
typedef struct loom_shortlist {
  int count;
  struct loom_shortlisted {
    loom_candidate *candidate;
    double time_ms;
  } entries[LOOM_SHORTLIST_LENGTH];
} loom_shortlist;

void loom_shortlist_offer(loom_shortlist *list, const loom_candidate *candidate, double time_ms);
void loom_shortlist_clear(loom_shortlist *list);
/* The entry that adds most to those chosen, by its time and by how unlike them it is. NULL where
 * the rest are too slow or too alike. */
const loom_candidate *loom_shortlist_next(const loom_shortlist *list,
                                          const loom_candidate *const *chosen, int chosen_count);

#endif
