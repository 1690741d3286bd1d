/* loomtune run */
#include <string.h>

#include "base/file.h"
#include "base/npy.h"
#include "base/suggest.h"
#include "cli/instance.h"

/* As "float32 1x3x224x224". */
static const char *describe(loom_dtype dtype, const loom_shape *shape, loom_arena *arena) {
  loom_text extents = {0};
  loom_shape_print(shape, &extents);
  const char *text =
      loom_arena_format(arena, "%s %s", loom_dtype_name(dtype), loom_text_string(&extents));
  loom_text_clear(&extents);
  return text != NULL ? text : loom_dtype_name(dtype);
}

static loom_status read_input(loom_invocation *call, const loom_module_info *info,
                              const loom_constant_binding *given, const void **inputs,
                              loom_error *error) {
  const char **names = LOOM_NEW(&call->arena, const char *, info->input_count + 1);
  if (names == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  for (int i = 0; i < info->input_count; i++) {
    const loom_port *port = &info->inputs[i];
    names[i] = port->name;
    if (strcmp(port->name, given->name) != 0)
      continue;
    loom_array array;
    LOOM_TRY(loom_npy_read(given->path, &call->arena, &array, error));
    if (array.dtype != port->dtype || !loom_shape_equal(&array.shape, &port->shape))
      return loom_fail(error, LOOM_BAD_INPUT, "%s: holds %s, but the input '%s' is %s", given->path,
                       describe(array.dtype, &array.shape, &call->arena), port->name,
                       describe(port->dtype, &port->shape, &call->arena));
    inputs[i] = array.data;
    return LOOM_OK;
  }
  return loom_fail_unknown(error, "input", given->name, names, (size_t)info->input_count);
}

static loom_status read_inputs(loom_invocation *call, const loom_module_info *info,
                               const void **inputs, loom_error *error) {
  for (int i = 0; i < call->config.run_input_count; i++)
    LOOM_TRY(read_input(call, info, &call->config.run_inputs[i], inputs, error));
  for (int i = 0; i < info->input_count; i++) {
    const loom_port *port = &info->inputs[i];
    if (inputs[i] == NULL)
      return loom_fail(error, LOOM_BAD_INPUT,
                       "the input '%s' (%s) is missing: add --input %s=FILE.npy", port->name,
                       describe(port->dtype, &port->shape, &call->arena), port->name);
  }
  return LOOM_OK;
}

static loom_status write_output(loom_invocation *call, const loom_port *port, int index, void *data,
                                loom_error *error) {
  const char *folder = call->config.run_output;
  const char *path = loom_arena_format(&call->arena, "%s%soutput_%d.npy", folder,
                                       folder[strlen(folder) - 1] == '/' ? "" : "/", index);
  if (path == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  LOOM_TRY(loom_npy_write(path, &(loom_array){port->dtype, port->shape, data}, error));
  if (!call->config.json) {
    loom_terminal_print(stdout, "%s: %s, %s\n", path, port->name,
                        describe(port->dtype, &port->shape, &call->arena));
    return LOOM_OK;
  }
  cJSON *json = loom_json_append(cJSON_GetObjectItem(call->answer, "outputs"));
  cJSON_AddStringToObject(json, "name", port->name);
  cJSON_AddStringToObject(json, "path", path);
  cJSON_AddStringToObject(json, "dtype", loom_dtype_name(port->dtype));
  cJSON *shape = cJSON_AddArrayToObject(json, "shape");
  for (int axis = 0; shape != NULL && axis < port->shape.rank; axis++)
    cJSON_AddItemToArray(shape, cJSON_CreateNumber((double)port->shape.extents[axis]));
  return LOOM_OK;
}

static loom_status run_module(loom_invocation *call, loom_module *module, loom_error *error) {
  const loom_module_info *info = loom_module_describe(module);
  const void **inputs = LOOM_NEW(&call->arena, const void *, info->input_count + 1);
  void **outputs = LOOM_NEW(&call->arena, void *, info->output_count + 1);
  if (inputs == NULL || outputs == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  LOOM_TRY(read_inputs(call, info, inputs, error));
  for (int i = 0; i < info->output_count; i++) {
    const loom_port *port = &info->outputs[i];
    outputs[i] = loom_arena_alloc(&call->arena, (size_t)loom_shape_count(&port->shape),
                                  loom_dtype_size(port->dtype));
    if (outputs[i] == NULL)
      return loom_fail(error, LOOM_NO_MEMORY, "out of memory for the output '%s'", port->name);
  }
  LOOM_TRY(loom_folder_make(call->config.run_output, error));
  LOOM_TRY(loom_module_run(module, inputs, outputs, error));
  if (call->config.json) {
    call->answer = cJSON_CreateObject();
    cJSON_AddArrayToObject(call->answer, "outputs");
  }
  for (int i = 0; i < info->output_count; i++)
    LOOM_TRY(write_output(call, &info->outputs[i], i, outputs[i], error));
  return LOOM_OK;
}

static loom_status run(loom_invocation *call, loom_error *error) {
  if (call->config.run_output == NULL)
    return loom_fail(error, LOOM_BAD_INPUT, "run needs --output DIR");
  loom_module *module = NULL;
  LOOM_TRY(loom_invocation_open_module(call, &module, error));
  loom_status status = run_module(call, module, error);
  loom_module_close(module);
  return status;
}

const loom_command loom_run_command = {
    .name = "run",
    .summary = "run a module on .npy files",
    .usage = "loomtune run MODULE_DIR --input NAME=FILE.npy ... --output DIR",
    .details = "Runs a module once. Each input must have the type and shape that it was compiled\n"
               "for. The threads default to the module's own count.",
    .bit = LOOM_FOR_RUN,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
