/* Notices when no trial succeeds, and says what to do about it. */
#ifndef LOOM_TUNE_FAILURES_H
#define LOOM_TUNE_FAILURES_H

#include "loom/search.h"

#define LOOM_OUTCOME_COUNT (LOOM_OUTCOME_WRONG_VALUES + 1)

/* Ready for use when zeroed. */
typedef struct loom_tally {
  int64_t trials;
  int64_t counts[LOOM_OUTCOME_COUNT];
  char samples[LOOM_OUTCOME_COUNT][512]; /* the first message of each */
} loom_tally;

void loom_tally_add(loom_tally *tally, const loom_result *result);
int64_t loom_tally_failed(const loom_tally *tally);
/* How many more trials to allow while none has succeeded: 0 to give up, INT64_MAX once one has. */
int64_t loom_tally_allowance(const loom_tally *tally);
/* Returns LOOM_FAILED, naming the commonest cause and the key to change. */
loom_status loom_tally_fail(const loom_tally *tally, loom_error *error);

#endif
