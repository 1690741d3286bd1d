/* What the tests of workers in other places share. */
#ifndef LOOM_TESTS_CLUSTER_CLUSTER_H
#define LOOM_TESTS_CLUSTER_CLUSTER_H

#include "cli/fixture.h"

enum { TRIALS = 12 };
/* A short run with the runner of runner.yaml. */
#define TUNE_WORDS                                                                                 \
  "tune", "runner.yaml", "--workload=matmul:m=24,n=32,k=16", "--trials=12", "--threads=1",         \
      "--strategy=replay_trace", "--cost-model=random", "--log=log.jsonl", "--output=m", "--json"

/* Starts the program anew inside scripts/with-cluster.sh, unless it is there already. So no test
 * ever meets a server that is not its own. */
void enter_cluster(char **argv);

/* Writes runner.yaml, with this inside the braces of `runner`. */
void write_runner(fixture *f, const char *format, ...) LOOM_PRINTF(2, 3);
/* Writes a shell script into the test's folder, and returns its absolute path. */
const char *write_script(fixture *f, const char *name, const char *commands);
/* Likewise a worker that adds a line to the file "starts". The first one meets with `mishap`, a
 * shell command, once so many bytes have reached it: in the middle of a request. */
const char *write_unlucky_worker(fixture *f, int bytes, const char *mishap);
/* Fails unless the command exits with 0. */
void shell(fixture *f, const char *commands);

/* After TUNE_WORDS: each trial is in the log once, none has failed, and the module was timed. */
void assert_nothing_lost(fixture *f);

#endif
