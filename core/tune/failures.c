/* Counts trials by their outcome. */
#include "tune/failures.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_FAILURES = 16, MOST_TIMEOUTS = 3 };

static const struct {
  const char *cause, *advice;
} causes[LOOM_OUTCOME_COUNT] = {
    [LOOM_OUTCOME_BUILD_FAILED] = {"failed to build", "check the options under `target`"},
    [LOOM_OUTCOME_CRASHED] = {"crashed", "check that `target` suits the machine that `runner` "
                                         "starts its workers on"},
    [LOOM_OUTCOME_TIMED_OUT] = {"timed out", "raise runner.timeout"},
    [LOOM_OUTCOME_WRONG_VALUES] = {"computed wrong values",
                                   "try another `target`, and report this as a bug"},
};

void loom_tally_add(loom_tally *tally, const loom_result *result) {
  tally->trials++;
  if (tally->counts[result->outcome]++ == 0 && result->message)
    (void)snprintf(tally->samples[result->outcome], sizeof tally->samples[0], "%s",
                   result->message);
}

int64_t loom_tally_failed(const loom_tally *tally) {
  return tally->trials - tally->counts[LOOM_OUTCOME_OK];
}

int64_t loom_tally_allowance(const loom_tally *tally) {
  int64_t timeouts = tally->counts[LOOM_OUTCOME_TIMED_OUT];
  if (tally->counts[LOOM_OUTCOME_OK] > 0)
    return INT64_MAX;
  if (tally->trials >= MOST_FAILURES || timeouts >= MOST_TIMEOUTS)
    return 0;
  /* Timeouts are slow, so few trials are risked until it is clear that these are none. */
  if (timeouts > 0 || tally->trials == 0)
    return MOST_TIMEOUTS - timeouts;
  return MOST_FAILURES - tally->trials;
}

loom_status loom_tally_fail(const loom_tally *tally, loom_error *error) {
  int commonest = LOOM_OUTCOME_BUILD_FAILED;
  for (int outcome = commonest; outcome < LOOM_OUTCOME_COUNT; outcome++)
    if (tally->counts[outcome] > tally->counts[commonest])
      commonest = outcome;
  return loom_fail(error, LOOM_FAILED, "every trial failed: %" PRId64 " of %" PRId64 " %s (%s); %s",
                   tally->counts[commonest], tally->trials, causes[commonest].cause,
                   tally->samples[commonest], causes[commonest].advice);
}
