/* What the core needs of child processes beyond the public header. */
#ifndef LOOM_BASE_PROCESS_H
#define LOOM_BASE_PROCESS_H

#include <pthread.h>

#include "base/text.h"
#include "loom/process.h"
#include "loom/runner.h"

/* Appends the answer to one request. */
typedef void loom_responder(void *context, const void *request, size_t size_bytes,
                            loom_text *answer);

/* The child's side, for a program's main: answers messages until standard input closes. Whatever
 * else prints goes to standard error. Should the parent go away, the process ends at once, even
 * where `respond` hangs. */
loom_status loom_serve(loom_responder *respond, void *context, loom_error *error);

/* The same for a child that also sends notices. The server must be static, and start zeroed. */
typedef struct loom_server {
  int output;
  pthread_mutex_t lock; /* of the output, and what follows */
  bool notifies, pulses;
  bool busy, fresh; /* with a request; and that since less than a pulse */
} loom_server;

loom_status loom_server_run(loom_server *server, loom_responder *respond, void *context,
                            loom_error *error);
/* These two are for `respond` to call. Until notices are enabled, none is sent. */
loom_status loom_server_enable_notices(loom_server *server, bool pulses, loom_error *error);
void loom_server_notify(loom_server *server, loom_notice notice);

#endif
