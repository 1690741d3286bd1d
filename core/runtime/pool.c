/* Shares out kernels' parts among threads, with no barrier that waits for an idle thread.
 *
 * A launch is cut into equally many chunks for each thread. A thread's `cursor` counts the chunks
 * ever taken from its shares, and `limit` counts those ever offered to each thread. Both only grow,
 * so a thread that comes late, with an old limit, can take nothing; and one that has taken a chunk
 * knows that the launch stays current until it reports the chunk done. Whoever reports the last
 * chunk offers the next launch. */
#include "runtime/pool.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/numbers.h"
#include "runtime/cpu.h"
#include "runtime/pages.h"

enum {
  LINE_PAIR_BYTES = 128, /* CPUs fetch cache lines in pairs */
  PAGE_BYTES = 4096,     /* prefetchers stop at a page's end, so they leave a neighbour alone */
  MAX_CHUNKS_PER_SHARE = 16,
  PAUSES_BEFORE_YIELD = 1000, /* some tens of microseconds */
  IDLE_NS_BEFORE_SLEEP = 1000000,
};

typedef struct pool_thread {
  alignas(LINE_PAIR_BYTES) _Atomic int64_t cursor;
  alignas(LINE_PAIR_BYTES) loom_pool *pool;
  void *scratch;
  pthread_t handle;
} pool_thread;

struct loom_pool {
  int thread_count, started_count;
  loom_pages scratch;

  /* Written once a launch, in the line that waiting threads watch. */
  alignas(LINE_PAIR_BYTES) _Atomic int64_t limit;
  int64_t chunks_per_share;
  const loom_launch *current, *end;
  atomic_bool running, stopping;
  atomic_int has_sleepers; /* a futex */

  alignas(LINE_PAIR_BYTES) _Atomic int64_t done_chunks;
  pool_thread threads[];
};

