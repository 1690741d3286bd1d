/* Finds what a user meant by a misspelt name. */
#ifndef LOOM_BASE_SUGGEST_H
#define LOOM_BASE_SUGGEST_H

#include "loom/base.h"

/* The name that is fewest edits from `given`, however many; NULL only when `count` is 0. */
const char *loom_nearest_name(const char *given, const char *const *names, size_t count);

/* Fails with LOOM_BAD_INPUT, as in: unknown key 'sed'; the nearest is 'seed'. `what` is "key"
 * there. A short list of names is given in full. */
loom_status loom_fail_unknown(loom_error *error, const char *what, const char *given,
                              const char *const *names, size_t count);

#endif
