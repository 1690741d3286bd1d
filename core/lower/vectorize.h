/* Turns an innermost loop, whose iterations are independent, into vector statements. */
#ifndef LOOM_LOWER_VECTORIZE_H
#define LOOM_LOWER_VECTORIZE_H

#include "lower/stmt.h"

/* False where the lanes would take different branches. */
bool loom_can_vectorize(const loom_stmt *loop);
/* The loop's extent must be a constant. */
const loom_stmt *loom_vectorize_loop(loom_builder *builder, loom_knowledge *known,
                                     const loom_stmt *loop);

#endif
