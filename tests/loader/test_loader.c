/* Opening and finding plugins, with small real ones. */
#include "support/test.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "loader/catalog.h"
#include "loader/cost_model.h"
#include "loader/options.h"

typedef struct fixture {
  loom_arena arena;
  loom_catalog catalog;
  loom_text warnings;
  loom_error error;
} fixture;

static void keep_warning(void *context, const char *message) {
  loom_text_format(context, "%s\n", message);
}

static int set_up(void **state) {
  fixture *f = *state = calloc(1, sizeof *f);
  f->catalog = (loom_catalog){.arena = &f->arena, .warn = keep_warning, .context = &f->warnings};
  return 0;
}

static int tear_down(void **state) {
  fixture *f = *state;
  loom_arena_clear(&f->arena);
  loom_text_clear(&f->warnings);
  free(f);
  return 0;
}

static const loom_loaded_plugin *open_plugin(fixture *f, const char *path) {
  const loom_loaded_plugin *plugin = NULL;
  assert_ok(loom_plugin_open(path, &f->arena, &plugin, &f->error), &f->error);
  return plugin;
}

static void a_broken_plugin_is_refused_with_path_and_cause(void **state) {
  fixture *f = *state;
  const char *const cases[][2] = {
      {FIXTURES "/no_symbol.so", "does not export loom_plugin_describe"},
      {FIXTURES "/newer_abi.so", "built for plugin ABI 2"},
      {FIXTURES "/no_predict.so", "lacks the required function predict"},
      {FIXTURES "/bad_default.so", "the default of option depth: expected a whole number"},
      {FIXTURES "/absent.so", "No such file"},
  };
  for (size_t i = 0; i < LOOM_COUNT(cases); i++) {
    const loom_loaded_plugin *plugin = NULL;
    assert_int_not_equal(loom_plugin_open(cases[i][0], &f->arena, &plugin, &f->error), LOOM_OK);
    assert_contains(f->error.text, cases[i][0]);
    assert_contains(f->error.text, cases[i][1]);
  }
}

static void what_lies_past_a_shorter_table_is_absent(void **state) {
  const loom_loaded_plugin *older = open_plugin(*state, FIXTURES "/older.so");
  assert_non_null(older->cost_model.predict);
  assert_null(older->cost_model.save);
  assert_null(loom_cost_model_file_options(older)[0]);
}

static void a_folder_loads_despite_broken_files_and_repeated_names(void **state) {
  fixture *f = *state;
  assert_ok(loom_catalog_add(&f->catalog, FIXTURES, &f->error), &f->error);
  assert_int_equal(f->catalog.count, 2);
  assert_contains(loom_catalog_find(&f->catalog, LOOM_PLUGIN_COST_MODEL, "sound")->path,
                  "/sound.so");
  assert_null(loom_catalog_find(&f->catalog, LOOM_PLUGIN_TARGET, "sound"));
  assert_contains(loom_text_string(&f->warnings), "no_symbol.so: it does not export");
  assert_contains(loom_text_string(&f->warnings), "twin.so: ");
  assert_contains(loom_text_string(&f->warnings), "is already the cost_model 'sound'");
}

static void the_first_path_wins_and_a_file_may_be_reached_twice(void **state) {
  fixture *f = *state;
  assert_ok(loom_catalog_add(&f->catalog, FIXTURES "/twin.so", &f->error), &f->error);
  setenv("LOOMTUNE_PLUGIN_PATH", FIXTURES "/twin.so:" FIXTURES "/older.so:" FIXTURES "/sound.so",
         1);
  loom_catalog_add_standard(&f->catalog);
  assert_contains(loom_catalog_find(&f->catalog, LOOM_PLUGIN_COST_MODEL, "sound")->path, "twin.so");
  assert_non_null(loom_catalog_find(&f->catalog, LOOM_PLUGIN_COST_MODEL, "older"));
  assert_null(strstr(loom_text_string(&f->warnings), "twin.so: "));
}

static void empty_entries_do_not_search_the_working_directory(void **state) {
  fixture *f = *state;
  assert_int_equal(chdir(FIXTURES), 0);
  setenv("LOOMTUNE_PLUGIN_PATH", "::", 1);
  loom_catalog_add_standard(&f->catalog);
  assert_null(loom_catalog_find(&f->catalog, LOOM_PLUGIN_COST_MODEL, "sound"));
}

static void a_cost_model_that_lies_is_named(void **state) {
  fixture *f = *state;
  const char *const errors[] = {
      NULL,
      "cost_model sound: predict gave NaN or no score for candidate 2 of 3",
      "cost_model sound: predict gave NaN or no score for candidate 3 of 3",
      "cost_model sound: failed without a message",
  };
  loom_choice choice = {.plugin = open_plugin(f, FIXTURES "/sound.so")};
  for (size_t seed = 0; seed < LOOM_COUNT(errors); seed++) {
    loom_cost_model *model = NULL;
    assert_ok(loom_cost_model_create(choice, seed, 1, &model, &f->error), &f->error);
    const loom_candidate *candidates[3] = {NULL};
    float scores[3] = {0};
    loom_status status = loom_cost_model_predict(model, NULL, candidates, 3, scores, &f->error);
    loom_cost_model_destroy(model);
    assert_int_equal(status, errors[seed] == NULL ? LOOM_OK : LOOM_FAILED);
    if (errors[seed] == NULL)
      assert_true(scores[0] == -INFINITY && scores[2] == 2);
    else
      assert_string_equal(f->error.text, errors[seed]);
  }
}

static void a_model_is_saved_only_where_a_file_is_named(void **state) {
  fixture *f = *state;
  const loom_loaded_plugin *plugin = open_plugin(f, FIXTURES "/sound.so");
  loom_options *options = NULL;
  assert_ok(loom_options_create(&f->arena, "sound", plugin->about.options,
                                loom_cost_model_file_options(plugin), &options, &f->error),
            &f->error);
  assert_int_equal(loom_options_find(options, "load"), -1);
  loom_cost_model *model = NULL;
  assert_ok(loom_cost_model_create((loom_choice){plugin, options}, 0, 1, &model, &f->error),
            &f->error);
  assert_ok(loom_cost_model_save(model, &f->error), &f->error);
  assert_ok(loom_options_set(options, "save", "model.bin", &f->error), &f->error);
  assert_int_equal(loom_cost_model_save(model, &f->error), LOOM_UNSUPPORTED);
  loom_cost_model_destroy(model);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(a_broken_plugin_is_refused_with_path_and_cause),
      TEST(what_lies_past_a_shorter_table_is_absent),
      TEST(a_folder_loads_despite_broken_files_and_repeated_names),
      TEST(the_first_path_wins_and_a_file_may_be_reached_twice),
      TEST(empty_entries_do_not_search_the_working_directory),
      TEST(a_cost_model_that_lies_is_named),
      TEST(a_model_is_saved_only_where_a_file_is_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
