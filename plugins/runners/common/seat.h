/* One worker's place in a fleet: it follows the worker from its start to its loss. */
#ifndef LOOM_RUNNERS_SEAT_H
#define LOOM_RUNNERS_SEAT_H

#include "launcher.h"

typedef struct job {
  struct job *next;
  uint64_t id;
  double timeout_ms;
  int losses; /* workers that were lost while they had it */
  size_t size_bytes;
  char data[];
} job;

typedef enum seat_phase {
  SEAT_EMPTY,
  SEAT_QUEUED, /* no timeout runs */
  SEAT_INSTALLING,
  SEAT_GREETING,
  SEAT_IDLE,
  SEAT_WORKING,
  SEAT_LEAVING,
} seat_phase;

/* Set `launcher`, and zero the rest. */
typedef struct seat {
  const launcher *launcher;
  loom_process *process; /* NULL while it is empty */
  seat_phase phase;
  job *job; /* the fleet's to free, or to take back */
  bool preparing;
  double heard_ms;  /* when it last gave a sign of life */
  double worked_ms; /* on its job, by its pulses */
  uint64_t traffic;
} seat;

typedef enum seat_news {
  SEAT_NO_NEWS,
  SEAT_ADMITTED,
  SEAT_ANSWERED,
  /* After each of these the worker is leaving, and the error says why. */
  SEAT_REFUSED, /* the core would not have it */
  SEAT_NOT_STARTED,
  SEAT_LOST,
  SEAT_CRASHED, /* by its own word, its job did this */
  SEAT_TIMED_OUT,
} seat_news;

double seat_now_ms(void);

seat_news seat_start(seat *self, bool queued, loom_error *error);
/* For an idle seat, which takes the job even where this fails. */
loom_status seat_give(seat *self, job *given, loom_error *error);
/* Never waits. An answer goes in the reply's data, and lives until the seat's next call. */
seat_news seat_look(seat *self, loom_reply *reply, loom_error *error);
/* When it must be looked at even if it stays silent; INFINITY for never. */
double seat_deadline_ms(const seat *self);
void seat_dismiss(seat *self);

#endif
