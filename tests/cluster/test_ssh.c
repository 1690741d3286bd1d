/* The command runner against a real sshd, whose every login prints a banner. */
#include <stdlib.h>

#include "cluster/cluster.h"

#define SSH "name: command, argv: [ssh, -F, %s/ssh_config, %s]"
enum { IN_A_BATCH = 12000 };

static void use_host(fixture *f, const char *host) {
  write_runner(f, SSH, getenv("LOOM_CLUSTER"), host);
}

static void use_worker(fixture *f, const char *path, const char *more) {
  write_runner(f, SSH ", worker: %s%s", getenv("LOOM_CLUSTER"), "board", path, more);
}

/* Nothing is held against a candidate. */
static void assert_refused(fixture *f, int status, const char *message) {
  run(f, status, WORDS(TUNE_WORDS));
  assert_contains(f->messages.data, message);
  shell(f, "test ! -s log.jsonl");
}

static void a_run_completes_with_a_worker_that_is_copied_over(void **state) {
  fixture *f = *state;
  use_host(f, "board");
  run(f, 0, WORDS(TUNE_WORDS));
  assert_nothing_lost(f);
  run(f, 0, WORDS("check", "m", "--config=runner.yaml"));
  assert_contains(f->output.data, "with the reference");
  shell(f, "cmp \"$(find $LOOM_CLUSTER/home -name loomtune-worker)\" '" WORKER "'");
}

static void a_worker_that_is_killed_in_a_batch_loses_nothing(void **state) {
  fixture *f = *state;
  use_worker(f, write_unlucky_worker(f, IN_A_BATCH, "touch struck; kill -KILL 0"), "");
  run(f, 0, WORDS(TUNE_WORDS));
  assert_nothing_lost(f);
  shell(f, "test -e struck");
}

static void a_closed_port_and_a_refused_key_are_told_in_the_words_of_ssh(void **state) {
  fixture *f = *state;
  use_host(f, "closed");
  assert_refused(f, 1, "port 2223: Connection refused");
  use_host(f, "stranger");
  assert_refused(f, 1, "Permission denied (publickey)");
}

static void a_silent_worker_is_given_up(void **state) {
  fixture *f = *state;
  use_worker(f, write_script(f, "worker", "echo waiting for the disk >&2; cat >/dev/null"),
             ", start_timeout: 2s");
  assert_refused(f, 1, "waiting for the disk");
}

static void a_worker_of_another_version_is_refused(void **state) {
  fixture *f = *state;
  /* A message that holds only its version, 99. */
  const char *script = "printf 'LOOM\\10\\0\\0\\0\\143\\0\\0\\0\\0\\0\\0\\0'; cat >/dev/null";
  use_worker(f, write_script(f, "worker", script), "");
  assert_refused(f, 1, "version 99");
}

int main(int argc, char **argv) {
  (void)argc;
  enter_cluster(argv);
  const struct CMUnitTest tests[] = {
      TEST(a_run_completes_with_a_worker_that_is_copied_over),
      TEST(a_worker_that_is_killed_in_a_batch_loses_nothing),
      TEST(a_closed_port_and_a_refused_key_are_told_in_the_words_of_ssh),
      TEST(a_silent_worker_is_given_up),
      TEST(a_worker_of_another_version_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
