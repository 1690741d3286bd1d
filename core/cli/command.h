/* What the commands share. */
#ifndef LOOM_CLI_COMMAND_H
#define LOOM_CLI_COMMAND_H

#include <cJSON.h>

#include "config/config.h"
#include "config/flags.h"
#include "module/module.h"
#include "report/progress.h"
#include "report/terminal.h"

/* One run of the program. */
typedef struct loom_invocation {
  int word_count;
  const char *const *words; /* the whole command line */
  unsigned command;         /* its LOOM_FOR_ bit */
  double started;           /* by loom_clock_seconds */
  loom_arena arena;
  loom_operands operands;
  loom_catalog catalog;
  loom_config config;
  loom_display display;
  loom_text long_refusal;       /* of a model, where the error holds only part of it */
  const struct loom_dump *dump; /* of the model, while a job is at work */
  loom_site site;               /* its workers are NULL unless modules are to run on them */
  bool emulated;                /* the workers are, once they have been asked */
  cJSON *answer; /* with --json a command sets this, and prints nothing on standard output */
} loom_invocation;

typedef struct loom_command {
  const char *name, *summary;
  const char *usage, *details;
  unsigned bit;
  int min_operands, max_operands; /* not counting a config */
  loom_status (*run)(loom_invocation *call, loom_error *error);
} loom_command;

extern const loom_command loom_tune_command, loom_compile_command, loom_tasks_command,
    loom_run_command, loom_bench_command, loom_check_command, loom_records_command,
    loom_plugins_command;

/* Runs the command: for `--network all`, once with each network's config. */
loom_status loom_invocation_run(loom_invocation *call, const loom_command *command,
                                loom_error *error);

/* Which of `actions` the first operand names. */
loom_status loom_invocation_action(const loom_invocation *call, const char *const *actions,
                                   size_t count, size_t *action, loom_error *error);

/* Opens the config's target and source, and chooses layouts, and passes them to `work` as a job. */
typedef loom_status loom_job_function(loom_invocation *call, const loom_job *job,
                                      loom_error *error);
loom_status loom_invocation_with_job(loom_invocation *call, loom_job_function *work,
                                     loom_error *error);

/* Adds null for a text that is NULL. */
void loom_json_add_text(cJSON *object, const char *name, const char *text);
/* Appends a new object to the array, and returns it. */
cJSON *loom_json_append(cJSON *array);

#endif
