/* The table of a strategy plugin. Each task has an instance of its own, called in this order:
 *
 *   initialize, pre_tuning, (notify_results | generate_candidates)..., post_tuning, destroy */
#ifndef LOOM_STRATEGY_H
#define LOOM_STRATEGY_H

#include "loom/plugin.h"
#include "loom/search.h"

/* The run's cost model. It has learnt from every result before a strategy is told of it. */
typedef struct loom_cost_model loom_cost_model;

/* Scores candidates of `task`; higher is better. Call it from the thread that called you. */
LOOM_API loom_status loom_cost_model_predict(loom_cost_model *model, const loom_task *task,
                                             const loom_candidate *const *candidates, size_t count,
                                             float *scores, loom_error *error);

typedef struct loom_strategy_context {
  size_t size;
  const loom_options *options;
  const loom_task *task;       /* outlives the instance */
  loom_cost_model *cost_model; /* outlives the instance */
  uint64_t seed;               /* differs from task to task */
  int jobs;                    /* threads that it may use; none may run on after a call returns */
} loom_strategy_context;

typedef struct loom_strategy_api {
  size_t size;
  /* Required. */
  loom_status (*initialize)(const loom_strategy_context *context, void **self, loom_error *error);
  /* Required. */
  void (*destroy)(void *self);
  /* Required. */
  loom_status (*pre_tuning)(void *self, const loom_space *space, loom_error *error);
  /* Required. Writes up to `limit` candidates, most promising first, which the core releases.
   * None ends the task. When time runs out, some may never get a result. */
  loom_status (*generate_candidates)(void *self, size_t limit, loom_candidate **candidates,
                                     size_t *count, loom_error *error);
  /* Required. Also brings results that it did not ask for: the log's and the default's. */
  loom_status (*notify_results)(void *self, const loom_candidate *const *candidates,
                                const loom_result *const *results, size_t count, loom_error *error);
  /* Optional. */
  loom_status (*post_tuning)(void *self, loom_error *error);
} loom_strategy_api;

#endif
