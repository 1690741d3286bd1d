/* Option values, checked against a schema. */
#ifndef LOOM_LOADER_OPTIONS_H
#define LOOM_LOADER_OPTIONS_H

#include "base/arena.h"
#include "loom/plugin.h"

/* Starts with the defaults of `schema` and `extra`. Each ends in NULL, may be NULL, and is
 * borrowed for the options' life. `owner` names them in errors, as in "strategy evolutionary". */
loom_status loom_options_create(loom_arena *arena, const char *owner,
                                const loom_option *const *schema, const loom_option *const *extra,
                                loom_options **options, loom_error *error);
/* Copies the value. An unknown name or a bad value is LOOM_BAD_INPUT, with the nearest valid one.
 */
loom_status loom_options_set(loom_options *options, const char *name, const char *value,
                             loom_error *error);

/* Whether two names are the same but for `_` and `-`. */
bool loom_names_match(const char *a, const char *b);
/* The option's index, or -1. */
int loom_options_find(const loom_options *options, const char *name);

/* Every option, in the schemas' order. */
int loom_options_count(const loom_options *options);
const loom_option *loom_options_option(const loom_options *options, int index);
/* As written; NULL for one that has no value. */
const char *loom_options_value(const loom_options *options, int index);

#endif
