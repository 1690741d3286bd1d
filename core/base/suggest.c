/* Finds what a user meant by a misspelt name. */
#include "base/suggest.h"

#include <ctype.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"

enum { MAX_COMPARED = 64, MAX_LISTED = 10 };

static bool alike(char a, char b) {
  return tolower((unsigned char)(a == '-' ? '_' : a)) ==
         tolower((unsigned char)(b == '-' ? '_' : b));
}

/* Insertions, deletions, replacements, and swaps of neighbours. */
static int64_t edit_distance(const char *a, const char *b) {
  size_t rows = strnlen(a, MAX_COMPARED), columns = strnlen(b, MAX_COMPARED);
  int64_t cost[MAX_COMPARED + 1][MAX_COMPARED + 1] = {{0}};
  for (size_t i = 0; i <= rows; i++) {
    for (size_t j = 0; j <= columns; j++) {
      if (i == 0 || j == 0) {
        cost[i][j] = (int64_t)(i + j);
        continue;
      }
      cost[i][j] = loom_least(loom_least(cost[i - 1][j], cost[i][j - 1]) + 1,
                              cost[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
      if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
        cost[i][j] = loom_least(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[rows][columns];
}

/* In half edits. An abbreviation is many edits from its name, yet nearer than two typos. */
static int64_t remoteness(const char *given, const char *name) {
  int64_t halves = 2 * edit_distance(given, name);
  bool abbreviates = strlen(given) >= 3 && strcasestr(name, given) != NULL;
  return abbreviates ? loom_least(halves, 3) : halves;
}

const char *loom_nearest_name(const char *given, const char *const *names, size_t count) {
  const char *nearest = NULL;
  int64_t least = INT64_MAX;
  for (size_t i = 0; i < count; i++) {
    int64_t distance = remoteness(given, names[i]);
    if (distance < least) {
      least = distance;
      nearest = names[i];
    }
  }
  return nearest;
}

loom_status loom_fail_unknown(loom_error *error, const char *what, const char *given,
                              const char *const *names, size_t count) {
  if (count == 0)
    return loom_fail(error, LOOM_BAD_INPUT, "unknown %s '%.200s'; there is none to choose from",
                     what, given);
  loom_text list = {0};
  if (count > 1 && count <= MAX_LISTED)
    for (size_t i = 0; i < count; i++)
      loom_text_format(&list, "%s%s%s", i == 0 ? " (valid: " : ", ", names[i],
                       i + 1 == count ? ")" : "");
  loom_fail(error, LOOM_BAD_INPUT, "unknown %s '%.200s'; the nearest is '%s'%s", what, given,
            loom_nearest_name(given, names, count), loom_text_string(&list));
  loom_text_clear(&list);
  return LOOM_BAD_INPUT;
}
