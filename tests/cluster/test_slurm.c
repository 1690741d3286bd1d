/* The slurm runner against a real Slurm of two nodes. */
#include <signal.h>

#include "cluster/cluster.h"

enum { IN_A_BATCH = 12000, IN_A_MODULE = 5000 };

/* A job that is being cleaned up has ended. */
static void assert_no_job_is_left(fixture *f) {
  shell(f, "squeue --noheader --states=pending,running,configuring,suspended");
  assert_string_equal(loom_text_string(&f->output), "");
}

/* Each adds a line to the files "jobs" and "steps", and waits for the other. */
static const char *write_pair_of_workers(fixture *f) {
  return write_script(f, "worker",
                      "scontrol -o show job $SLURM_JOB_ID >>jobs\n"
                      "scontrol -o show step $SLURM_JOB_ID.$SLURM_STEP_ID >>steps\n"
                      "until [ $(wc -l <steps) -ge 2 ]; do sinfo >/dev/null; done\n"
                      "exec '" WORKER "' \"$@\"");
}

/* Each worker had a node of its own, and all of that node's cores. */
static void assert_whole_nodes(fixture *f) {
  shell(f, "grep ' NodeList=n1 .* CPUs=2 ' steps; grep ' NodeList=n2 .* CPUs=2 ' steps");
}

static void a_run_completes_on_the_nodes_that_were_asked_for(void **state) {
  fixture *f = *state;
  write_runner(f,
               "name: slurm, partition: urgent, nodes: 2, gpus: 1, time_limit: 290s, "
               "args: [\"--comment=a b; c\"], worker: %s",
               write_pair_of_workers(f));
  run(f, 0, WORDS(TUNE_WORDS));
  assert_nothing_lost(f);
  assert_whole_nodes(f);
  assert_no_job_is_left(f);
  shell(f, "cat jobs");
  static const char *const settings[] = {"Partition=urgent", "TimeLimit=00:05:00", "gpu:1",
                                         "Comment=a b; c", "OverSubscribe=NO"};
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

static void a_replacement_that_is_cancelled_in_the_queue_is_replaced_too(void **state) {
  fixture *f = *state;
  run(f, 0, WORDS("compile", "--workload=matmul:m=4,n=4,k=4", "--output=m"));
  write_runner(
      f, "name: slurm, worker: %s",
      write_unlucky_worker(
          f, IN_A_MODULE,
          "scontrol update PartitionName=lab State=DOWN; scancel $SLURM_JOB_ID; cat >/dev/null"));
  shell(f,
        "'" LOOMTUNE "' bench m --duration=0 --config=runner.yaml &\n"
        "for turn in 1 2; do\n"
        "  until [ -e first ] && job=$(squeue -h -o %i -t pending | grep .); do kill -0 $!; done\n"
        "  scancel $job\n"
        "done\n"
        "scontrol update PartitionName=lab State=UP; wait $!");
  assert_contains(f->output.data, "median");
  assert_no_job_is_left(f);
}

static void inside_a_job_its_nodes_are_used(void **state) {
  fixture *f = *state;
  write_runner(f, "name: slurm, nodes: 2, worker: %s", write_pair_of_workers(f));
  run(f, 0,
      (const char *const[]){"/usr/bin/env", "salloc", "--nodes=2", "--exclusive", LOOMTUNE,
                            TUNE_WORDS, NULL});
  assert_nothing_lost(f);
  assert_whole_nodes(f);
  shell(f, "test $(cut -d ' ' -f 1 jobs | uniq | wc -l) = 1");
}

static void time_in_the_queue_counts_toward_no_timeout(void **state) {
  fixture *f = *state;
  write_runner(f, "name: slurm, timeout: 3s, start_timeout: 3s, args: [--begin=now+5]");
  run(f, 0, WORDS(TUNE_WORDS));
  assert_contains(f->messages.data, "waiting for a worker");
  assert_nothing_lost(f);
}

/* Interrupts the command once so many jobs are in the state. */
static void interrupt(fixture *f, const char *signal_name, const char *command, int count,
                      const char *state) {
  shell(f, loom_arena_format(&f->arena,
                             "'" LOOMTUNE "' %s --config=runner.yaml &\n"
                             "until [ $(squeue -h -t %s | wc -l) = %d ]; do kill -0 $!; done\n"
                             "kill -%s $!; wait $! || echo status $?",
                             command, state, count, signal_name));
  assert_contains(f->output.data, "status 130");
  assert_no_job_is_left(f);
}

static void an_interrupt_cancels_running_and_queued_jobs(void **state) {
  fixture *f = *state;
  const char *tune = "tune --workload=matmul:m=64,n=64,k=64 --trials=10000 --threads=1";
  write_runner(f, "name: slurm, nodes: 3");
  interrupt(f, "INT", tune, 3, "pending,running");
  write_runner(f, "name: slurm, nodes: 2, args: [--hold]");
  interrupt(f, "HUP", tune, 2, "pending");
  run(f, 0, WORDS("compile", "--workload=matmul:m=4,n=4,k=4", "--output=m"));
  interrupt(f, "INT", "bench m", 1, "pending");
  write_runner(f, "name: slurm");
  interrupt(f, "TERM", "bench m --duration=100s", 1, "running");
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
  (void)signal(SIGHUP, SIG_DFL); /* the tests may run under nohup */
  const struct CMUnitTest tests[] = {
      TEST(a_run_completes_on_the_nodes_that_were_asked_for),
      TEST(a_cancelled_job_loses_nothing),
      TEST(a_preempted_job_loses_nothing),
      TEST(a_replacement_that_is_cancelled_in_the_queue_is_replaced_too),
      TEST(inside_a_job_its_nodes_are_used),
      TEST(time_in_the_queue_counts_toward_no_timeout),
      TEST(an_interrupt_cancels_running_and_queued_jobs),
      TEST(a_job_that_cannot_run_is_told_in_the_words_of_slurm),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
