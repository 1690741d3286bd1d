/* CMocka, with the headers that it needs first. */
#ifndef LOOM_TESTS_SUPPORT_TEST_H
#define LOOM_TESTS_SUPPORT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "loom/base.h"

/* Fails with the error's text unless the call succeeds. */
#define assert_ok(call, error)                                                                     \
  do {                                                                                             \
    if ((call) != LOOM_OK)                                                                         \
      fail_msg("%s", (error)->text);                                                               \
  } while (0)

#define assert_contains(text, part)                                                                \
  do {                                                                                             \
    if (strstr(text, part) == NULL)                                                                \
      fail_msg("\"%s\" lacks \"%s\"", text, part);                                                 \
  } while (0)

#endif
