/* Spreads the tuner's own work over short-lived threads. */
#include <pthread.h>
#include <stdatomic.h>

#include "loom/base.h"

enum { MAX_HELPERS = 255 };

typedef struct shared_work {
  void (*work)(void *context, size_t index);
  void *context;
  size_t count;
  atomic_size_t next;
} shared_work;

static void *take_work(void *argument) {
  shared_work *shared = argument;
  for (size_t index = shared->next++; index < shared->count; index = shared->next++)
    shared->work(shared->context, index);
  return NULL;
}

void loom_parallel_for(int jobs, size_t count, void (*work)(void *context, size_t index),
                       void *context) {
  shared_work shared = {.work = work, .context = context, .count = count};
  pthread_t helpers[MAX_HELPERS];
  int started = 0;
  /* A thread that cannot start leaves more for the others. */
  while (started + 1 < jobs && (size_t)started + 1 < count && started < MAX_HELPERS &&
         pthread_create(&helpers[started], NULL, take_work, &shared) == 0)
    started++;
  take_work(&shared);
  for (int i = 0; i < started; i++)
    pthread_join(helpers[i], NULL);
}
