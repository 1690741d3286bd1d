/* Keeps a runner to one worker, and carries errands to it. */
#include "measure/site.h"

#include "base/host.h"
#include "worker/protocol.h"

loom_status loom_site_start(loom_site *site, const char *needs, loom_error *error) {
  (void)needs;
  if (site->running)
    return LOOM_OK;
  loom_arena arena = {0};
  loom_runner_context context = {.size = sizeof context,
                                 .options = site->runner.options,
                                 .worker_path = loom_installed_path(&arena, "loomtune-worker")};
  loom_status status = context.worker_path != NULL
                           ? site->runner.plugin->runner.create(&context, &site->self, error)
                           : loom_fail(error, LOOM_FAILED, "cannot find loomtune-worker");
  site->running = status == LOOM_OK;
  loom_arena_clear(&arena);
  return status;
}

loom_status loom_site_ask(loom_site *site, const loom_text *request, double timeout_ms,
                          loom_reply *answer, loom_error *error) {
  const loom_runner_api *runner = &site->runner.plugin->runner;
  loom_cutoff cutoff = {INFINITY, site->interrupted};
  LOOM_TRY(runner->submit(site->self, ++site->last_id, request->data, request->length, timeout_ms,
                          error));
  loom_reply reply;
  do {
    if (loom_cutoff_reached(cutoff))
      return loom_fail(error, LOOM_INTERRUPTED, "interrupted");
    reply = (loom_reply){.size = sizeof reply};
    LOOM_TRY(runner->poll(site->self, loom_cutoff_wait_ms(cutoff), &reply, error));
  } while (reply.kind == LOOM_REPLY_NONE || reply.id != site->last_id);
  if (reply.kind != LOOM_REPLY_ANSWER)
    return loom_fail(error, LOOM_FAILED, "%s", (const char *)reply.data);
  *answer = reply;
  return LOOM_OK;
}

void loom_site_stop(loom_site *site) {
  if (site->running)
    site->runner.plugin->runner.destroy(site->self);
  site->running = false;
}
