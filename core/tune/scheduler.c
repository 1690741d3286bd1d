/* Shares the budget among tasks. The gradient rule is that of Ansor (OSDI 2020, section 6), with
 * gains counted per second, since a trial of one task may cost ten of another. */
#include "tune/scheduler.h"

#include <math.h>
#include <string.h>

/* Ansor's alpha and beta. */
#define TRUST_IN_HISTORY 0.2
#define TOLERATED_LAG 2.0

#define SIMILAR_FLOPS_RATIO 2.0
#define NEGLIGIBLE_SHARE 0.005

enum {
  NEGLIGIBLE_ROUND = 4,
  SMALL_ROUND = 8,  /* below this, searching costs more than benchmarking */
  LEAST_ROUNDS = 4, /* a strategy learns only between rounds */
};

void loom_account_book(loom_account *account, int64_t trials, double seconds, double best_ms) {
  double gain_ms = account->best_ms > 0 ? account->best_ms - best_ms : 0;
  memmove(&account->recent[1], &account->recent[0], (LOOM_GAIN_WINDOW - 1) * sizeof(loom_round));
  account->recent[0] = (loom_round){.trials = trials, .seconds = seconds, .gain_ms = gain_ms};
  account->rounds++;
  account->rounds_without_gain = gain_ms > 0 ? 0 : account->rounds_without_gain + 1;
  account->trials += trials;
  account->best_ms = best_ms;
}

static loom_round recent_total(const loom_account *account) {
  loom_round total = {0};
  for (int i = 0; i < LOOM_GAIN_WINDOW; i++) {
    total.trials += account->recent[i].trials;
    total.seconds += account->recent[i].seconds;
    total.gain_ms += account->recent[i].gain_ms;
  }
  return total;
}

static double seconds_per_trial(const loom_account *account) {
  loom_round recent = recent_total(account);
  if (recent.trials > 0 && recent.seconds > 0)
    return recent.seconds / (double)recent.trials;
  return (40 + 5 * account->best_ms) / 1000; /* a guess: one build and a few runs */
}

static bool are_similar(const loom_account *a, const loom_account *b) {
  return a->kind == b->kind && a->flops < b->flops * SIMILAR_FLOPS_RATIO &&
         b->flops < a->flops * SIMILAR_FLOPS_RATIO;
}

/* How far a task is behind what the fastest similar one suggests. */
static double lag_ms(const loom_account *accounts, int count, const loom_account *own) {
  double reachable_ms = own->best_ms;
  for (int i = 0; i < count; i++)
    if (accounts[i].best_ms > 0 && are_similar(own, &accounts[i]))
      reachable_ms = fmin(reachable_ms, accounts[i].best_ms * own->flops / accounts[i].flops);
  return own->best_ms - TOLERATED_LAG * reachable_ms;
}

/* The milliseconds of latency that a second spent on the task is expected to save. */
static double promise(const loom_account *accounts, int count, const loom_account *own) {
  loom_round recent = recent_total(own);
  double history = recent.seconds > 0 ? recent.gain_ms / recent.seconds : 0;
  /* A lag that rounds fail to close is the task's nature, so it counts for less and less. */
  double catching_up = lag_ms(accounts, count, own) / LOOM_MAX_ROUND /
                       ((1.0 + own->rounds_without_gain) * (1.0 + own->rounds_without_gain));
  double hope = fmax(own->best_ms / (double)own->trials, catching_up) / seconds_per_trial(own);
  return own->weight * (TRUST_IN_HISTORY * history + (1 - TRUST_IN_HISTORY) * hope);
}

/* Nothing but its default schedule was tried. */
static bool is_unsearched(const loom_account *account) {
  return account->trials <= 1;
}

/* Tiers are served in order, and within one the highest score. */
typedef struct claim {
  enum { NO_TIME, UNSEARCHED, SEARCHED } tier;
  double score;
} claim;

static claim claim_of(loom_scheduler scheduler, const loom_account *accounts, int count, int task) {
  const loom_account *own = &accounts[task];
  if (own->best_ms <= 0)
    return (claim){NO_TIME, 0};
  if (is_unsearched(own))
    return (claim){UNSEARCHED, own->weight * own->best_ms};
  return (claim){SEARCHED, scheduler == LOOM_SCHEDULER_ROUND_ROBIN ? -own->rounds
                                                                   : promise(accounts, count, own)};
}

int loom_scheduler_pick(loom_scheduler scheduler, const loom_account *accounts, int count) {
  int picked = -1;
  claim best = {0};
  for (int task = 0; task < count; task++) {
    if (accounts[task].finished)
      continue;
    claim next = claim_of(scheduler, accounts, count, task);
    if (picked < 0 || next.tier < best.tier ||
        (next.tier == best.tier && next.score > best.score)) {
      picked = task;
      best = next;
    }
  }
  return picked;
}

/* The task's part of the latency that can still be tuned; an equal part under round-robin. */
static double share_of(loom_scheduler scheduler, const loom_account *accounts, int count,
                       int task) {
  double own = 0, total = 0;
  for (int i = 0; i < count; i++) {
    double part =
        scheduler == LOOM_SCHEDULER_ROUND_ROBIN ? 1 : accounts[i].weight * accounts[i].best_ms;
    total += accounts[i].finished ? 0 : part;
    own = i == task ? part : own;
  }
  return own > 0 ? own / total : 1.0 / count;
}

int loom_scheduler_round_size(loom_scheduler scheduler, const loom_account *accounts, int count,
                              int task, double budget_trials, double budget_seconds) {
  const loom_account *own = &accounts[task];
  double share = share_of(scheduler, accounts, count, task);
  double due = share * fmin(budget_trials, budget_seconds / seconds_per_trial(own));
  double size = fmax(due / LEAST_ROUNDS, fmin(due, SMALL_ROUND));
  double most = is_unsearched(own) && share < NEGLIGIBLE_SHARE ? NEGLIGIBLE_ROUND : LOOM_MAX_ROUND;
  return (int)fmax(1, fmin(size, most));
}
