/* Child processes that exchange messages on their standard input and output, as a runner needs
 * them for its workers. One thread at a time may use a process. */
#ifndef LOOM_PROCESS_H
#define LOOM_PROCESS_H

#include "loom/base.h"

typedef struct loom_process loom_process;

/* `argv` ends in NULL, and no shell reads it. A first word without a slash is looked up in PATH.
 * The child has a process group of its own, so a terminal's Ctrl-C does not reach it. */
LOOM_API loom_status loom_process_open(const char *const *argv, loom_process **process,
                                       loom_error *error);
/* Kills the child and its group. */
LOOM_API void loom_process_close(loom_process *process);

/* Queues a copy of the message, and never waits. A dead child shows in the next receive. */
LOOM_API loom_status loom_process_send(loom_process *process, const void *data, size_t size_bytes,
                                       loom_error *error);

typedef enum loom_process_event {
  LOOM_PROCESS_SILENT, /* the wait ran out, or a signal cut it short */
  LOOM_PROCESS_MESSAGE,
  LOOM_PROCESS_ENDED, /* for good: the data is a string with the cause and its last error output */
} loom_process_event;

/* Waits up to `wait_ms` for the next message. The data lives until the next receive or close. */
LOOM_API loom_process_event loom_process_receive(loom_process *process, double wait_ms,
                                                 const void **data, size_t *size_bytes);

#endif
