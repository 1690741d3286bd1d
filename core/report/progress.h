/* Shows how tuning goes: a table that is redrawn on a terminal, and plain lines elsewhere. */
#ifndef LOOM_REPORT_PROGRESS_H
#define LOOM_REPORT_PROGRESS_H

#include <stdio.h>

#include "base/text.h"
#include "tune/tune.h"

typedef struct loom_display {
  FILE *stream;
  bool live;
  int drawn_lines;
  double shown_at; /* in the run's seconds */
  loom_text frame; /* the latest, which may not have been shown yet */
  bool frame_shown;
} loom_display;

loom_display loom_display_start(FILE *stream);
/* Borrows the display. */
loom_observer loom_display_observer(loom_display *display);
/* Leaves the last state on the screen. */
void loom_display_finish(loom_display *display);

/* Fits in the window with a row and a column to spare. Where not every task fits, those that take
 * the most time are shown. */
void loom_progress_print_table(const loom_progress *progress, int columns, int rows,
                               loom_text *text);

#endif
