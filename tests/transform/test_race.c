/* Which plan wins a race, given the times of its turns. */
#include "support/test.h"
#include "transform/race.h"

enum { TURNS = 8 };

static void only_a_clear_and_steady_gain_displaces_an_earlier_plan(void **state) {
  (void)state;
  static const struct {
    int winner;
    double ms[2][TURNS]; /* of two challengers; the default plan takes 10 in each turn */
  } rows[] = {
      {1, {{9, 9, 9, 9, 9, 9, 30, 9}, {11, 11, 11, 11, 11, 11, 11, 11}}},
      {0, {{9.95, 9.95, 9.95, 9.95, 9.95, 9.95, 9.95, 9.95}, {5, 5, 5, 5, 5, 11, 11, 11}}},
      {1, {{9, 9, 9, 9, 9, 9, 9, 9}, {9.5, 9.5, 9.5, 9.5, 9.5, 9.5, 9.5, 9.5}}},
      {2, {{9, 9, 9, 9, 9, 9, 9, 9}, {8, 8, 8, 8, 8, 8, 8, 12}}},
  };
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    loom_race race = {.count = 3, .turns = TURNS};
    for (int turn = 0; turn < TURNS; turn++) {
      race.turn_ms[0][turn] = 10;
      race.turn_ms[1][turn] = rows[i].ms[0][turn];
      race.turn_ms[2][turn] = rows[i].ms[1][turn];
    }
    assert_int_equal(loom_race_winner(&race), rows[i].winner);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(only_a_clear_and_steady_gain_displaces_an_earlier_plan),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
