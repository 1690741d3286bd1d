/* Each turn runs every module, starting with another one each time. */
#include "transform/race.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "instance/buffers.h"
#include "transform/draft_module.h"

enum { LEAST_TURNS = 7 };
/* More turns are taken only while the race is shorter than this. */
#define RACE_SECONDS 2.0
/* A module that is faster than this also gets as long to warm up, in each turn. */
#define SPAN_SECONDS 0.005
#define WINNING_RATIO 0.99
#define WINNING_SHARE 0.75

static loom_status time_span(loom_module *module, const loom_buffers *buffers, double *run_ms,
                             loom_error *error) {
  double start = loom_clock_seconds(), seconds = 0;
  int runs = 0;
  for (; seconds < SPAN_SECONDS; runs++) {
    LOOM_TRY(loom_module_run(module, buffers->inputs, buffers->outputs, error));
    seconds = loom_clock_seconds() - start;
  }
  *run_ms = seconds * 1e3 / runs;
  return LOOM_OK;
}

static loom_status take_turn(loom_race *race, loom_module *const *modules,
                             const loom_buffers *buffers, loom_error *error) {
  for (int step = 0; step < race->count; step++) {
    int plan = (race->turns + step) % race->count;
    double *run_ms = &race->turn_ms[plan][race->turns];
    LOOM_TRY(time_span(modules[plan], buffers, run_ms, error));
    if (race->turns == 0 || *run_ms < SPAN_SECONDS * 1e3)
      LOOM_TRY(time_span(modules[plan], buffers, run_ms, error));
  }
  race->turns++;
  return LOOM_OK;
}

static loom_status unless_interrupted(loom_status status, const loom_tuning *tuning,
                                      loom_error *error) {
  if (tuning->interrupted != NULL && *tuning->interrupted)
    return loom_fail(error, LOOM_INTERRUPTED, "interrupted while choosing layouts");
  return status;
}

static loom_status take_turns(loom_race *race, loom_module *const *modules,
                              const loom_tuning *tuning, double deadline, loom_error *error) {
  double end = fmin(deadline, loom_clock_seconds() + RACE_SECONDS);
  loom_buffers buffers;
  loom_status status = loom_buffers_make(loom_module_describe(modules[0]), 0, &buffers, error);
  while (status == LOOM_OK && race->turns < LOOM_MAX_TURNS &&
         (race->turns < LEAST_TURNS || loom_clock_seconds() < end))
    status = unless_interrupted(take_turn(race, modules, &buffers, error), tuning, error);
  loom_buffers_clear(&buffers);
  return status;
}

loom_status loom_race_run(loom_race *race, const loom_job *job, const loom_operators *operators,
                          const loom_tuning *tuning, double deadline, loom_error *error) {
  loom_module *modules[LOOM_MAX_ENTRANTS] = {0};
  loom_status status = LOOM_OK;
  for (int i = 0; i < race->count && status == LOOM_OK; i++) {
    loom_network *network = NULL;
    status = loom_operators_form(operators, race->plans[i], &network, error);
    if (status == LOOM_OK)
      status = loom_draft_module_open(job, network, &modules[i], error);
    loom_network_destroy(network);
    status = unless_interrupted(status, tuning, error);
  }
  if (status == LOOM_OK)
    status = take_turns(race, modules, tuning, deadline, error);
  for (int i = 0; i < race->count; i++)
    loom_module_close(modules[i]);
  return status;
}

static bool beats(const loom_race *race, int challenger, int holder) {
  double ratios[LOOM_MAX_TURNS];
  int wins = 0;
  for (int turn = 0; turn < race->turns; turn++) {
    ratios[turn] = race->turn_ms[challenger][turn] / race->turn_ms[holder][turn];
    wins += ratios[turn] < 1;
  }
  return wins >= WINNING_SHARE * race->turns &&
         loom_median(ratios, (size_t)race->turns) < WINNING_RATIO &&
         loom_race_median_ms(race, challenger) < loom_race_median_ms(race, holder);
}

int loom_race_winner(const loom_race *race) {
  int holder = 0;
  for (int challenger = 1; challenger < race->count; challenger++)
    if (beats(race, challenger, holder))
      holder = challenger;
  return holder;
}

double loom_race_median_ms(const loom_race *race, int plan) {
  double sorted[LOOM_MAX_TURNS];
  memcpy(sorted, race->turn_ms[plan], sizeof sorted);
  return loom_median(sorted, (size_t)race->turns);
}
