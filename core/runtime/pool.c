/* Shares out kernels' parts among threads, with no barrier that waits for an idle thread.
 *
 * Thread i owns the i-th contiguous share of every launch, so that it mostly reads what it wrote in
 * the one before. It works from the share's front; threads that are done steal from the far end.
 *
 * Each share is cut into equally many chunks. A thread's `cursor` counts the chunks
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
#include "runtime/affinity.h"
#include "runtime/cpu.h"
#include "runtime/pages.h"

enum {
  LINE_PAIR_BYTES = 128, /* CPUs fetch cache lines in pairs */
  PAGE_BYTES = 4096,     /* prefetchers stop at a page's end, so they leave a neighbour alone */
  MAX_CHUNKS_PER_SHARE = 64,
  STOLEN_BITS = 7,
  BITES_PER_REST = 4,       /* a thread takes this fraction of what is left of a share */
  PAUSES_BEFORE_THEFT = 16, /* time for the others to finish, as a look costs them a cache miss */
  PAUSES_PER_CLOCK = 32,
  NS_BEFORE_YIELD = 50000,
  DEFAULT_SPIN_US = 1000,
  HAS_SLEEPERS = 1,
};

typedef struct pool_thread {
  /* Its low STOLEN_BITS count the chunks stolen from the current share. */
  alignas(LINE_PAIR_BYTES) _Atomic int64_t cursor;
  alignas(LINE_PAIR_BYTES) loom_pool *pool;
  void *scratch;
  pthread_t handle;
  int cpu; /* -1 when not pinned */
} pool_thread;

struct loom_pool {
  int thread_count, started_count;
  int64_t ns_before_yield, ns_before_sleep;
  loom_pages scratch;

  /* Written once a launch, in the line that waiting threads watch. */
  alignas(LINE_PAIR_BYTES) _Atomic int64_t limit;
  int64_t chunks_per_share;
  const loom_launch *current, *end;
  atomic_bool finished, stopping;
  atomic_uint bell; /* a futex: twice the number of wake-ups, plus HAS_SLEEPERS */

  alignas(LINE_PAIR_BYTES) _Atomic int64_t done_chunks;
  pool_thread threads[];
};

static void wake_sleepers(loom_pool *pool) {
  unsigned bell = atomic_load(&pool->bell);
  if ((bell & HAS_SLEEPERS) != 0 && atomic_compare_exchange_strong(&pool->bell, &bell, bell + 1))
    syscall(SYS_futex, &pool->bell, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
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
    atomic_store(&pool->finished, true);
    if (self != pool->threads)
      wake_sleepers(pool); /* the caller may be one */
    return;
  }
  int64_t chunks =
      loom_least(loom_ceil_div(launch->part_count, pool->thread_count), MAX_CHUNKS_PER_SHARE);
  pool->current = launch;
  pool->chunks_per_share = chunks;
  atomic_fetch_add(&pool->limit, chunks);
  wake_sleepers(pool);
}

static void run_chunks(const pool_thread *self, int64_t first, int64_t count) {
  const loom_pool *pool = self->pool;
  const loom_launch *launch = pool->current;
  int64_t chunk_count = pool->chunks_per_share * pool->thread_count;
  int64_t begin = launch->part_count * first / chunk_count;
  int64_t end = launch->part_count * (first + count) / chunk_count;
  if (begin < end)
    launch->function(launch->arguments, begin, end, self->scratch);
}

/* Runs what is left of one thread's share, and returns the number of chunks that it took. */
static int64_t drain_share(pool_thread *self, int owner, int64_t limit) {
  loom_pool *pool = self->pool;
  _Atomic int64_t *cursor = &pool->threads[owner].cursor;
  bool steals = &pool->threads[owner] != self;
  int64_t taken = 0;
  for (int64_t seen = atomic_load(cursor); seen >> STOLEN_BITS < limit;) {
    int64_t left = limit - (seen >> STOLEN_BITS), stolen = seen & ((1 << STOLEN_BITS) - 1);
    int64_t bite = loom_most(1, left / BITES_PER_REST);
    int64_t next =
        bite == left ? limit << STOLEN_BITS : seen + (bite << STOLEN_BITS) + (steals ? bite : 0);
    if (!atomic_compare_exchange_weak(cursor, &seen, next))
      continue;
    int64_t end = (owner + 1) * pool->chunks_per_share - stolen;
    run_chunks(self, end - (steals ? bite : left), bite);
    taken += bite;
    seen = next;
  }
  return taken;
}

/* `last_news` is what, besides a launch, ends this thread's wait. */
static bool has_news(loom_pool *pool, int64_t seen_limit, atomic_bool *last_news) {
  return atomic_load(&pool->limit) != seen_limit || atomic_load(last_news);
}

static bool spin_for_news(loom_pool *pool, int64_t seen_limit, atomic_bool *last_news, int pauses) {
  for (int i = 0; i < pauses; i++) {
    if (has_news(pool, seen_limit, last_news))
      return true;
    loom_cpu_pause();
  }
  return false;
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
    if (visited == 0 ? spin_for_news(pool, limit, &pool->finished, PAUSES_BEFORE_THEFT)
                     : has_news(pool, limit, &pool->finished))
      return;
    owner = owner + 1 < pool->thread_count ? owner + 1 : 0;
  }
}

