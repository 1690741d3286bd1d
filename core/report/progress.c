/* Shows how tuning goes. */
#include "report/progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/numbers.h"
#include "report/terminal.h"

enum { FIGURES_WIDTH = 47, MAX_NAME_WIDTH = 32, MIN_NAME_WIDTH = 6 };
static const double live_interval_seconds = 0.1, plain_interval_seconds = 5;

static void print_duration(double seconds, loom_text *text) {
  long whole = lround(seconds);
  if (whole < 60)
    loom_text_format(text, "%lds", whole);
  else if (whole < 3600)
    loom_text_format(text, "%ldm%02lds", whole / 60, whole % 60);
  else
    loom_text_format(text, "%ldh%02ldm", whole / 3600, whole / 60 % 60);
}

static void print_overall(const loom_progress *progress, loom_text *text) {
  loom_text_format(text, "[");
  print_duration(progress->seconds, text);
  loom_text_format(text, "] %" PRId64 " trials", progress->trials);
  if (progress->failed > 0)
    loom_text_format(text, " (%" PRId64 " failed)", progress->failed);
  if (progress->estimated_ms > 0)
    loom_text_format(text, ", estimated latency %.4g ms", progress->estimated_ms);
  if (progress->seconds_left >= 0) {
    loom_text_format(text, ", ");
    print_duration(progress->seconds_left, text);
    loom_text_format(text, " left");
  }
}

static double gflops(const loom_task_progress *task) {
  return task->flops / task->best_ms * 1e-6;
}

static void print_plain_line(const loom_progress *progress, loom_text *text) {
  print_overall(progress, text);
  const loom_task_progress *task =
      progress->last_task < 0 ? NULL : &progress->tasks[progress->last_task];
  if (task != NULL && task->best_ms > 0)
    loom_text_format(text, "; task %d %s: %" PRId64 " trials, best %.4g ms, %.1f GFLOP/s",
                     progress->last_task, task->name, task->trials, task->best_ms, gflops(task));
  loom_text_format(text, "\n");
}

static void print_task_row(const loom_progress *progress, int index, int name_width,
                           loom_text *text) {
  const loom_task_progress *task = &progress->tasks[index];
  loom_text_format(text, "%c%3d %-*.*s %6d %7" PRId64, index == progress->last_task ? '>' : ' ',
                   index, name_width, name_width, task->name, task->weight, task->trials);
  if (task->best_ms > 0)
    loom_text_format(text, " %10.4g %9.1f", task->best_ms, gflops(task));
  else
    loom_text_format(text, " %10s %9s", "-", "-");
  loom_text_format(text, "%s", task->finished ? " done" : "");
}

/* How many tasks take more of the network's time; ties go by index. */
static int time_rank(const loom_progress *progress, int index) {
  double own = progress->tasks[index].best_ms * progress->tasks[index].weight;
  int rank = 0;
  for (int i = 0; i < progress->task_count; i++) {
    double other = progress->tasks[i].best_ms * progress->tasks[i].weight;
    rank += other > own || (other == own && i < index);
  }
  return rank;
}

/* A line that wrapped would spoil the count of lines to erase. */
static void move_line(loom_text *line, int columns, loom_text *text) {
  loom_text_format(text, "%.*s\n", columns - 1, loom_text_string(line));
  loom_text_clear(line);
}

void loom_progress_print_table(const loom_progress *progress, int columns, int rows,
                               loom_text *text) {
  int name_width =
      (int)loom_most(MIN_NAME_WIDTH, loom_least(MAX_NAME_WIDTH, columns - FIGURES_WIDTH));
  int room = rows - 3; /* less the heading, the overall line and the cursor's */
  int shown = progress->task_count <= room ? progress->task_count : room - 1;
  loom_text line = {0};
  if (shown > 0) {
    loom_text_format(&line, "%4s %-*s %6s %7s %10s %9s", "task", name_width, "name", "weight",
                     "trials", "best ms", "GFLOP/s");
    move_line(&line, columns, text);
  }
  for (int i = 0; i < progress->task_count; i++) {
    if (time_rank(progress, i) >= shown)
      continue;
    print_task_row(progress, i, name_width, &line);
    move_line(&line, columns, text);
  }
  if (shown > 0 && shown < progress->task_count) {
    loom_text_format(&line, "     and %d shorter tasks", progress->task_count - shown);
    move_line(&line, columns, text);
  }
  print_overall(progress, &line);
  move_line(&line, columns, text);
}

static void erase(loom_display *display) {
  if (display->drawn_lines > 0)
    (void)fprintf(display->stream, "\r\x1b[%dA\x1b[J", display->drawn_lines);
  display->drawn_lines = 0;
}

static void show_frame(loom_display *display) {
  const char *frame = loom_text_string(&display->frame);
  erase(display);
  loom_terminal_write(display->stream, frame);
  (void)fflush(display->stream);
  for (const char *at = frame; display->live && *at != '\0'; at++)
    display->drawn_lines += *at == '\n';
  display->frame_shown = true;
}

static struct winsize window_of(FILE *stream) {
  struct winsize window = {0};
  if (ioctl(fileno(stream), TIOCGWINSZ, &window) != 0 || window.ws_col == 0 || window.ws_row == 0)
    return (struct winsize){.ws_col = 80, .ws_row = 24};
  return window;
}

static void on_progress(void *context, const loom_progress *progress) {
  loom_display *display = context;
  loom_text_clear(&display->frame);
  display->frame_shown = false;
  if (display->live) {
    struct winsize window = window_of(display->stream);
    loom_progress_print_table(progress, window.ws_col, window.ws_row, &display->frame);
  } else {
    print_plain_line(progress, &display->frame);
  }
  double interval = display->live ? live_interval_seconds : plain_interval_seconds;
  if (progress->seconds - display->shown_at < interval)
    return;
  display->shown_at = progress->seconds;
  show_frame(display);
}

static void on_warning(void *context, const char *message) {
  loom_display *display = context;
  erase(display);
  loom_terminal_print(display->stream, "loomtune: warning: %s\n", message);
  if (display->live)
    show_frame(display);
}

loom_display loom_display_start(FILE *stream) {
  const char *terminal = getenv("TERM");
  bool dumb = terminal != NULL && strcmp(terminal, "dumb") == 0;
  return (loom_display){
      .stream = stream, .live = isatty(fileno(stream)) && !dumb, .shown_at = -INFINITY};
}

loom_observer loom_display_observer(loom_display *display) {
  return (loom_observer){.context = display, .progress = on_progress, .warn = on_warning};
}

void loom_display_finish(loom_display *display) {
  if (!display->frame_shown)
    show_frame(display);
  display->drawn_lines = 0;
  loom_text_clear(&display->frame);
}
