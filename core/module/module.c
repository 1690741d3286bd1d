/* Uses a module through the same entry points as any other program. */
#include "module/module.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/host.h"
#include "base/numbers.h"
#include "module/files.h"
#include "module/library.h"
#include "module/manifest.h"
#include "runtime/cpu.h"
#include "runtime/pool.h"

struct loom_module {
  loom_arena arena;
  const char *folder;
  loom_library library;
  const loomrt_inspector *inspector; /* or NULL */
  loomrt_instance *instance;
  loom_module_info info;
};

static loom_status check_cpu(const char *folder, const loom_manifest *manifest, loom_error *error) {
  size_t length = 0;
  const char *lacking = loom_cpu_lacks(manifest->needs, &length);
  if (lacking == NULL)
    return LOOM_OK;
  return loom_fail(error, LOOM_UNSUPPORTED, "%s: was compiled for %s, and this CPU lacks %.*s",
                   folder, manifest->target, (int)length, lacking);
}

static loom_status choose_threads(const loom_manifest *manifest, int asked, int *threads,
                                  loom_error *error) {
  if (asked < 0 || asked > LOOM_POOL_MAX_THREADS)
    return loom_fail(error, LOOM_BAD_INPUT, "a module runs on 1 to %d threads, not %d",
                     LOOM_POOL_MAX_THREADS, asked);
  *threads = asked;
  if (asked == 0) {
    loom_hardware host = {.size = sizeof host};
    LOOM_TRY(loom_host_describe(&host, error));
    *threads = (int)loom_least(manifest->threads, host.threads);
  }
  return LOOM_OK;
}

static loom_status read_ports(loom_arena *arena, int (*describe)(int, loomrt_tensor *), int count,
                              const loom_port **result, loom_error *error) {
  loom_port *ports = LOOM_NEW(arena, loom_port, count + 1);
  if (ports == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  for (int i = 0; i < count; i++) {
    loomrt_tensor tensor;
    if (describe(i, &tensor) != LOOMRT_OK || tensor.rank > LOOM_MAX_RANK ||
        !loom_dtype_parse(tensor.dtype_name, &ports[i].dtype))
      return loom_fail(error, LOOM_UNSUPPORTED,
                       "the module has a tensor whose type or rank needs a newer loomtune");
    ports[i].name = tensor.name;
    ports[i].shape.rank = tensor.rank;
    memcpy(ports[i].shape.extents, tensor.shape, tensor.rank * sizeof tensor.shape[0]);
  }
  *result = ports;
  return LOOM_OK;
}

static loom_status refuse_as_old(const loom_module *module, const char *wish, loom_error *error) {
  return loom_fail(error, LOOM_UNSUPPORTED,
                   "%s: was compiled by an older loomtune; compile it again, with its log, to %s",
                   module->folder, wish);
}

static loom_status create_instance(loom_module *module, const char *weights, loomrt_options options,
                                   loom_error *error) {
  if (module->inspector == NULL && (options.pin || options.cpus != NULL || options.spin_us != 0))
    return refuse_as_old(module, "set pinning or spinning", error);
  options.threads = module->info.threads;
  int status = module->library.create(weights, &options, &module->instance);
  if (status == LOOMRT_OK)
    return LOOM_OK;
  if (status == LOOMRT_UNREADABLE_WEIGHTS)
    return loom_fail(error, LOOM_BAD_INPUT, "%s: cannot read: %s", weights, strerror(errno));
  const char *cause = module->library.error_text(status);
  if (status == LOOMRT_DAMAGED_WEIGHTS || status == LOOMRT_WRONG_WEIGHTS)
    return loom_fail(error, LOOM_BAD_INPUT, "%s: %s", weights, cause);
  return loom_fail(error, status == LOOMRT_WRONG_CPU ? LOOM_UNSUPPORTED : LOOM_FAILED,
                   "cannot start the module: %s", cause);
}

static loom_status load(loom_module *module, const char *folder, const loomrt_options *options,
                        loom_error *error) {
  loom_arena *arena = &module->arena;
  const char *manifest_path = loom_arena_format(arena, "%s/" LOOM_MODULE_MANIFEST, folder);
  const char *library_path = loom_arena_format(arena, "%s/" LOOM_MODULE_LIBRARY, folder);
  const char *weights_path = loom_arena_format(arena, "%s/" LOOM_MODULE_WEIGHTS, folder);
  module->folder = loom_arena_format(arena, "%s", folder);
  if (module->folder == NULL || manifest_path == NULL || library_path == NULL ||
      weights_path == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");

  loom_manifest manifest;
  loom_library *library = &module->library;
  loom_module_info *info = &module->info;
  LOOM_TRY(loom_manifest_read(manifest_path, arena, &manifest, error));
  LOOM_TRY(check_cpu(folder, &manifest, error));
  LOOM_TRY(choose_threads(&manifest, options->threads, &info->threads, error));
  LOOM_TRY(loom_library_open(library_path, manifest.prefix, library, error));
  module->inspector = library->inspector != NULL ? library->inspector() : NULL;
  info->input_count = library->input_count();
  info->output_count = library->output_count();
  LOOM_TRY(read_ports(arena, library->input, info->input_count, &info->inputs, error));
  LOOM_TRY(read_ports(arena, library->output, info->output_count, &info->outputs, error));
  return create_instance(module, weights_path, *options, error);
}

loom_status loom_module_open(const char *folder, int threads, loom_module **module,
                             loom_error *error) {
  loomrt_options options = {.size = sizeof options, .threads = threads};
  return loom_module_open_with(folder, &options, module, error);
}

loom_status loom_module_open_with(const char *folder, const loomrt_options *options,
                                  loom_module **module, loom_error *error) {
  *module = calloc(1, sizeof **module);
  if (*module == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  loom_status status = load(*module, folder, options, error);
  if (status != LOOM_OK) {
    loom_module_close(*module);
    *module = NULL;
  }
  return status;
}

void loom_module_close(loom_module *module) {
  if (module == NULL)
    return;
  if (module->instance != NULL)
    module->library.destroy(module->instance);
  loom_library_close(&module->library);
  loom_arena_clear(&module->arena);
  free(module);
}

const loom_module_info *loom_module_describe(const loom_module *module) {
  return &module->info;
}

static loom_status explain(const loom_module *module, int status, loom_error *error) {
  if (status == LOOMRT_OK)
    return LOOM_OK;
  return loom_fail(error, LOOM_FAILED, "cannot run the module: %s",
                   module->library.error_text(status));
}

loom_status loom_module_run(loom_module *module, const void *const *inputs, void *const *outputs,
                            loom_error *error) {
  return explain(module, module->library.run(module->instance, inputs, outputs), error);
}

loom_status loom_module_count_layers(const loom_module *module, int *count, loom_error *error) {
  if (module->inspector == NULL)
    return refuse_as_old(module, "profile or check its layers", error);
  *count = module->inspector->layer_count(module->instance);
  return LOOM_OK;
}

loomrt_layer loom_module_layer(const loom_module *module, int layer) {
  return module->inspector->layer(module->instance, layer);
}

loom_status loom_module_bind(loom_module *module, const void *const *inputs, void *const *outputs,
                             loom_error *error) {
  return explain(module, module->inspector->bind(module->instance, inputs, outputs), error);
}

loomrt_operand loom_module_operand(const loom_module *module, int layer, int index) {
  return module->inspector->operand(module->instance, layer, index);
}

void loom_module_run_layer(loom_module *module, int layer) {
  module->inspector->run_layer(module->instance, layer);
}
