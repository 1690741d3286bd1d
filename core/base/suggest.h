/* Finds what a user meant by a misspelt name. */
#ifndef LOOM_BASE_SUGGEST_H
#define LOOM_BASE_SUGGEST_H

#include "loom/base.h"

/* The name that is fewest edits from `given`, however many; NULL only when `count` is 0. */
const char *loom_nearest_name(const char *given, const char *const *names, size_t count);

#endif
