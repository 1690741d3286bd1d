/* loomtune tasks */
#include <unistd.h>

#include "cli/command.h"

static loom_status list_task(loom_invocation *call, const loom_network_task *task, int index,
                             loom_error *error) {
  loom_text canonical = {0}, dag = {0};
  loom_compute_write(&task->compute, &canonical);
  loom_compute_print(&task->compute, &dag);
  char key[LOOM_KEY_SIZE];
  loom_compute_key(loom_text_string(&canonical), key);
  double flops = loom_compute_flops(&task->compute);
  if (call->config.json) {
    cJSON *json = loom_json_append(call->answer);
    cJSON_AddNumberToObject(json, "index", index);
    cJSON_AddStringToObject(json, "name", task->name);
    cJSON_AddStringToObject(json, "key", key);
    cJSON_AddNumberToObject(json, "weight", task->weight);
    cJSON_AddNumberToObject(json, "flops", flops);
    cJSON_AddStringToObject(json, "compute", loom_text_string(&dag));
  } else {
    loom_terminal_print(stdout, "%stask %d: %s, key %s, weight %d, %.0f FLOPs\n%s",
                        index == 0 ? "" : "\n", index, task->name, key, task->weight, flops,
                        loom_text_string(&dag));
  }
  loom_status status = loom_text_status(canonical.failed ? &canonical : &dag, error);
  loom_text_clear(&canonical);
  loom_text_clear(&dag);
  return status;
}

static loom_status list_tasks(loom_invocation *call, const loom_job *job, loom_error *error) {
  if (call->config.json)
    call->answer = cJSON_CreateArray();
  for (int i = 0; i < job->network->task_count; i++)
    LOOM_TRY(list_task(call, &job->network->tasks[i], i, error));
  return LOOM_OK;
}

static loom_status run(loom_invocation *call, loom_error *error) {
  loom_config *config = &call->config;
  if (config->log_is_optional && config->logdir == NULL)
    config->log = NULL;
  if (config->log != NULL && access(config->log, F_OK) != 0)
    loom_terminal_print(stderr, "loomtune: note: there is no log %s; using default layouts\n",
                        config->log);
  return loom_invocation_with_job(call, list_tasks, error);
}

const loom_command loom_tasks_command = {
    .name = "tasks",
    .summary = "list what there is to tune in a source",
    .usage = "loomtune tasks [CONFIG.yaml] [--model FILE.onnx | --network NAME | --workload SPEC] "
             "[FLAGS]",
    .details = "Prints each distinct task: its index, key, weight (how often it is called), FLOPs\n"
               "and compute DAG. With a log, they are in the layouts that it has chosen.",
    .bit = LOOM_FOR_TASKS,
    .run = run,
};
