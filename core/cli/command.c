/* What the commands share. */
#include "cli/command.h"

#include <string.h>

#include "base/host.h"
#include "base/suggest.h"
#include "cli/check_source.h"
#include "cli/source.h"

loom_status loom_invocation_action(const loom_invocation *call, const char *const *actions,
                                   size_t count, size_t *action, loom_error *error) {
  const char *given = call->operands.words[0];
  for (*action = 0; *action < count; ++*action)
    if (strcmp(actions[*action], given) == 0)
      return LOOM_OK;
  return loom_fail_unknown(error, "action", given, actions, count);
}

loom_status loom_invocation_with_job(loom_invocation *call, loom_job_function *work,
                                     loom_error *error) {
  loom_config *config = &call->config;
  loom_hardware host = {.size = sizeof host};
  LOOM_TRY(loom_host_describe(&host, error));
  if (config->tuning.jobs == 0)
    config->tuning.jobs = host.threads;
  if (config->threads != 0)
    host.threads = config->threads;

  loom_target *target = NULL;
  LOOM_TRY(loom_target_open(config->target, &host, &target, error));
  loom_network *network = NULL;
  call->config.bindings.long_refusal = &call->long_refusal;
  loom_status status = loom_source_load(config, &network, error);
  if (status == LOOM_OK && config->output != NULL)
    status = loom_source_remember(config, network, error);
  if (status == LOOM_OK) {
    loom_job job = {.network = network,
                    .target = target,
                    .log_path = config->log,
                    .output_path = config->output,
                    .prefix = config->prefix,
                    .observer = loom_display_observer(&call->display)};
    status = work(call, &job, error);
  }
  loom_network_destroy(network);
  loom_target_close(target);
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
