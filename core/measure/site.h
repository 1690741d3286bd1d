/* One worker that whole modules are sent to. */
#ifndef LOOM_MEASURE_SITE_H
#define LOOM_MEASURE_SITE_H

#include "base/text.h"
#include "loader/plugin.h"
#include "measure/cutoff.h"

/* Set the first fields, and zero the rest. */
typedef struct loom_site {
  loom_choice runner;
  const volatile sig_atomic_t *interrupted; /* or NULL */
  void *self;
  bool running; /* the runner's instance exists */
  uint64_t last_id;
  int64_t last_module_id;
} loom_site;

/* Starts a worker for code with these needs, unless one has been started. */
loom_status loom_site_start(loom_site *site, const char *needs, loom_error *error);
/* Puts a request of worker/lodging.h. The answer lives until the next call. */
loom_status loom_site_ask(loom_site *site, const loom_text *request, double timeout_ms,
                          loom_reply *answer, loom_error *error);
void loom_site_stop(loom_site *site);

#endif
