/* Fills errors. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "loom/base.h"

loom_status loom_fail(loom_error *error, loom_status status, const char *format, ...) {
  loom_error made; /* an argument may point into `error` */
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(made.text, sizeof made.text, format, arguments);
  va_end(arguments);
  memcpy(error->text, made.text, strlen(made.text) + 1);
  return status;
}

loom_status loom_fail_at(loom_error *error, loom_status status, const char *format, ...) {
  char place[sizeof error->text / 2]; /* a long place must leave room for the cause */
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(place, sizeof place, format, arguments);
  va_end(arguments);
  return loom_fail(error, status, "%s: %s", place, error->text);
}

const char *loom_error_text(const loom_error *error) {
  return error->text;
}
