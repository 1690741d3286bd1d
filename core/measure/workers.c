/* Talks to a runner plugin, and turns its replies into answers. */
#include "measure/workers.h"

#include "base/host.h"

/* Fixed, so that a candidate's verdict is the same in every run. */
#define INPUT_SEED 1
#define PREPARE_TIMEOUT_MS 600e3

static loom_status start(loom_workers *workers, loom_arena *arena, loom_error *error) {
  if (workers->running)
    return LOOM_OK;
  loom_runner_context context = {.size = sizeof context,
                                 .options = workers->runner.options,
                                 .worker_path = loom_installed_path(arena, "loomtune-worker")};
  if (context.worker_path == NULL)
    return loom_fail(error, LOOM_FAILED, "cannot find loomtune-worker");
  LOOM_TRY(workers->runner.plugin->runner.create(&context, &workers->self, error));
  workers->running = true;
  return LOOM_OK;
}

void loom_workers_stop(loom_workers *workers) {
  if (workers->running)
    workers->runner.plugin->runner.destroy(workers->self);
  workers->running = false;
}

static loom_status submit(loom_workers *workers, loom_request request, double timeout_ms,
                          loom_error *error) {
  const loom_target *target = workers->target;
  request.executor = target->info.executor;
  request.needs = target->info.needs != NULL ? target->info.needs : "";
  request.threads = target->hardware.threads;
  request.seed = INPUT_SEED;
  loom_text message = {0};
  loom_request_write(&request, &message);
  loom_status status = loom_text_status(&message, error);
  if (status == LOOM_OK)
    status = workers->runner.plugin->runner.submit(workers->self, ++workers->last_id, message.data,
                                                   message.length, timeout_ms, error);
  loom_text_clear(&message);
  return status;
}

static loom_status await_reply(const loom_workers *workers, loom_cutoff cutoff, loom_reply *reply,
                               loom_error *error) {
  do {
    if (loom_cutoff_reached(cutoff))
      return loom_fail(error, LOOM_INTERRUPTED, "interrupted");
    *reply = (loom_reply){.size = sizeof *reply};
    LOOM_TRY(workers->runner.plugin->runner.poll(workers->self, loom_cutoff_wait_ms(cutoff), reply,
                                                 error));
  } while (reply->kind == LOOM_REPLY_NONE || reply->id != workers->last_id);
  return LOOM_OK;
}

static loom_status read_answer(const loom_reply *reply, int entrant_count, loom_arena *arena,
                               loom_answer *answer, loom_error *error) {
  loom_bytes message = {loom_arena_copy(arena, reply->data, reply->size_bytes), reply->size_bytes};
  if (message.data == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  LOOM_TRY(loom_answer_read(message, arena, answer, error));
  if (answer->status != LOOM_OK)
    return loom_fail(error, answer->status, "%s", answer->message);
  if (answer->outcome == LOOM_OUTCOME_OK && entrant_count > 0 &&
      (answer->entrant_count != entrant_count || answer->run_count == 0))
    return loom_fail(error, LOOM_FAILED, "a worker's answer has no times in it");
  return LOOM_OK;
}

static loom_status describe_loss(const loom_reply *reply, double timeout_ms, loom_arena *arena,
                                 loom_answer *answer, loom_error *error) {
  if (reply->kind == LOOM_REPLY_TIMED_OUT) {
    answer->outcome = LOOM_OUTCOME_TIMED_OUT;
    answer->message =
        loom_arena_format(arena, "did not end within the timeout of %g s", timeout_ms / 1e3);
  } else {
    answer->outcome = LOOM_OUTCOME_CRASHED;
    answer->message = loom_arena_format(
        arena, "%s", reply->data != NULL ? (const char *)reply->data : "the worker died");
  }
  return answer->message != NULL ? LOOM_OK : loom_fail(error, LOOM_NO_MEMORY, "out of memory");
}

loom_status loom_workers_ask(loom_workers *workers, loom_request request, double timeout_ms,
                             loom_cutoff cutoff, loom_arena *arena, loom_answer *answer,
                             loom_error *error) {
  if (loom_cutoff_reached(cutoff))
    return loom_fail(error, LOOM_INTERRUPTED, "interrupted");
  loom_reply reply = {0};
  loom_status status = start(workers, arena, error);
  if (status == LOOM_OK)
    status = submit(workers, request, timeout_ms, error);
  if (status == LOOM_OK)
    status = await_reply(workers, cutoff, &reply, error);
  if (status != LOOM_OK) {
    loom_workers_stop(workers);
    return loom_fail_at(error, status, "runner %s", workers->runner.plugin->about.name);
  }
  *answer = (loom_answer){.culprit = request.entrant_count - 1};
  if (reply.kind == LOOM_REPLY_ANSWER)
    return read_answer(&reply, request.entrant_count, arena, answer, error);
  return describe_loss(&reply, timeout_ms, arena, answer, error);
}

loom_status loom_workers_prepare(loom_workers *workers, const char *compute_text,
                                 loom_cutoff cutoff, loom_error *error) {
  loom_arena arena = {0};
  loom_answer answer = {0};
  loom_status status = loom_workers_ask(workers, (loom_request){.compute_text = compute_text},
                                        PREPARE_TIMEOUT_MS, cutoff, &arena, &answer, error);
  if (status == LOOM_OK && answer.outcome != LOOM_OUTCOME_OK)
    status = loom_fail(error, LOOM_FAILED, "cannot set up a worker: %s", answer.message);
  loom_arena_clear(&arena);
  return status;
}
