/* What the commands share. */
#include "cli/command.h"

#include <string.h>

#include "base/suggest.h"
#include "cli/check_source.h"
#include "cli/dump.h"
#include "cli/layouts.h"
#include "cli/machine.h"

loom_status loom_invocation_action(const loom_invocation *call, const char *const *actions,
                                   size_t count, size_t *action, loom_error *error) {
  const char *given = call->operands.words[0];
  for (*action = 0; *action < count; ++*action)
    if (strcmp(actions[*action], given) == 0)
      return LOOM_OK;
  return loom_fail_unknown(error, "action", given, actions, count);
}

static loom_status work_in_layouts(loom_invocation *call, loom_job *job, loom_layouts *layouts,
                                   loom_job_function *work, loom_error *error) {
  const loom_config *config = &call->config;
  loom_dumped_case recorded;
  if (config->layouts.dump != NULL)
    LOOM_TRY(loom_invocation_record_case(call, job, &recorded, error));
  LOOM_TRY(loom_layouts_choose(call, job, call->dump, layouts, error));
  if (config->layouts.dump != NULL)
    LOOM_TRY(
        loom_invocation_write_dump(call, &layouts->operators, layouts->plan, &recorded, error));
  bool reports = (call->command & (LOOM_FOR_TUNE | LOOM_FOR_COMPILE)) != 0;
  if (reports && !config->json)
    loom_layouts_print(layouts, config);
  if (layouts->network != NULL)
    job->network = layouts->network;
  loom_status status = work(call, job, error);
  if (reports && call->answer != NULL)
    cJSON_AddItemToObjectCS(call->answer, "layouts", loom_layouts_json(layouts, config));
  return status;
}

loom_status loom_invocation_with_job(loom_invocation *call, loom_job_function *work,
                                     loom_error *error) {
  loom_config *config = &call->config;
  loom_target *target = NULL;
  LOOM_TRY(loom_invocation_open_target(call, &target, error));
  loom_network *network = NULL;
  loom_dump dump = {0};
  call->dump = &dump;
  loom_status status = loom_layouts_check_flags(config, target, error);
  if (status == LOOM_OK && config->target_host.plugin != NULL)
    status = loom_target_set_driver(target, config->target_host, error);
  if (status == LOOM_OK)
    status = loom_invocation_load(call, &network, &dump, error);
  if (status == LOOM_OK && config->output != NULL)
    status = loom_source_remember(config, network, error);
  if (status == LOOM_OK) {
    loom_job job = {.network = network,
                    .target = target,
                    .log_path = config->log,
                    .output_path = config->output,
                    .prefix = config->prefix,
                    .observer = loom_display_observer(&call->display),
                    .site = loom_invocation_site(call)};
    loom_layouts layouts = {0};
    status = work_in_layouts(call, &job, &layouts, work, error);
    loom_network_destroy(layouts.network);
  }
  call->dump = NULL;
  loom_dump_clear(&dump);
  loom_network_destroy(network);
  loom_invocation_close_target(call, target);
  return status;
}

void loom_json_add_text(cJSON *object, const char *name, const char *text) {
  if (text == NULL)
    cJSON_AddNullToObject(object, name);
  else
    cJSON_AddStringToObject(object, name, text);
}

cJSON *loom_json_append(cJSON *array) {
  cJSON *object = array == NULL ? NULL : cJSON_CreateObject();
  cJSON_AddItemToArray(array, object);
  return object;
}
