/* The table of a runner plugin, which starts workers and carries messages to them. A request
 * stands alone, so any worker can take it; the runner never looks inside. */
#ifndef LOOM_RUNNER_H
#define LOOM_RUNNER_H

#include "loom/plugin.h"

typedef struct loom_runner_context {
  size_t size;
  const loom_options *options;
  const char *worker_path; /* the worker program for this machine */
} loom_runner_context;

typedef enum loom_reply_kind {
  LOOM_REPLY_NONE, /* nothing yet */
  LOOM_REPLY_ANSWER,
  LOOM_REPLY_CRASHED,
  LOOM_REPLY_TIMED_OUT,
} loom_reply_kind;

/* The core zeroes it and sets `size`. */
typedef struct loom_reply {
  size_t size;
  loom_reply_kind kind;
  uint64_t id;
  const void *data; /* the answer, or else the cause as a string; lives until the next call */
  size_t size_bytes;
} loom_reply;

typedef struct loom_runner_api {
  size_t size;
  /* Required. */
  loom_status (*create)(const loom_runner_context *context, void **self, loom_error *error);
  /* Required. Stops its workers at once, and drops the requests that are left. */
  void (*destroy)(void *self);
  /* Required. Queues a copy of the request. The timeout counts from when a worker takes it. */
  loom_status (*submit)(void *self, uint64_t id, const void *request, size_t size_bytes,
                        double timeout_ms, loom_error *error);
  /* Required. Waits up to `wait_ms` for a reply; each request gets exactly one. A worker that
   * dies or hangs is replaced. An error means that no worker can be had. */
  loom_status (*poll)(void *self, double wait_ms, loom_reply *reply, loom_error *error);
} loom_runner_api;

#endif
