/* A worker that speaks the protocol as a distant board would, but sleeps instead of running code.
 *
 *   simulated-worker TRIAL_MS JOURNAL [CPU_NAME [VERSION]]
 *
 * An entrant takes 0.5 to 1.5 times TRIAL_MS. The journal gets a line for each request that had
 * any: the process, the start and the end by the monotonic clock, and the entrants' hashes. */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/process.h"
#include "worker/machine.h"
#include "worker/protocol.h"

typedef struct board {
  loom_server *server;
  double trial_ms;
  FILE *journal;
  const char *name;
  int64_t version;
} board;

static loom_status greet(const board *self, loom_reader *message, loom_text *goods,
                         loom_error *error) {
  loom_greeting greeting;
  loom_machine machine;
  LOOM_TRY(loom_greeting_read(message, &greeting, error));
  if (greeting.notices)
    LOOM_TRY(loom_server_enable_notices(self->server, greeting.pulses, error));
  LOOM_TRY(loom_machine_describe(&machine, error));
  (void)snprintf(machine.boot, sizeof machine.boot, "simulated %d", getpid());
  (void)snprintf(machine.hardware.name, sizeof machine.hardware.name, "%s", self->name);
  machine.hardware.threads = 3;
  loom_put_machine(goods, &machine);
  return LOOM_OK;
}

/* The same code gets the same time, from 1 to 2 ms, on every worker. */
static loom_status hold_trial(const board *self, loom_reader message, loom_text *goods,
                              loom_error *error) {
  loom_request request;
  LOOM_TRY(loom_request_read(message, &request, error));
  uint64_t hashes[LOOM_MAX_ENTRANTS] = {0};
  double times[LOOM_MAX_ENTRANTS], start = loom_clock_seconds();
  loom_answer answer = {.message = "", .entrant_count = request.entrant_count, .run_count = 1};
  for (int i = 0; i < request.entrant_count; i++) {
    hashes[i] = loom_hash_bytes(request.entrants[i].data, request.entrants[i].length);
    loom_random random = loom_random_start(hashes[i], 0);
    times[i] = 1 + loom_random_unit(&random);
    answer.run_ms[i] = &times[i];
    poll(NULL, 0, (int)(self->trial_ms * (0.5 + loom_random_unit(&random))));
  }
  if (request.entrant_count > 0)
    (void)fprintf(self->journal, "%d %.6f %.6f %" PRIx64 " %" PRIx64 "\n", getpid(), start,
                  loom_clock_seconds(), hashes[0], hashes[1]);
  (void)fflush(self->journal);
  loom_answer_write(&answer, goods);
  return LOOM_OK;
}

static loom_status serve(const board *self, loom_reader message, loom_text *goods,
                         loom_error *error) {
  loom_request_kind kind = LOOM_REQUEST_GREETING;
  LOOM_TRY(loom_get_head(&message, &kind, error));
  if (self->version != LOOM_PROTOCOL_VERSION)
    return loom_fail(error, LOOM_UNSUPPORTED, "I am from another release");
  if (kind == LOOM_REQUEST_GREETING)
    return greet(self, &message, goods, error);
  if (kind == LOOM_REQUEST_TRIAL)
    return hold_trial(self, message, goods, error);
  return loom_fail(error, LOOM_UNSUPPORTED, "a simulated worker runs no module");
}

static void respond(void *context, const void *request, size_t size_bytes, loom_text *answer) {
  const board *self = context;
  loom_text goods = {0};
  loom_error error = {""};
  loom_status status = serve(self, (loom_reader){.rest = {request, size_bytes}}, &goods, &error);
  loom_envelope_write(status, error.text, loom_bytes_of(&goods), answer);
  answer->data[0] = (char)self->version;
  loom_text_clear(&goods);
}

int main(int count, char **words) {
  static loom_server server;
  board self = {.server = &server,
                .trial_ms = count > 2 ? strtod(words[1], NULL) : 0,
                .journal = count > 2 ? fopen(words[2], "ae") : NULL,
                .name = count > 3 ? words[3] : "simulated board",
                .version = count > 4 ? strtol(words[4], NULL, 10) : LOOM_PROTOCOL_VERSION};
  if (self.journal == NULL) {
    (void)fprintf(stderr, "usage: simulated-worker TRIAL_MS JOURNAL [CPU_NAME [VERSION]]\n");
    return 2;
  }
  loom_error error;
  loom_status status = loom_server_run(&server, respond, &self, &error);
  return fclose(self.journal) == 0 && status == LOOM_OK ? 0 : 1;
}
