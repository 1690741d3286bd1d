/* Puts a verdict into words, and into JSON. */
#include "cli/check_report.h"

#include "cli/command.h"
#include "instance/files.h"

static const char *const state_names[LOOM_LAYER_STATE_COUNT] = {[LOOM_LAYER_AGREES] = "agrees",
                                                                [LOOM_LAYER_DEPARTS] = "departs",
                                                                [LOOM_LAYER_DAMAGED] = "damaged",
                                                                [LOOM_LAYER_UNCHECKED] =
                                                                    "unchecked"};

static void print_output(int index, const loom_port *port, const loom_comparison *comparison) {
  loom_text text = {0};
  if (comparison->wrong > 0)
    loom_comparison_print(comparison, &text);
  else
    loom_text_format(&text, "matches; off by at most %.3g", comparison->largest_error);
  loom_terminal_print(stdout, "output %d '%s': %s (the largest expected size is %.3g)\n", index,
                      port->name, loom_text_string(&text), comparison->scale);
  loom_text_clear(&text);
}

void loom_verdict_print(const loom_verdict *verdict, const loom_module_info *info) {
  for (int i = 0; i < info->output_count; i++)
    if (verdict->outputs[i].compared > 0)
      print_output(i, &info->outputs[i], &verdict->outputs[i]);
  if (!verdict->has_layers)
    return;
  loom_terminal_print(stdout, "layers: %d of %d agree with the reference",
                      verdict->state_counts[LOOM_LAYER_AGREES], verdict->layer_count);
  for (int state = LOOM_LAYER_DEPARTS; state < LOOM_LAYER_STATE_COUNT; state++)
    if (verdict->state_counts[state] > 0)
      loom_terminal_print(stdout, "; %s: %d", state_names[state], verdict->state_counts[state]);
  loom_terminal_write(stdout, "\n");
}

static void add_comparison(cJSON *json, const loom_comparison *comparison) {
  cJSON_AddNumberToObject(json, "compared", (double)comparison->compared);
  cJSON_AddNumberToObject(json, "wrong", (double)comparison->wrong);
  cJSON_AddNumberToObject(json, "largest_error", comparison->largest_error);
  cJSON_AddNumberToObject(json, "scale", comparison->scale);
  if (comparison->wrong == 0)
    return;
  cJSON *worst = cJSON_AddObjectToObject(json, "worst");
  cJSON_AddNumberToObject(worst, "offset", (double)comparison->offset);
  cJSON_AddNumberToObject(worst, "found", comparison->found);
  cJSON_AddNumberToObject(worst, "expected", comparison->wanted);
}

static void add_layer(cJSON *json, const loom_verdict *verdict, int index) {
  const loom_layer_verdict *layer = &verdict->layers[index];
  cJSON_AddNumberToObject(json, "index", index);
  cJSON_AddStringToObject(json, "name", layer->layer.name);
  cJSON_AddNumberToObject(json, "task", layer->layer.task);
  cJSON_AddStringToObject(json, "task_name", layer->layer.task_name);
  cJSON_AddStringToObject(json, "state", state_names[layer->state]);
  if (layer->comparison.compared > 0)
    add_comparison(json, &layer->comparison);
}

cJSON *loom_verdict_json(const loom_verdict *verdict, const loom_module_info *info) {
  cJSON *root = cJSON_CreateObject();
  cJSON_AddBoolToObject(root, "ok", loom_verdict_passes(verdict));
  if (verdict->first_fault >= 0)
    add_layer(cJSON_AddObjectToObject(root, "first_fault"), verdict, verdict->first_fault);
  else
    cJSON_AddNullToObject(root, "first_fault");
  cJSON *outputs = cJSON_AddArrayToObject(root, "outputs");
  for (int i = 0; i < info->output_count; i++) {
    if (verdict->outputs[i].compared == 0)
      continue;
    cJSON *json = loom_json_append(outputs);
    cJSON_AddNumberToObject(json, "index", i);
    cJSON_AddStringToObject(json, "name", info->outputs[i].name);
    add_comparison(json, &verdict->outputs[i]);
  }
  cJSON *layers = cJSON_AddArrayToObject(root, "layers");
  for (int i = 0; i < verdict->layer_count; i++)
    add_layer(loom_json_append(layers), verdict, i);
  return root;
}

static loom_status blame_layer(const loom_verdict *verdict, loom_error *error) {
  const loom_layer_verdict *fault = &verdict->layers[verdict->first_fault];
  loom_text cause = {0};
  if (fault->state == LOOM_LAYER_DAMAGED)
    loom_text_format(&cause, "its part of " LOOM_MODULE_WEIGHTS " is damaged");
  else
    loom_comparison_print(&fault->comparison, &cause);
  loom_fail(error, LOOM_FAILED,
            "the first layer that departs from the reference is %d, '%.1000s' (task %d, %s): %s",
            verdict->first_fault, fault->layer.name, fault->layer.task, fault->layer.task_name,
            loom_text_string(&cause));
  loom_text_clear(&cause);
  return LOOM_FAILED;
}

loom_status loom_verdict_status(const loom_verdict *verdict, loom_error *error) {
  if (loom_verdict_passes(verdict))
    return LOOM_OK;
  if (verdict->first_fault >= 0)
    return blame_layer(verdict, error);
  if (!verdict->has_layers || verdict->state_counts[LOOM_LAYER_UNCHECKED] > 0)
    return loom_fail(error, LOOM_FAILED,
                     "the outputs are not the expected ones, and not all layers could be checked");
  return loom_fail(error, LOOM_FAILED,
                   "the outputs are not the expected ones, yet every layer agrees with the "
                   "reference: look at the expected files, the inputs and --tolerance");
}
