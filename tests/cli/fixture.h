/* Runs the loomtune program as a user would, in a folder of its own. */
#ifndef LOOM_TESTS_CLI_FIXTURE_H
#define LOOM_TESTS_CLI_FIXTURE_H

#include <cJSON.h>

#include "base/arena.h"
#include "base/text.h"
#include "support/test.h"

#define WORDS(...) ((const char *const[]){LOOMTUNE, __VA_ARGS__, NULL})
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

typedef struct fixture {
  char folder[32];
  loom_arena arena;
  loom_text output, messages;
  cJSON *json;
  loom_error error;
} fixture;

int set_up(void **state);
int tear_down(void **state);

/* Fails unless the exit status is `expected`. Fills the output, the messages and the JSON. */
void run(fixture *f, int expected, const char *const *words);
/* Also sends `signal_number`, unless it is 0, once the program has written to standard error. */
void run_signalled(fixture *f, int signal_number, int expected, const char *const *words);

/* A member that must be there. */
double number(const cJSON *object, const char *name);
const char *text(const cJSON *object, const char *name);

#endif
