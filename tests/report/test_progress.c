/* What tuning shows, and how a user's text reaches a terminal. */
#include "support/test.h"

#include <stdlib.h>

#include "report/progress.h"
#include "report/terminal.h"

enum { TASK_COUNT = 30 };

static loom_progress sample(loom_task_progress tasks[TASK_COUNT]) {
  for (int i = 0; i < TASK_COUNT; i++)
    tasks[i] = (loom_task_progress){.name = "conv", .weight = 1, .flops = 1e8, .best_ms = 1};
  tasks[20] = (loom_task_progress){.name = "slowest", .weight = 2, .flops = 1e8, .best_ms = 4};
  return (loom_progress){.task_count = TASK_COUNT,
                         .tasks = tasks,
                         .last_task = 20,
                         .trials = 64,
                         .seconds_left = 90,
                         .estimated_ms = 37};
}

static int count_lines(const char *text, int *widest) {
  int lines = 0;
  for (*widest = 0; *text != '\0'; lines++) {
    int width = (int)strcspn(text, "\n");
    *widest = width > *widest ? width : *widest;
    text += width + 1;
  }
  return lines;
}

static void the_table_fits_the_window_and_keeps_the_slowest_task(void **state) {
  (void)state;
  loom_task_progress tasks[TASK_COUNT];
  loom_progress progress = sample(tasks);
  const int windows[][2] = {{200, 60}, {80, 24}, {60, 5}, {20, 3}, {1, 2}};
  for (size_t i = 0; i < LOOM_COUNT(windows); i++) {
    loom_text text = {0};
    loom_progress_print_table(&progress, windows[i][0], windows[i][1], &text);
    int widest = 0;
    assert_in_range(count_lines(text.data, &widest), 1, windows[i][1] - 1);
    assert_true(widest < windows[i][0]);
    if (windows[i][0] >= 60) {
      assert_contains(text.data, "slowest");
      assert_contains(text.data, " 25.0");
      assert_contains(text.data, "estimated latency 37 ms, 1m30s left");
    }
    loom_text_clear(&text);
  }
}

static void a_file_gets_a_few_plain_lines_and_the_last_state(void **state) {
  (void)state;
  char *written = NULL;
  size_t size = 0;
  FILE *stream = open_memstream(&written, &size);
  loom_display display = loom_display_start(stream);
  loom_observer observer = loom_display_observer(&display);
  loom_task_progress tasks[TASK_COUNT];
  loom_progress progress = sample(tasks);
  for (progress.trials = 0; progress.trials <= 1200; progress.trials++) {
    progress.seconds = (double)progress.trials / 100;
    observer.progress(observer.context, &progress);
  }
  observer.warn(observer.context, "na\xc3\xafve \x1b[2J\xc2\x9b");
  loom_display_finish(&display);
  assert_int_equal(fclose(stream), 0);
  int widest = 0;
  assert_int_equal(count_lines(written, &widest), 5);
  assert_contains(written, "[12s] 1200 trials");
  assert_contains(written, "warning: na\xc3\xafve \\x1b[2J\\xc2\\x9b\n");
  assert_null(strchr(written, '\x1b'));
  free(written);
}

static void words_are_quoted_for_a_shell(void **state) {
  (void)state;
  const char *const cases[][2] = {
      {"matmul:m=1,n=2", "matmul:m=1,n=2"}, {"", "''"}, {"it's $HOME", "'it'\\''s $HOME'"}};
  for (size_t i = 0; i < LOOM_COUNT(cases); i++) {
    loom_text text = {0};
    loom_shell_quote(cases[i][0], &text);
    assert_string_equal(text.data, cases[i][1]);
    loom_text_clear(&text);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_table_fits_the_window_and_keeps_the_slowest_task),
      cmocka_unit_test(a_file_gets_a_few_plain_lines_and_the_last_state),
      cmocka_unit_test(words_are_quoted_for_a_shell),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
