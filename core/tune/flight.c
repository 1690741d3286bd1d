/* Measures a batch beside the search. */
#include "tune/flight.h"

#include <stdlib.h>

static void *fly(void *context) {
  loom_flight *flight = context;
  flight->status = loom_measure(flight->measurer, &flight->batch, &flight->arena, flight->results,
                                &flight->error);
  atomic_store(&flight->untried, 0);
  atomic_store(&flight->arrived, true);
  return NULL;
}

void loom_flight_launch(loom_flight *flight, bool on_thread) {
  flight->batch.candidates = (const loom_candidate *const *)flight->candidates;
  flight->batch.untried = &flight->untried;
  atomic_store(&flight->untried, (int)flight->batch.count);
  flight->has_thread = on_thread && pthread_create(&flight->thread, NULL, fly, flight) == 0;
  if (!flight->has_thread)
    fly(flight);
}

void loom_flight_destroy(loom_flight *flight) {
  if (flight->has_thread)
    pthread_join(flight->thread, NULL);
  for (size_t i = 0; i < LOOM_MAX_ROUND; i++)
    loom_candidate_release(flight->candidates[i]);
  loom_candidate_release((loom_candidate *)flight->batch.incumbent);
  loom_arena_clear(&flight->arena);
  free(flight);
}
