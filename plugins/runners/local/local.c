/* The runner "local": one worker on this machine, so that nothing runs beside a benchmark. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "loom/process.h"
#include "loom/runner.h"

typedef struct request {
  struct request *next;
  uint64_t id;
  double timeout_ms;
  size_t size_bytes;
  char data[];
} request;

typedef struct runner {
  char *worker_path;
  loom_process *worker; /* NULL until a request needs one */
  request *queue;
  bool busy;          /* the worker has the queue's first request */
  double deadline_ms; /* of that request */
  char cause[1024];
} runner;

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void drop_first(runner *local) {
  request *first = local->queue;
  local->queue = first->next;
  local->busy = false;
  free(first);
}

static void stop_worker(runner *local) {
  loom_process_close(local->worker);
  local->worker = NULL;
}

static void destroy(void *self) {
  runner *local = self;
  if (local == NULL)
    return;
  stop_worker(local);
  while (local->queue != NULL)
    drop_first(local);
  free(local->worker_path);
  free(local);
}

static loom_status create(const loom_runner_context *context, void **self, loom_error *error) {
  runner *local = calloc(1, sizeof *local);
  if (local == NULL || (local->worker_path = strdup(context->worker_path)) == NULL) {
    destroy(local);
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  }
  *self = local;
  return LOOM_OK;
}

static loom_status submit(void *self, uint64_t id, const void *data, size_t size_bytes,
                          double timeout_ms, loom_error *error) {
  runner *local = self;
  request *added = malloc(sizeof *added + size_bytes);
  if (added == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  *added = (request){.id = id, .timeout_ms = timeout_ms, .size_bytes = size_bytes};
  memcpy(added->data, data, size_bytes);
  request **end = &local->queue;
  while (*end != NULL)
    end = &(*end)->next;
  *end = added;
  return LOOM_OK;
}

static loom_status hand_over_first(runner *local, loom_error *error) {
  const void *data = NULL;
  size_t size_bytes = 0;
  /* A worker that died while idle is not the next request's fault. */
  if (local->worker != NULL &&
      loom_process_receive(local->worker, 0, &data, &size_bytes) != LOOM_PROCESS_SILENT)
    stop_worker(local);
  if (local->worker == NULL)
    LOOM_TRY(loom_process_open((const char *[]){local->worker_path, NULL}, &local->worker, error));
  LOOM_TRY(loom_process_send(local->worker, local->queue->data, local->queue->size_bytes, error));
  local->busy = true;
  local->deadline_ms = now_ms() + local->queue->timeout_ms;
  return LOOM_OK;
}

static void report_loss(runner *local, loom_reply_kind kind, const char *cause, loom_reply *reply) {
  (void)snprintf(local->cause, sizeof local->cause, "the worker %s", cause);
  reply->kind = kind;
  reply->data = local->cause;
  reply->size_bytes = strlen(local->cause);
  stop_worker(local);
}

static loom_status poll_reply(void *self, double wait_ms, loom_reply *reply, loom_error *error) {
  runner *local = self;
  if (local->queue == NULL)
    return LOOM_OK;
  if (!local->busy)
    LOOM_TRY(hand_over_first(local, error));
  double left_ms = local->deadline_ms - now_ms();
  switch (loom_process_receive(local->worker, left_ms < wait_ms ? left_ms : wait_ms, &reply->data,
                               &reply->size_bytes)) {
  case LOOM_PROCESS_MESSAGE:
    reply->kind = LOOM_REPLY_ANSWER;
    break;
  case LOOM_PROCESS_ENDED:
    report_loss(local, LOOM_REPLY_CRASHED, reply->data, reply);
    break;
  case LOOM_PROCESS_SILENT:
    if (now_ms() < local->deadline_ms)
      return LOOM_OK;
    report_loss(local, LOOM_REPLY_TIMED_OUT, "did not answer in time", reply);
    break;
  }
  reply->id = local->queue->id;
  drop_first(local);
  return LOOM_OK;
}

const loom_plugin *loom_plugin_describe(void) {
  static const loom_runner_api api = {.size = sizeof api,
                                      .create = create,
                                      .destroy = destroy,
                                      .submit = submit,
                                      .poll = poll_reply};
  static const loom_plugin plugin = {.size = sizeof plugin,
                                     .abi_version = LOOM_ABI_VERSION,
                                     .kind = LOOM_PLUGIN_RUNNER,
                                     .name = "local",
                                     .description = "Benchmarks in one worker on this machine",
                                     .api = &api};
  return &plugin;
}
