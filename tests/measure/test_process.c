/* Child processes. With an argument, this program plays the child. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/process.h"
#include "support/test.h"

enum { PATIENCE_MS = 60000 };

static loom_process *open_child(const char *const *argv) {
  loom_process *child = NULL;
  loom_error error;
  assert_ok(loom_process_open(argv, &child, &error), &error);
  return child;
}

static void large_and_empty_messages_come_back_in_order(void **state) {
  static char large[3 << 20];
  for (size_t i = 0; i < sizeof large; i++)
    large[i] = (char)(i % 251);
  loom_process *child = open_child((const char *[]){"cat", NULL});
  loom_error error;
  const size_t sizes[] = {sizeof large, 0, 5};
  const void *data = NULL;
  size_t size = 0;
  assert_int_equal(loom_process_receive(child, 1, &data, &size), LOOM_PROCESS_SILENT);
  for (size_t i = 0; i < LOOM_COUNT(sizes); i++)
    assert_ok(loom_process_send(child, large, sizes[i], &error), &error);
  for (size_t i = 0; i < LOOM_COUNT(sizes); i++) {
    assert_int_equal(loom_process_receive(child, PATIENCE_MS, &data, &size), LOOM_PROCESS_MESSAGE);
    assert_int_equal(size, sizes[i]);
    assert_memory_equal(data, large, size);
  }
  loom_process_close(child);
}

static void an_end_comes_with_its_cause(void **state) {
  static const struct {
    const char *script, *cause;
  } cases[] = {
      {"printf 'out of\\n  \\033luck\\n' >&2; exit 3", "exited with status 3: out of luck"},
      {"kill -KILL $$", "was killed by signal 9"},
      {"seq 100000 >&2; exit 1", "99999 100000"},
      {"echo Welcome; exec cat", "wrote something that is not a message"},
  };
  for (size_t i = 0; i < LOOM_COUNT(cases); i++) {
    loom_process *child = open_child((const char *[]){"sh", "-c", cases[i].script, NULL});
    const void *cause = NULL;
    size_t size = 0;
    loom_error error;
    assert_int_equal(loom_process_receive(child, PATIENCE_MS, &cause, &size), LOOM_PROCESS_ENDED);
    assert_contains((const char *)cause, cases[i].cause);
    /* SIGPIPE would end this test. */
    assert_ok(loom_process_send(child, "late", 4, &error), &error);
    assert_int_equal(loom_process_receive(child, 0, &cause, &size), LOOM_PROCESS_ENDED);
    loom_process_close(child);
  }
}

static void a_missing_program_is_named(void **state) {
  loom_process *child = NULL;
  loom_error error;
  assert_int_equal(loom_process_open((const char *[]){"/no/such/program", NULL}, &child, &error),
                   LOOM_FAILED);
  assert_contains(error.text, "/no/such/program: cannot start: No such file");
}

static void hang_on_request(void *context, const void *request, size_t size, loom_text *answer) {
  if (size > 0)
    pause();
  pid_t group = getpgrp();
  loom_text_append(answer, &group, sizeof group);
}

static void a_hanging_child_ends_with_its_parent(void **state) {
  assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
  pid_t parent = fork();
  if (parent == 0) {
    loom_process *child = open_child((const char *[]){"/proc/self/exe", "serve", NULL});
    loom_error error;
    const void *data = NULL;
    size_t size = 0;
    loom_process_send(child, "", 0, &error);
    loom_process_send(child, "hang", 4, &error);
    bool answered = loom_process_receive(child, PATIENCE_MS, &data, &size) == LOOM_PROCESS_MESSAGE;
    _exit(answered && *(const pid_t *)data != getpgrp() ? 0 : 1);
  }
  int status = -1;
  assert_int_equal(waitpid(parent, &status, 0), parent);
  assert_int_equal(status, 0);
  assert_true(wait(&status) > 0);
}

int main(int argc, char **argv) {
  loom_error error;
  if (argc > 1)
    return loom_serve(hang_on_request, NULL, &error);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(large_and_empty_messages_come_back_in_order),
      cmocka_unit_test(an_end_comes_with_its_cause),
      cmocka_unit_test(a_missing_program_is_named),
      cmocka_unit_test(a_hanging_child_ends_with_its_parent),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
