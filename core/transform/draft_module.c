/* An open module has mapped its files, so their folder can go at once. */
#include "transform/draft_module.h"

#include "base/file.h"
#include "transform/plan.h"

loom_status loom_draft_module_open(const loom_job *job, const loom_network *network,
                                   loom_module **module, loom_error *error) {
  loom_arena arena = {0};
  char *folder = NULL;
  loom_status status = loom_folder_make_temporary(NULL, &arena, &folder, error);
  loom_job draft = {.network = network,
                    .target = job->target,
                    .log_path = loom_job_can_scan_log(job) ? job->log_path : NULL,
                    .output_path = folder,
                    .prefix = job->prefix};
  int tuned_task_count = 0;
  if (status == LOOM_OK)
    status = loom_compile(&draft, &tuned_task_count, error);
  if (status == LOOM_OK)
    status = loom_module_open(folder, job->target->hardware.threads, module, error);
  if (folder != NULL)
    loom_folder_remove(folder);
  loom_arena_clear(&arena);
  return status;
}
