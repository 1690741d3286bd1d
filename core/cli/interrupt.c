/* What SIGINT, SIGTERM and SIGHUP do. */
#include "cli/interrupt.h"

#include <stddef.h>
#include <unistd.h>

/* A signal handler can reach nothing but a global. */
static volatile sig_atomic_t interrupted;

static void exit_now(int number) {
  (void)number;
  _exit(LOOM_EXIT_INTERRUPTED);
}

static void set_flag(int number) {
  (void)number;
  interrupted = 1;
}

static void handle_with(void (*handler)(int)) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  /* A login that drops must leave no job in a queue, and nohup must still work. */
  struct sigaction before;
  if (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
    sigaction(SIGHUP, &action, NULL);
}

void loom_interrupt_exits(void) {
  handle_with(exit_now);
}

const volatile sig_atomic_t *loom_interrupt_defer(void) {
  handle_with(set_flag);
  return &interrupted;
}