static int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Spins, then offers the core to whichever thread is holding things up, then sleeps. */
static void wait_for_news(loom_pool *pool, int64_t seen_limit, atomic_bool *last_news) {
  int64_t start_ns = 0;
  while (!spin_for_news(pool, seen_limit, last_news, PAUSES_PER_CLOCK)) {
    int64_t time_ns = now_ns();
    start_ns = start_ns == 0 ? time_ns : start_ns;
    if (time_ns - start_ns >= pool->ns_before_sleep) {
      unsigned bell = atomic_fetch_or(&pool->bell, HAS_SLEEPERS) | HAS_SLEEPERS;
      if (!has_news(pool, seen_limit, last_news))
        syscall(SYS_futex, &pool->bell, FUTEX_WAIT_PRIVATE, bell, NULL, NULL, 0);
    } else if (time_ns - start_ns >= pool->ns_before_yield) {
      sched_yield();
    }
  }
}

static void work_until(pool_thread *self, int64_t seen_limit, atomic_bool *last_news) {
  loom_pool *pool = self->pool;
  wait_for_news(pool, seen_limit, last_news);
  while (!atomic_load(last_news)) {
    int64_t limit = atomic_load(&pool->limit);
    take_part(self, limit);
    wait_for_news(pool, limit, last_news);
  }
}

static void *serve(void *argument) {
  pool_thread *self = argument;
  if (self->cpu >= 0)
    loom_affinity_pin(self->cpu);
  loom_cpu_flush_subnormals();
  work_until(self, 0, &self->pool->stopping);
  return NULL;
}

static void run_launches(loom_pool *pool, const loom_launch *launches, size_t count) {
  pool_thread *self = &pool->threads[0];
  if (pool->thread_count == 1) {
    for (size_t i = 0; i < count; i++)
      run_alone(&launches[i], self);
    return;
  }
  int64_t seen_limit = atomic_load(&pool->limit);
  pool->end = launches + count;
  atomic_store_explicit(&pool->finished, false, memory_order_relaxed);
  advance_to(launches, self);
  work_until(self, seen_limit, &pool->finished);
}

/* A caller whose own mask lacks the CPU stays where it is allowed. */
static void run_pinned(loom_pool *pool, const loom_launch *launches, size_t count) {
  loom_affinity callers = loom_affinity_get();
  bool moves = loom_affinity_has(&callers, pool->threads[0].cpu);
  if (moves)
    loom_affinity_pin(pool->threads[0].cpu);
  run_launches(pool, launches, count);
  if (moves)
    loom_affinity_set(&callers);
}

void loom_pool_run(loom_pool *pool, const loom_launch *launches, size_t count) {
  if (count == 0)
    return;
  loom_float_state callers = loom_cpu_flush_subnormals();
  if (pool->threads[0].cpu >= 0)
    run_pinned(pool, launches, count);
  else
    run_launches(pool, launches, count);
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

static void place_threads(loom_pool *pool, const loom_pool_settings *settings) {
  loom_affinity allowed = loom_affinity_get(), used = {0};
  for (int i = 0, cpu = -1; i < pool->thread_count; i++) {
    cpu = settings->cpu_count > 0 ? settings->cpus[i % settings->cpu_count]
                                  : loom_affinity_next(&allowed, cpu);
    pool->threads[i].cpu = settings->pin ? cpu : -1;
    /* Where threads share a core, the one that spins keeps out the one that it waits for. */
    if (loom_affinity_has(&used, cpu))
      pool->ns_before_yield = 0;
    else if (cpu >= 0)
      loom_affinity_add(&used, cpu);
  }
}

loom_pool *loom_pool_start(const loom_pool_settings *settings) {
  int threads = settings->threads;
  if (threads < 1 || threads > LOOM_POOL_MAX_THREADS ||
      settings->scratch_bytes > SIZE_MAX / 4 / threads)
    return NULL;
  loom_pool *pool = aligned_alloc(alignof(loom_pool), sizeof *pool + threads * sizeof(pool_thread));
  if (pool == NULL)
    return NULL;
  int64_t spin_us = settings->spin_us == 0 ? DEFAULT_SPIN_US : loom_most(settings->spin_us, 0);
  *pool = (loom_pool){.thread_count = threads,
                      .started_count = 1,
                      .ns_before_yield = NS_BEFORE_YIELD,
                      .ns_before_sleep = loom_least(spin_us, INT64_MAX / 1000) * 1000};
  size_t stride = loom_round_up((int64_t)settings->scratch_bytes, PAGE_BYTES);
  if (loom_pages_map(&pool->scratch, stride * threads)) {
    for (int i = 0; i < threads; i++)
      pool->threads[i] = (pool_thread){.pool = pool, .scratch = pool->scratch.data + i * stride};
    place_threads(pool, settings);
    if (start_threads(pool))
      return pool;
  }
  loom_pool_destroy(pool);
  return NULL;
}

loom_pool *loom_pool_create(int threads, size_t scratch_bytes) {
  return loom_pool_start(&(loom_pool_settings){.threads = threads, .scratch_bytes = scratch_bytes});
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
