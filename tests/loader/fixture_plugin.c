/* A cost model that is sound or broken as a FIXTURE_ macro says. Its seed chooses how it lies. */
#include <math.h>
#include <stdlib.h>

#include "loom/cost_model.h"

enum { HONEST, GIVES_NAN, SKIPS_A_SCORE, FAILS_SILENTLY };

static loom_status create(const loom_cost_model_context *context, void **self, loom_error *error) {
  (void)error;
  uint64_t *behaviour = *self = malloc(sizeof *behaviour);
  if (behaviour == NULL)
    return LOOM_NO_MEMORY;
  *behaviour = context->seed;
  return LOOM_OK;
}

static loom_status update(void *self, const loom_candidate *const *candidates,
                          const loom_result *const *results, size_t count, loom_error *error) {
  (void)self, (void)candidates, (void)results, (void)count, (void)error;
  return LOOM_OK;
}

static loom_status predict(void *self, const loom_task *task,
                           const loom_candidate *const *candidates, size_t count, float *scores,
                           loom_error *error) {
  (void)task, (void)candidates, (void)error;
  uint64_t behaviour = *(uint64_t *)self;
  for (size_t i = 0; i < count - (behaviour == SKIPS_A_SCORE); i++)
    scores[i] = i == 0 ? -INFINITY : (float)i;
  if (behaviour == GIVES_NAN)
    scores[1] = NAN;
  return behaviour == FAILS_SILENTLY ? LOOM_FAILED : LOOM_OK;
}

static loom_status save(void *self, const char *path, loom_error *error) {
  (void)self, (void)path, (void)error;
  return LOOM_UNSUPPORTED;
}

#ifdef FIXTURE_NO_SYMBOL
#define loom_plugin_describe describe_under_another_name
#endif

const loom_plugin *loom_plugin_describe(void) {
  static loom_cost_model_api api = {.size = sizeof api,
                                    .create = create,
                                    .destroy = free,
                                    .update = update,
                                    .predict = predict,
                                    .save = save};
  static loom_option depth = {
      .size = sizeof depth, .name = "depth", .type = LOOM_OPTION_INTEGER, .fallback = "3"};
  static const loom_option *const options[] = {&depth, NULL};
  static loom_plugin plugin = {.size = sizeof plugin,
                               .abi_version = LOOM_ABI_VERSION,
                               .kind = LOOM_PLUGIN_COST_MODEL,
                               .name = "sound",
                               .options = options,
                               .api = &api};
#if defined(FIXTURE_OLDER)
  plugin.name = "older";
  api.size = offsetof(loom_cost_model_api, predict_stages);
#elif defined(FIXTURE_NEWER_ABI)
  plugin.abi_version = LOOM_ABI_VERSION + 1;
#elif defined(FIXTURE_NO_PREDICT)
  api.predict = NULL;
#elif defined(FIXTURE_BAD_DEFAULT)
  depth.fallback = "deep";
#endif
  return &plugin;
}
