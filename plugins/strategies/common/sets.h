/* Collections of hashes and of candidates. Each is ready for use when zeroed, and a failed
 * allocation sticks: check `failed` once, at the end. */
#ifndef LOOM_STRATEGIES_SETS_H
#define LOOM_STRATEGIES_SETS_H

#include "loom/search.h"

typedef struct hash_set {
  uint64_t *slots;
  size_t count, capacity;
  bool failed;
} hash_set;

bool hash_set_has(const hash_set *set, uint64_t hash);
/* True if the hash was not there, and is now. */
bool hash_set_add(hash_set *set, uint64_t hash);
void hash_set_clear(hash_set *set);

typedef struct ranked {
  loom_candidate *candidate;
  double score; /* higher is better */
} ranked;

/* Holds a reference to each of its candidates. */
typedef struct candidate_list {
  ranked *items;
  size_t count, capacity;
  bool failed;
} candidate_list;

void candidate_list_add(candidate_list *list, const loom_candidate *candidate, double score);
/* Best first. Ties go by hash, so that the order does not depend on the one before. */
void candidate_list_sort(candidate_list *list);
void candidate_list_truncate(candidate_list *list, size_t count);
void candidate_list_clear(candidate_list *list);

loom_status fail_for_memory(loom_error *error);

#endif