static void wake_sleepers(loom_pool *pool) {
  if (atomic_load(&pool->has_sleepers) != 0 && atomic_exchange(&pool->has_sleepers, 0) != 0)
    syscall(SYS_futex, &pool->has_sleepers, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void run_alone(const loom_launch *launch, const pool_thread *self) {
  if (launch->part_count > 0)
    launch->function(launch->arguments, 0, launch->part_count, self->scratch);
}

/* Offers `launch` to all threads, or ends the run. Only one thread at a time gets here. */
static void advance_to(const loom_launch *launch, pool_thread *self) {
  loom_pool *pool = self->pool;
  for (; launch != pool->end && launch->part_count <= 1; launch++)
    run_alone(launch, self);
  if (launch == pool->end) {
    atomic_store_explicit(&pool->running, false, memory_order_release);
    return;
  }
  int64_t chunks =
      loom_least(loom_ceil_div(launch->part_count, pool->thread_count), MAX_CHUNKS_PER_SHARE);
  pool->current = launch;
  pool->chunks_per_share = chunks;
  atomic_fetch_add(&pool->limit, chunks);
  wake_sleepers(pool);
}

/* Runs what is left of one thread's share, and returns the number of chunks that it took. */
static int64_t drain_share(pool_thread *self, int owner, int64_t limit) {
  loom_pool *pool = self->pool;
  _Atomic int64_t *cursor = &pool->threads[owner].cursor;
  int64_t taken = 0;
  for (int64_t ticket = atomic_load(cursor); ticket < limit;) {
    if (!atomic_compare_exchange_weak(cursor, &ticket, ticket + 1))
      continue;
    const loom_launch *launch = pool->current;
    int64_t chunk_count = pool->chunks_per_share * pool->thread_count;
    int64_t chunk = (owner + 1) * pool->chunks_per_share - (limit - ticket);
    int64_t begin = launch->part_count * chunk / chunk_count;
    int64_t end = launch->part_count * (chunk + 1) / chunk_count;
    if (begin < end)
      launch->function(launch->arguments, begin, end, self->scratch);
    taken++;
    ticket++;
  }
  return taken;
}

/* Works on the launch that ends at `limit`: its own share first, then the others'. */
static void take_part(pool_thread *self, int64_t limit) {
  loom_pool *pool = self->pool;
  int owner = (int)(self - pool->threads);
  for (int visited = 0; visited < pool->thread_count; visited++) {
    int64_t taken = drain_share(self, owner, limit);
    if (taken > 0 &&
        atomic_fetch_add(&pool->done_chunks, taken) + taken == limit * pool->thread_count) {
      advance_to(pool->current + 1, self);
      return;
    }
    if (atomic_load(&pool->limit) != limit)
      return;
    owner = owner + 1 < pool->thread_count ? owner + 1 : 0;
  }
}

/* Waits a moment. True once the wait has grown long enough to give the core away. */
static bool back_off(int *pauses) {
  if (*pauses == PAUSES_BEFORE_YIELD) {
    sched_yield();
    return true;
  }
  ++*pauses;
  loom_cpu_pause();
  return false;
}

static int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool has_news(loom_pool *pool, int64_t seen_limit) {
  return atomic_load(&pool->limit) != seen_limit || atomic_load(&pool->stopping);
}

static void wait_for_news(loom_pool *pool, int64_t seen_limit) {
  int pauses = 0;
  int64_t sleep_at_ns = 0;
  while (!has_news(pool, seen_limit)) {
    if (!back_off(&pauses))
      continue;
    if (sleep_at_ns == 0 || atomic_load(&pool->running)) {
      sleep_at_ns = now_ns() + IDLE_NS_BEFORE_SLEEP;
    } else if (now_ns() >= sleep_at_ns) {
      atomic_store(&pool->has_sleepers, 1);
      if (!has_news(pool, seen_limit))
        syscall(SYS_futex, &pool->has_sleepers, FUTEX_WAIT_PRIVATE, 1, NULL, NULL, 0);
    }
  }
}

static void *serve(void *argument) {
  pool_thread *self = argument;
  loom_pool *pool = self->pool;
  loom_cpu_flush_subnormals();
  while (!atomic_load(&pool->stopping)) {
    int64_t limit = atomic_load(&pool->limit);
    take_part(self, limit);
    wait_for_news(pool, limit);
  }
  /* This thread may have raised the flag after the last wake-up, and so let another fall asleep. */
  wake_sleepers(pool);
  return NULL;
}

static void run_together(loom_pool *pool, const loom_launch *launches, size_t count) {
  pool_thread *self = &pool->threads[0];
  int64_t seen_limit = atomic_load(&pool->limit);
  pool->end = launches + count;
  atomic_store_explicit(&pool->running, true, memory_order_relaxed);
  advance_to(launches, self);
  for (int pauses = 0; atomic_load(&pool->running);) {
    int64_t limit = atomic_load(&pool->limit);
    if (limit == seen_limit) {
      back_off(&pauses);
      continue;
    }
    take_part(self, limit);
    seen_limit = limit;
    pauses = 0;
  }
}

void loom_pool_run(loom_pool *pool, const loom_launch *launches, size_t count) {
  loom_float_state callers = loom_cpu_flush_subnormals();
  if (pool->thread_count == 1) {
    for (size_t i = 0; i < count; i++)
      run_alone(&launches[i], &pool->threads[0]);
  } else if (count > 0) {
    run_together(pool, launches, count);
  }
  loom_cpu_restore(callers);
}

static bool start_threads(loom_pool *pool) {
  /* Signals are for the program's own threads. A fault stays open, so its handler can report it. */
  sigset_t blocked, callers;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  sigdelset(&blocked, SIGILL);
  sigdelset(&blocked, SIGFPE);
  pthread_sigmask(SIG_SETMASK, &blocked, &callers);
  for (; pool->started_count < pool->thread_count; pool->started_count++) {
    pool_thread *thread = &pool->threads[pool->started_count];
    if (pthread_create(&thread->handle, NULL, serve, thread) != 0)
      break;
  }
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
  return pool->started_count == pool->thread_count;
}

loom_pool *loom_pool_create(int threads, size_t scratch_bytes) {
  if (threads < 1 || threads > LOOM_POOL_MAX_THREADS || scratch_bytes > SIZE_MAX / 4 / threads)
    return NULL;
  loom_pool *pool = aligned_alloc(alignof(loom_pool), sizeof *pool + threads * sizeof(pool_thread));
  if (pool == NULL)
    return NULL;
  *pool = (loom_pool){.thread_count = threads, .started_count = 1};
  size_t stride = loom_round_up((int64_t)scratch_bytes, PAGE_BYTES);
  if (loom_pages_map(&pool->scratch, stride * threads)) {
    for (int i = 0; i < threads; i++)
      pool->threads[i] = (pool_thread){.pool = pool, .scratch = pool->scratch.data + i * stride};
    if (start_threads(pool))
      return pool;
  }
  loom_pool_destroy(pool);
  return NULL;
}

void loom_pool_destroy(loom_pool *pool) {
  if (pool == NULL)
    return;
  atomic_store(&pool->stopping, true);
  wake_sleepers(pool);
  for (int i = 1; i < pool->started_count; i++)
    pthread_join(pool->threads[i].handle, NULL);
  loom_pages_unmap(&pool->scratch);
  free(pool);
}
