/* Makes a user's text safe to show, or to paste into a shell. */
#include "report/terminal.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* The bytes of the control character at `at`: ASCII's, or U+0080 to U+009F in UTF-8. */
static int control_length(const unsigned char *at) {
  if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f)
    return 2;
  return (at[0] < ' ' && at[0] != '\n') || at[0] == 0x7f;
}

void loom_terminal_write(FILE *stream, const char *text) {
  loom_text safe = {0}; /* one write, as standard error has no buffer */
  for (const unsigned char *at = (const unsigned char *)text; *at != '\0';) {
    int length = control_length(at);
    if (length == 0)
      loom_text_append(&safe, at++, 1);
    for (; length > 0; length--)
      loom_text_format(&safe, "\\x%02x", *at++);
  }
  (void)fputs(loom_text_string(&safe), stream);
  loom_text_clear(&safe);
}

void loom_terminal_print(FILE *stream, const char *format, ...) {
  char *text = NULL;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  if (length < 0)
    return;
  loom_terminal_write(stream, text);
  free(text);
}

void loom_shell_quote(const char *word, loom_text *text) {
  bool plain = word[0] != '\0';
  for (const char *at = word; *at != '\0'; at++)
    plain = plain && (isalnum((unsigned char)*at) || strchr("_-+=:,./@%", *at) != NULL);
  if (plain) {
    loom_text_format(text, "%s", word);
    return;
  }
  loom_text_format(text, "'");
  for (const char *at = word; *at != '\0'; at++) {
    if (*at == '\'')
      loom_text_format(text, "'\\''");
    else
      loom_text_append(text, at, 1);
  }
  loom_text_format(text, "'");
}
