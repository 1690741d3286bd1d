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
  loom_library library;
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

static loom_status create_instance(loom_module *module, const char *weights, loom_error *error) {
  loomrt_options options = {.size = sizeof options, .threads = module->info.threads};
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

static loom_status load(loom_module *module, const char *folder, int threads, loom_error *error) {
  loom_arena *arena = &module->arena;
  const char *manifest_path = loom_arena_format(arena, "%s/" LOOM_MODULE_MANIFEST, folder);
  const char *library_path = loom_arena_format(arena, "%s/" LOOM_MODULE_LIBRARY, folder);
  const char *weights_path = loom_arena_format(arena, "%s/" LOOM_MODULE_WEIGHTS, folder);
  if (manifest_path == NULL || library_path == NULL || weights_path == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");

  loom_manifest manifest;
  loom_library *library = &module->library;
  loom_module_info *info = &module->info;
  LOOM_TRY(loom_manifest_read(manifest_path, arena, &manifest, error));
  LOOM_TRY(check_cpu(folder, &manifest, error));
  LOOM_TRY(choose_threads(&manifest, threads, &info->threads, error));
  LOOM_TRY(loom_library_open(library_path, manifest.prefix, library, error));
  info->input_count = library->input_count();
  info->output_count = library->output_count();
  LOOM_TRY(read_ports(arena, library->input, info->input_count, &info->inputs, error));
  LOOM_TRY(read_ports(arena, library->output, info->output_count, &info->outputs, error));
  return create_instance(module, weights_path, error);
}

loom_status loom_module_open(const char *folder, int threads, loom_module **module,
                             loom_error *error) {
  *module = calloc(1, sizeof **module);
  if (*module == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  loom_status status = load(*module, folder, threads, error);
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

loom_status loom_module_run(loom_module *module, const void *const *inputs, void *const *outputs,
                            loom_error *error) {
  int status = module->library.run(module->instance, inputs, outputs);
  if (status == LOOMRT_OK)
    return LOOM_OK;
  return loom_fail(error, LOOM_FAILED, "cannot run the module: %s",
                   module->library.error_text(status));
}
