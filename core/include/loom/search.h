/* Tasks, design spaces, candidates and results, as strategies and cost models see them.
 * All are immutable, and every function here may be called from any thread. */
#ifndef LOOM_SEARCH_H
#define LOOM_SEARCH_H

#include "loom/base.h"
#include "loom/hardware.h"

/* A tensor expression to tune for some hardware. It outlives the plugins' instances. */
typedef struct loom_task loom_task;

/* Hexadecimal digits that depend on the expression alone, not on its names or weights. */
LOOM_API const char *loom_task_key(const loom_task *task);
LOOM_API double loom_task_flops(const loom_task *task);
LOOM_API const loom_hardware *loom_task_hardware(const loom_task *task);
/* Stages are the expression's tensors, its placeholders included. */
LOOM_API int loom_task_stage_count(const loom_task *task);

/* A task with one trace of steps. It is reference counted: whoever makes or retains one releases
 * it. Releasing NULL does nothing. */
typedef struct loom_candidate loom_candidate;

LOOM_API loom_candidate *loom_candidate_retain(const loom_candidate *candidate);
LOOM_API void loom_candidate_release(loom_candidate *candidate);
LOOM_API const loom_task *loom_candidate_task(const loom_candidate *candidate);
/* Equal for two candidates of a task that apply the same steps, whatever decisions led there. */
LOOM_API uint64_t loom_candidate_hash(const loom_candidate *candidate);
/* The steps, one a line. Lives as long as the candidate. */
LOOM_API const char *loom_candidate_trace(const loom_candidate *candidate);

/* A point where the rules had several choices. Choices are ordered, so neighbours are alike. */
typedef struct loom_decision {
  const char *name;
  int64_t value;    /* what the choice stands for, such as a tile size */
  int choice;       /* counted from 0 */
  int choice_count; /* at least 2 */
} loom_decision;

LOOM_API int loom_candidate_decision_count(const loom_candidate *candidate);
/* Lives as long as the candidate. */
LOOM_API const loom_decision *loom_candidate_decision(const loom_candidate *candidate, int index);

/* Every trace that the rules can derive for a task. Its alternative loop structures are
 * decisions like any other. Lives as long as the task. */
typedef struct loom_space loom_space;

/* Each of these makes a candidate that the caller releases. LOOM_ILLEGAL_STEP means that these
 * decisions do not go together: try others. */

/* Takes every decision by the hardware's limits alone. */
LOOM_API loom_status loom_space_default(const loom_space *space, loom_candidate **candidate,
                                        loom_error *error);
/* Draws every decision, favouring what suits the hardware. */
LOOM_API loom_status loom_space_sample(const loom_space *space, loom_random *random,
                                       loom_candidate **candidate, loom_error *error);
/* Takes `choice` at one of the parent's decisions, and keeps the others as near to the parent's
 * as they can stay. */
LOOM_API loom_status loom_space_vary(const loom_space *space, const loom_candidate *parent,
                                     int decision, int choice, loom_candidate **candidate,
                                     loom_error *error);

typedef enum loom_outcome {
  LOOM_OUTCOME_OK,
  LOOM_OUTCOME_BUILD_FAILED,
  LOOM_OUTCOME_CRASHED,
  LOOM_OUTCOME_TIMED_OUT,
  LOOM_OUTCOME_WRONG_VALUES,
} loom_outcome;

/* What a trial found: times or a message, never both. */
typedef struct loom_result {
  size_t size;
  loom_outcome outcome;
  double time_ms; /* the figure to rank by: the runs' median, corrected for the machine's drift */
  int run_count;
  const double *run_ms; /* as measured */
  const char *message;
} loom_result;

#endif
