/* What the core needs of child processes beyond the public header. */
#ifndef LOOM_BASE_PROCESS_H
#define LOOM_BASE_PROCESS_H

#include "base/text.h"
#include "loom/process.h"

/* Waits up to `wait_ms` until a receive may bring news from one of them. Skips NULL entries. */
void loom_process_wait_any(loom_process *const *processes, size_t count, double wait_ms);

/* Appends the answer to one request. */
typedef void loom_responder(void *context, const void *request, size_t size_bytes,
                            loom_text *answer);

/* The child's side, for a program's main: answers messages until standard input closes. Whatever
 * else prints goes to standard error. Should the parent go away, the process ends at once, even
 * where `respond` hangs. */
loom_status loom_serve(loom_responder *respond, void *context, loom_error *error);

#endif
