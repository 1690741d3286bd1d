/* What SIGINT, SIGTERM and SIGHUP do. */
#ifndef LOOM_CLI_INTERRUPT_H
#define LOOM_CLI_INTERRUPT_H

#include <signal.h>

#define LOOM_EXIT_INTERRUPTED 130

/* From now on they end the program at once. */
void loom_interrupt_exits(void);
/* From now on they only set the flag that is returned, so that work can end in good order. */
const volatile sig_atomic_t *loom_interrupt_defer(void);

#endif
