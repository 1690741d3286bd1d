/* Option values as users write them. */
#include "support/test.h"

#include "base/suggest.h"
#include "loader/options.h"

static const char *const modes[] = {"auto", "true", "false", NULL};
static const loom_option *const schema[] = {
    LOOM_OPTION(.name = "count", .type = LOOM_OPTION_INTEGER, .fallback = "7", .minimum = 1,
                .maximum = 1e6),
    LOOM_OPTION(.name = "seed", .type = LOOM_OPTION_INTEGER),
    LOOM_OPTION(.name = "rate", .type = LOOM_OPTION_REAL, .maximum = 1),
    LOOM_OPTION(.name = "time_limit", .type = LOOM_OPTION_DURATION),
    LOOM_OPTION(.name = "fast", .type = LOOM_OPTION_BOOL),
    LOOM_OPTION(.name = "mode", .type = LOOM_OPTION_TEXT, .choices = modes),
    NULL,
};

static loom_options *create(loom_arena *arena) {
  loom_error error;
  loom_options *options = NULL;
  assert_ok(loom_options_create(arena, "demo", schema, NULL, &options, &error), &error);
  return options;
}

static void values_are_read_in_their_usual_spellings(void **state) {
  (void)state;
  const struct {
    const char *name, *text;
    double value;
  } cases[] = {{"count", "22_000", 22000},    {"count", "2e4", 20000},
               {"count", "010", 10},          {"rate", ".25", 0.25},
               {"time_limit", "500ms", 0.5},  {"time-limit", "90", 90},
               {"time_limit", "1.5 h", 5400}, {"time_limit", "1m30s", 90}};
  loom_arena arena = {0};
  loom_options *options = create(&arena);
  loom_error error;
  assert_int_equal(loom_options_integer(options, "count"), 7);
  assert_null(loom_options_text(options, "absent"));
  for (size_t i = 0; i < LOOM_COUNT(cases); i++) {
    assert_ok(loom_options_set(options, cases[i].name, cases[i].text, &error), &error);
    assert_true(loom_options_real(options, cases[i].name) == cases[i].value);
  }
  assert_ok(loom_options_set(options, "seed", "9007199254740993", &error), &error);
  assert_int_equal(loom_options_integer(options, "seed"), 9007199254740993);
  assert_ok(loom_options_set(options, "fast", "Yes", &error), &error);
  assert_true(loom_options_bool(options, "fast"));
  assert_ok(loom_options_set(options, "mode", "off", &error), &error);
  assert_string_equal(loom_options_text(options, "mode"), "false");
  loom_arena_clear(&arena);
}

static void a_bad_value_is_refused_and_changes_nothing(void **state) {
  (void)state;
  const char *const cases[][3] = {
      {"cuont", "1", "demo: unknown option 'cuont'; the nearest is 'count'"},
      {"count", "0", "demo: count: must be at least 1, not 0"},
      {"count", "2e6", "must be at most 1000000"},
      {"count", "1.5", "expected a whole number, not '1.5'"},
      {"count", "22.000", "expected a whole number"},
      {"count", "", "expected a whole number"},
      {"seed", "99999999999999999999", "expected a whole number"},
      {"rate", "nan", "expected a number"},
      {"time_limit", "10 parsecs", "expected a duration"},
      {"time_limit", "-1s", "expected a duration"},
      {"time_limit", "1m30", "expected a duration"},
      {"fast", "maybe", "expected true or false"},
      {"mode", "atuo", "the nearest is 'auto' (valid: auto, true, false)"},
  };
  loom_arena arena = {0};
  loom_options *options = create(&arena);
  for (size_t i = 0; i < LOOM_COUNT(cases); i++) {
    loom_error error;
    assert_int_equal(loom_options_set(options, cases[i][0], cases[i][1], &error), LOOM_BAD_INPUT);
    assert_contains(error.text, cases[i][2]);
  }
  assert_int_equal(loom_options_integer(options, "count"), 7);
  loom_arena_clear(&arena);
}

static void the_nearest_name_allows_for_abbreviations(void **state) {
  (void)state;
  const char *const names[] = {"seed", "random", "evolutionary"};
  assert_string_equal(loom_nearest_name("evo", names, 3), "evolutionary");
  assert_string_equal(loom_nearest_name("RANDMO", names, 3), "random");
  assert_null(loom_nearest_name("evo", names, 0));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(values_are_read_in_their_usual_spellings),
      cmocka_unit_test(a_bad_value_is_refused_and_changes_nothing),
      cmocka_unit_test(the_nearest_name_allows_for_abbreviations),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
