/* Starts workers from argument lists, hands requests to them, and replaces those that are lost.
 * A runner makes a fleet in its `create`, and can put the other functions straight in its table. */
#ifndef LOOM_RUNNERS_FLEET_H
#define LOOM_RUNNERS_FLEET_H

#include "loom/runner.h"

/* What follows a command's own words. */
typedef enum fleet_route {
  FLEET_AUTO,   /* one of these, by the programs that the command names */
  FLEET_DIRECT, /* the worker's path on this machine, as qemu takes it */
  FLEET_SHELL,  /* one word for a shell elsewhere, as ssh takes it; the worker is copied there */
  FLEET_EXEC,   /* `sh -c SCRIPT` as three words, as srun takes them; it is copied there too */
  FLEET_AS_IS,  /* nothing: the command starts a worker by itself */
} fleet_route;

/* The fleet copies all of it. */
typedef struct fleet_plan {
  const char *const *const *commands; /* each ends in NULL */
  int command_count;
  int copies; /* workers from each command; 0 for 1 */
  fleet_route route;
  /* The commands may wait in a queue for any time: the start timeout counts from when the shell
   * at their far end speaks. */
  bool queued;
  bool local; /* timeouts follow this machine's clock, as its workers send no pulses */
} fleet_plan;

/* The options that fleet_create reads, for a runner's schema. */
#define FLEET_OPTIONS                                                                              \
  LOOM_OPTION(.name = "worker", .type = LOOM_OPTION_TEXT,                                          \
              .help = "a loomtune-worker that is installed at the far end; none is copied then"),  \
      LOOM_OPTION(.name = "cache", .type = LOOM_OPTION_TEXT,                                       \
                  .help = "the folder there for copied workers (default: ~/.cache/loomtune)"),     \
      LOOM_OPTION(.name = "start_timeout", .type = LOOM_OPTION_DURATION, .fallback = "10s",        \
                  .minimum = 1e-3, .maximum = 1e7,                                                 \
                  .help = "for each step of starting a worker, and for getting a lost one back"),  \
      LOOM_OPTION(.name = "stall_timeout", .type = LOOM_OPTION_DURATION, .fallback = "10s",        \
                  .minimum = 1, .maximum = 1e7,                                                    \
                  .help = "a busy worker that gives no sign of life for this long is replaced")

/* Starts nothing before the first poll. */
loom_status fleet_create(const loom_runner_context *context, const fleet_plan *plan, void **self,
                         loom_error *error);
/* Each command gets SIGTERM, and a moment to end before it is killed. */
void fleet_destroy(void *self);
loom_status fleet_submit(void *self, uint64_t id, const void *request, size_t size_bytes,
                         double timeout_ms, loom_error *error);
loom_status fleet_poll(void *self, double wait_ms, loom_reply *reply, loom_error *error);
int fleet_capacity(void *self);

#endif
