/* The strategy that replays the space's rules with fresh decisions, and learns nothing. */
#include <stdlib.h>

#include "explorer.h"
#include "loom/strategy.h"

typedef struct replay {
  explorer explorer;
  size_t batch_size;
  size_t trials_left;
} replay;

static loom_status initialize(const loom_strategy_context *context, void **self,
                              loom_error *error) {
  replay *search = malloc(sizeof *search);
  if (search == NULL)
    return fail_for_memory(error);
  int64_t total = loom_options_integer(context->options, "num_trials_total");
  *search =
      (replay){.explorer = {.seed = context->seed, .jobs = context->jobs},
               .batch_size = (size_t)loom_options_integer(context->options, "num_trials_per_iter"),
               .trials_left = total == 0 ? SIZE_MAX : (size_t)total};
  *self = search;
  return LOOM_OK;
}

static void destroy(void *self) {
  replay *search = self;
  if (search != NULL)
    explorer_clear(&search->explorer);
  free(search);
}

static loom_status pre_tuning(void *self, const loom_space *space, loom_error *error) {
  (void)error;
  ((replay *)self)->explorer.space = space;
  return LOOM_OK;
}

static loom_status generate_candidates(void *self, size_t limit, loom_candidate **candidates,
                                       size_t *count, loom_error *error) {
  replay *search = self;
  size_t wanted = limit < search->batch_size ? limit : search->batch_size;
  if (wanted > search->trials_left)
    wanted = search->trials_left;
  candidate_list batch = {0};
  explorer_start_round(&search->explorer);
  loom_status status = explorer_fill(&search->explorer, wanted, &batch, error);
  LOOM_TRY(explorer_finish_round(&search->explorer, status, &batch, candidates, count, error));
  search->trials_left -= *count;
  return LOOM_OK;
}

static loom_status notify_results(void *self, const loom_candidate *const *candidates,
                                  const loom_result *const *results, size_t count,
                                  loom_error *error) {
  (void)results;
  return explorer_mark_tried(&((replay *)self)->explorer, candidates, count, error);
}

static const loom_option *const options[] = {
    LOOM_OPTION(.name = "num_trials_per_iter", .type = LOOM_OPTION_INTEGER, .fallback = "32",
                .minimum = 1, .maximum = 65536, .help = "Candidates in a batch"),
    LOOM_OPTION(.name = "num_trials_total", .type = LOOM_OPTION_INTEGER, .fallback = "0",
                .minimum = 0, .maximum = 1e15,
                .help = "The most candidates for each task in this run; 0 for no limit"),
    NULL};

static const loom_strategy_api api = {.size = sizeof api,
                                      .initialize = initialize,
                                      .destroy = destroy,
                                      .pre_tuning = pre_tuning,
                                      .generate_candidates = generate_candidates,
                                      .notify_results = notify_results};

const loom_plugin *loom_plugin_describe(void) {
  static const loom_plugin plugin = {.size = sizeof plugin,
                                     .abi_version = LOOM_ABI_VERSION,
                                     .kind = LOOM_PLUGIN_STRATEGY,
                                     .name = "replay-trace",
                                     .description = "Replays traces with fresh random decisions",
                                     .options = options,
                                     .api = &api};
  return &plugin;
}
