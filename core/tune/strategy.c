/* Calls a strategy plugin. */
#include "tune/strategy.h"

#include "space/task.h"

loom_status loom_strategy_open(loom_strategy *strategy, const loom_loaded_plugin *plugin,
                               const loom_strategy_context *context, loom_error *error) {
  error->text[0] = '\0';
  loom_status status = plugin->strategy.initialize(context, &strategy->self, error);
  if (status == LOOM_OK) {
    strategy->plugin = plugin;
    strategy->task = context->task;
    status = plugin->strategy.pre_tuning(strategy->self, loom_task_space(context->task), error);
  }
  return loom_plugin_blame(plugin, status, error);
}

void loom_strategy_close(loom_strategy *strategy) {
  if (strategy->plugin)
    strategy->plugin->strategy.destroy(strategy->self);
  *strategy = (loom_strategy){0};
}

static loom_status check_proposal(const loom_strategy *strategy, size_t limit,
                                  loom_candidate *const *candidates, size_t count,
                                  loom_error *error) {
  if (count > limit)
    return loom_fail(error, LOOM_FAILED,
                     "generate_candidates gave %zu candidates, but the limit was %zu", count,
                     limit);
  for (size_t i = 0; i < count; i++) {
    if (!candidates[i])
      return loom_fail(error, LOOM_FAILED, "generate_candidates left candidate %zu of %zu NULL",
                       i + 1, count);
    if (loom_candidate_task(candidates[i]) != strategy->task)
      return loom_fail(error, LOOM_FAILED, "generate_candidates gave a candidate of another task");
  }
  return LOOM_OK;
}

loom_status loom_strategy_propose(loom_strategy *strategy, size_t limit,
                                  loom_candidate **candidates, size_t *count, loom_error *error) {
  error->text[0] = '\0';
  *count = 0;
  loom_status status = strategy->plugin->strategy.generate_candidates(strategy->self, limit,
                                                                      candidates, count, error);
  /* What the plugin left beyond its answer is not ours to release. */
  for (size_t i = status == LOOM_OK ? *count : 0; i < limit; i++)
    candidates[i] = NULL;
  if (status == LOOM_OK)
    status = check_proposal(strategy, limit, candidates, *count, error);
  return loom_plugin_blame(strategy->plugin, status, error);
}

loom_status loom_strategy_notify(loom_strategy *strategy, const loom_candidate *const *candidates,
                                 const loom_result *const *results, size_t count,
                                 loom_error *error) {
  error->text[0] = '\0';
  loom_status status =
      strategy->plugin->strategy.notify_results(strategy->self, candidates, results, count, error);
  return loom_plugin_blame(strategy->plugin, status, error);
}

loom_status loom_strategy_finish(loom_strategy *strategy, loom_error *error) {
  const loom_loaded_plugin *plugin = strategy->plugin;
  if (!plugin->strategy.post_tuning)
    return LOOM_OK;
  error->text[0] = '\0';
  return loom_plugin_blame(plugin, plugin->strategy.post_tuning(strategy->self, error), error);
}
