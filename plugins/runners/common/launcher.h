/* Takes a command from its words to a worker that waits for its greeting. */
#ifndef LOOM_RUNNERS_LAUNCHER_H
#define LOOM_RUNNERS_LAUNCHER_H

#include "fleet.h"
#include "loom/process.h"

typedef struct launcher {
  const loom_runner_context *context;
  fleet_route route;
  bool local;
  char **argv;     /* complete, and ending in NULL */
  char label[200]; /* the user's words, for messages */
  char setting[100];
} launcher;

/* Borrows the context. Clear the launcher even after a failure. */
loom_status launcher_init(launcher *self, const loom_runner_context *context,
                          const fleet_plan *plan, const char *const *words, loom_error *error);
void launcher_clear(launcher *self);

loom_status launcher_start(const launcher *self, loom_process **process, loom_error *error);
/* Whether a shell runs first, whose lines must be followed until the worker starts. */
bool launcher_has_shell(const launcher *self);

#endif
