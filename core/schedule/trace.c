/* Reads and writes traces. */
#include "schedule/trace.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "schedule/steps.h"

enum { MAX_LINES = 8192 };

/* Reads the numbers up to the line's end; -1 where something else stands there. */
static int parse_numbers(const char *at, int64_t numbers[1 + LOOM_MAX_LOOPS]) {
  int count = 0;
  while (*at == ' ' && count <= LOOM_MAX_LOOPS) {
    char *end = NULL;
    errno = 0;
    numbers[count++] = strtoll(at, &end, 10);
    if (errno != 0 || end == at || at[1] <= ' ')
      return -1;
    at = end;
  }
  return *at == '\n' || *at == '\0' ? count : -1;
}

static bool replay_decision(loom_schedule *schedule, const char *at) {
  int64_t numbers[1 + LOOM_MAX_LOOPS];
  size_t length = *at == ' ' ? strcspn(++at, " \n") : 0;
  if (length == 0 || length > 64 || parse_numbers(at + length, numbers) != 3 || numbers[1] < 0 ||
      numbers[1] >= numbers[2] || numbers[2] < 2 || numbers[2] > INT_MAX)
    return false;
  char *name = loom_builder_alloc(schedule->builder, length + 1, 1);
  if (name != NULL)
    memcpy(name, at, length);
  loom_note_decision(schedule,
                     &(loom_decision){name, numbers[0], (int)numbers[1], (int)numbers[2]});
  return true;
}

/* False for a line that has no step's form. */
static bool replay_line(loom_schedule *schedule, const char *line) {
  size_t length = strcspn(line, " \n");
  for (loom_step_kind kind = 0; kind < LOOM_STEP_KIND_COUNT; kind++) {
    const char *name = loom_step_name(kind);
    if (strncmp(line, name, length) != 0 || name[length] != '\0')
      continue;
    if (kind == LOOM_STEP_DECIDE)
      return replay_decision(schedule, line + length);
    int64_t numbers[1 + LOOM_MAX_LOOPS];
    int count = parse_numbers(line + length, numbers);
    if (count >= 0)
      loom_schedule_apply(schedule, kind, numbers, count);
    return count >= 0;
  }
  return false;
}

loom_status loom_trace_replay(loom_schedule *schedule, const char *trace) {
  loom_builder *builder = schedule->builder;
  for (int line = 1; *trace != '\0'; line++) {
    if (line > MAX_LINES)
      loom_builder_fail(builder, LOOM_BAD_INPUT, "the trace is too long");
    else if (!replay_line(schedule, trace))
      loom_builder_fail(builder, LOOM_BAD_INPUT, "expected a step's name and its numbers");
    if (builder->status != LOOM_OK)
      return loom_fail_at(builder->error, builder->status, "trace, line %d", line);
    trace += strcspn(trace, "\n");
    trace += *trace == '\n';
  }
  return LOOM_OK;
}

/* Every candidate of a search is written, and printf would be most of that work. */
static void write_number(int64_t number, loom_text *text) {
  char digits[24];
  char *start = digits + sizeof digits;
  uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
  do {
    *--start = (char)('0' + rest % 10);
    rest /= 10;
  } while (rest != 0);
  if (number < 0)
    *--start = '-';
  *--start = ' ';
  loom_text_append(text, start, (size_t)(digits + sizeof digits - start));
}

void loom_trace_write(const loom_schedule *schedule, loom_text *text) {
  for (const loom_step *step = schedule->first_step; step != NULL; step = step->next) {
    const char *name = loom_step_name(step->kind);
    loom_text_append(text, name, strlen(name));
    if (step->kind == LOOM_STEP_DECIDE) {
      loom_text_format(text, " %s", step->decision.name);
      write_number(step->decision.value, text);
      write_number(step->decision.choice, text);
      write_number(step->decision.choice_count, text);
    }
    for (int i = 0; i < step->argument_count; i++)
      write_number(step->arguments[i], text);
    loom_text_append(text, "\n", 1);
  }
}

uint64_t loom_trace_hash(const loom_schedule *schedule) {
  uint64_t hash = 1;
  for (const loom_step *step = schedule->first_step; step != NULL; step = step->next)
    for (int i = 0; i < step->argument_count; i++)
      hash = loom_scramble(loom_scramble(hash + step->kind) + (uint64_t)step->arguments[i]);
  return hash;
}
