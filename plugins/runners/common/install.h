/* Gets a worker running through a POSIX shell on another machine, over the shell's standard input:
 *
 *   shell: "cue shell ARCH"       we: one line of script
 *   shell: "cue send ARCH NAME"   we: the file, for each one that its cache lacks
 *   shell: "cue start"            and it becomes the worker
 *
 * Nothing is sent before it is asked for, so no reader can take what is meant for the next. */
#ifndef LOOM_RUNNERS_INSTALL_H
#define LOOM_RUNNERS_INSTALL_H

#include <limits.h>

#include "loom/process.h"
#include "loom/runner.h"

#define INSTALL_WORKER_NAME "loomtune-worker"
/* All that a login shell sees. It has no single quote, and none of the user's text. */
#define INSTALL_OPENING                                                                            \
  "echo; echo " LOOM_PROCESS_CUE "shell $(uname -m); IFS= read -r script && eval \"$script\""

/* NULL stands for this machine's architecture. */
bool install_is_native(const char *architecture);
loom_status install_find_worker(const loom_runner_context *context, const char *architecture,
                                char path[PATH_MAX], loom_error *error);

typedef enum install_step { INSTALL_NOISE, INSTALL_GOING_ON, INSTALL_DONE } install_step;

/* Answers one line of the shell's. */
loom_status install_follow(const loom_runner_context *context, loom_process *shell,
                           const char *line, size_t length, install_step *step, loom_error *error);

#endif
