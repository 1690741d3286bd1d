/* Expands unrolled and vector loops, with a copy of the code for each tail. */
#ifndef LOOM_LOWER_EXPAND_H
#define LOOM_LOWER_EXPAND_H

#include "lower/stmt.h"

const loom_stmt *loom_expand(loom_builder *builder, const loom_stmt *kernel);

#endif
