/* Decides which task gets the next round, and how many trials it holds. It reads no clock. */
#ifndef LOOM_TUNE_SCHEDULER_H
#define LOOM_TUNE_SCHEDULER_H

#include "tune/tune.h"

#define LOOM_MAX_ROUND 64
/* The rounds over which a task's recent gain is taken. */
#define LOOM_GAIN_WINDOW 3

typedef struct loom_round {
  int64_t trials;
  double seconds; /* all that it cost: search, builds, benchmarks and training */
  double gain_ms;
} loom_round;

/* What the scheduler knows of a task. Set the first three fields, and zero the rest. */
typedef struct loom_account {
  int weight;
  double flops;
  int kind; /* tasks of one kind and of about the same size should reach about the same FLOP/s */
  double best_ms; /* 0 while it has no time */
  int64_t trials; /* those of earlier runs too */
  bool finished;
  int rounds, rounds_without_gain;     /* in this run */
  loom_round recent[LOOM_GAIN_WINDOW]; /* the latest first */
} loom_account;

/* Books a round of the search, after which the task's best time is `best_ms`. */
void loom_account_book(loom_account *account, int64_t trials, double seconds, double best_ms);

/* The task for the next round; -1 when all are finished. */
int loom_scheduler_pick(loom_scheduler scheduler, const loom_account *accounts, int count);

/* From 1 to LOOM_MAX_ROUND. The budget is the whole run's, with INFINITY for no limit. */
int loom_scheduler_round_size(loom_scheduler scheduler, const loom_account *accounts, int count,
                              int task, double budget_trials, double budget_seconds);

#endif
