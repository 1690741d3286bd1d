/* Makes a user's text safe to show, or to paste into a shell. */
#ifndef LOOM_REPORT_TERMINAL_H
#define LOOM_REPORT_TERMINAL_H

#include <stdio.h>

#include "base/text.h"

/* Writes control characters other than line breaks as \xNN, so that no name from a model or a log
 * can steer the terminal. */
void loom_terminal_write(FILE *stream, const char *text);
void loom_terminal_print(FILE *stream, const char *format, ...) LOOM_PRINTF(2, 3);
/* Appends the word so that a POSIX shell reads it back unchanged. */
void loom_shell_quote(const char *word, loom_text *text);

#endif
