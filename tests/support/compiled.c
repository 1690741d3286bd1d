/* Compiles as `loomtune compile` does, and opens the module in this process. */
#include "support/compiled.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/host.h"
#include "loader/catalog.h"
#include "loader/options.h"
#include "module/module.h"
#include "support/test.h"
#include "tune/tune.h"

enum { THREADS = 2 };

test_compiler *test_compiler_create(void) {
  test_compiler *compiler = calloc(1, sizeof *compiler);
  assert_non_null(compiler);
  loom_arena *arena = &compiler->arena;
  compiler->folder = mkdtemp(loom_arena_format(arena, "/tmp/loom-compiled-XXXXXX"));
  assert_non_null(compiler->folder);
  loom_catalog catalog = {.arena = arena};
  loom_catalog_add_standard(&catalog);
  const loom_loaded_plugin *plugin = loom_catalog_find(&catalog, LOOM_PLUGIN_TARGET, NATIVE_TARGET);
  assert_non_null(plugin);
  loom_error error;
  loom_options *options = NULL;
  loom_hardware host;
  assert_ok(loom_options_create(arena, "target", plugin->about.options, NULL, &options, &error),
            &error);
  assert_ok(loom_host_describe(&host, &error), &error);
  host.threads = THREADS;
  assert_ok(loom_target_open((loom_choice){plugin, options}, &host, &compiler->target, &error),
            &error);
  return compiler;
}

void test_compiler_destroy(test_compiler *compiler) {
  loom_target_close(compiler->target);
  loom_folder_remove(compiler->folder);
  loom_arena_clear(&compiler->arena);
  free(compiler);
}

loom_status test_compile_and_run(const test_compiler *compiler, const loom_network *network,
                                 const void *const *inputs, loom_arena *arena, void **outputs,
                                 loom_error *error) {
  for (int i = 0; i < network->output_count; i++) {
    const loom_value *output = &network->values[network->outputs[i]];
    size_t size_bytes = (size_t)loom_shape_count(&output->shape) * loom_dtype_size(output->dtype);
    outputs[i] = loom_arena_alloc(arena, size_bytes, 1);
    assert_non_null(outputs[i]);
    memset(outputs[i], 0xff, size_bytes);
  }
  loom_job job = {.network = network,
                  .target = compiler->target,
                  .output_path = compiler->folder,
                  .prefix = "model"};
  int tuned_task_count = 0;
  LOOM_TRY(loom_compile(&job, &tuned_task_count, error));
  loom_module *module = NULL;
  LOOM_TRY(loom_module_open(compiler->folder, THREADS, &module, error));
  loom_status status = loom_module_run(module, inputs, outputs, error);
  loom_module_close(module);
  return status;
}
