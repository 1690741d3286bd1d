/* The slurm runner against a real Slurm of two nodes. */
#include "cluster/cluster.h"

enum { IN_A_BATCH = 12000 };

/* A job that is being cleaned up has ended. */
static void assert_no_job_is_left(fixture *f) {
  shell(f, "squeue --noheader --states=pending,running,configuring,suspended");
  assert_string_equal(loom_text_string(&f->output), "");
}

static void a_run_completes_on_the_nodes_that_were_asked_for(void **state) {
  fixture *f = *state;
  write_runner(f,
               "name: slurm, partition: urgent, nodes: 2, gpus: 1, time_limit: 290s, "
               "args: [\"--comment=a b; c\"], worker: %s",
               write_script(f, "worker",
                            "scontrol show job $SLURM_JOB_ID >>jobs; exec '" WORKER "' \"$@\""));
  run(f, 0, WORDS(TUNE_WORDS));
  assert_nothing_lost(f);
  assert_no_job_is_left(f);
  shell(f, "cat jobs");
  static const char *const settings[] = {"Partition=urgent",   " NodeList=n1", " NodeList=n2",
                                         "TimeLimit=00:05:00", "gpu:1",        "Comment=a b; c",
                                         "OverSubscribe=NO"};
  for (size_t i = 0; i < LOOM_COUNT(settings); i++)
    assert_contains(f->output.data, settings[i]);
  write_runner(f, "name: slurm");
  run(f, 0, WORDS("check", "m", "--config=runner.yaml"));
  assert_no_job_is_left(f);
}

/* `state` is what the mishap makes of the first job. */
static void survive(fixture *f, const char *mishap, const char *state) {
  const char *commands =
      loom_arena_format(&f->arena, "echo $SLURM_JOB_ID >job; %s >&2; cat >/dev/null", mishap);
  write_runner(f, "name: slurm, timeout: 60s, worker: %s",
               write_unlucky_worker(f, IN_A_BATCH, commands));
  run(f, 0, WORDS(TUNE_WORDS));
  assert_nothing_lost(f);
  assert_no_job_is_left(f);
  shell(f, "scontrol show job $(cat job)");
  assert_contains(f->output.data, state);
}

static void a_cancelled_job_loses_nothing(void **state) {
  survive(*state, "scancel $SLURM_JOB_ID", "JobState=CANCELLED");
}

static void a_preempted_job_loses_nothing(void **state) {
  survive(*state, "env -i SLURM_CONF=$SLURM_CONF sbatch -p urgent -N 2 --exclusive --wrap true",
          "JobState=PREEMPTED");
}

static void time_in_the_queue_counts_toward_no_timeout(void **state) {
  fixture *f = *state;
  write_runner(f, "name: slurm, timeout: 3s, start_timeout: 3s, args: [--begin=now+5]");
  run(f, 0, WORDS(TUNE_WORDS));
  assert_contains(f->messages.data, "waiting for a worker");
  assert_nothing_lost(f);
}

/* Interrupts the command once so many jobs are in the state. */
static void interrupt(fixture *f, const char *command, int count, const char *state) {
  shell(f, loom_arena_format(&f->arena,
                             "'" LOOMTUNE "' %s --config=runner.yaml &\n"
                             "until [ $(squeue -h -t %s | wc -l) = %d ]; do kill -0 $!; done\n"
                             "kill -INT $!; wait $! || echo status $?",
                             command, state, count));
  assert_contains(f->output.data, "status 130");
  assert_no_job_is_left(f);
}

static void an_interrupt_cancels_running_and_queued_jobs(void **state) {
  fixture *f = *state;
  const char *tune = "tune --workload=matmul:m=64,n=64,k=64 --trials=10000 --threads=1";
  write_runner(f, "name: slurm, nodes: 3");
  interrupt(f, tune, 3, "pending,running");
  write_runner(f, "name: slurm, nodes: 2, args: [--hold]");
  interrupt(f, tune, 2, "pending");
  run(f, 0, WORDS("compile", "--workload=matmul:m=4,n=4,k=4", "--output=m"));
  interrupt(f, "bench m", 1, "pending");
  write_runner(f, "name: slurm");
  interrupt(f, "bench m --duration=100s", 1, "running");
}

static void a_job_that_cannot_run_is_told_in_the_words_of_slurm(void **state) {
  fixture *f = *state;
  static const struct {
    const char *option, *message;
  } cases[] = {
      {"partition: nowhere", "invalid partition specified: nowhere"},
      {"gpus: 9", "node configuration is not available"},
      {"args: [--warp]", "unrecognized option '--warp'"},
      {"worker: /nowhere", "not found"},
      {"start_timeout: 2s, worker: ./silent", "waiting for the disk"},
  };
  write_script(f, "silent", "echo waiting for the disk >&2; cat >/dev/null");
  for (size_t i = 0; i < LOOM_COUNT(cases); i++) {
    write_runner(f, "name: slurm, %s", cases[i].option);
    run(f, 1, WORDS(TUNE_WORDS));
    assert_contains(f->messages.data, cases[i].message);
    assert_no_job_is_left(f);
  }
}

int main(int argc, char **argv) {
  (void)argc;
  enter_cluster(argv);
  const struct CMUnitTest tests[] = {
      TEST(a_run_completes_on_the_nodes_that_were_asked_for),
      TEST(a_cancelled_job_loses_nothing),
      TEST(a_preempted_job_loses_nothing),
      TEST(time_in_the_queue_counts_toward_no_timeout),
      TEST(an_interrupt_cancels_running_and_queued_jobs),
      TEST(a_job_that_cannot_run_is_told_in_the_words_of_slurm),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
