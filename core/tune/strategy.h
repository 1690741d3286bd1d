/* An instance of a strategy plugin. Its answers are checked, and every error names it. */
#ifndef LOOM_TUNE_STRATEGY_H
#define LOOM_TUNE_STRATEGY_H

#include "loader/plugin.h"

typedef struct loom_strategy {
  const loom_loaded_plugin *plugin; /* NULL until it is initialized */
  const loom_task *task;
  void *self;
} loom_strategy;

/* Starts a zeroed strategy, which must be closed even after a failure. */
loom_status loom_strategy_open(loom_strategy *strategy, const loom_loaded_plugin *plugin,
                               const loom_strategy_context *context, loom_error *error);
void loom_strategy_close(loom_strategy *strategy);
/* `candidates` has `limit` entries, all NULL. The caller releases them, even after a failure. */
loom_status loom_strategy_propose(loom_strategy *strategy, size_t limit,
                                  loom_candidate **candidates, size_t *count, loom_error *error);
loom_status loom_strategy_notify(loom_strategy *strategy, const loom_candidate *const *candidates,
                                 const loom_result *const *results, size_t count,
                                 loom_error *error);
loom_status loom_strategy_finish(loom_strategy *strategy, loom_error *error);

#endif
