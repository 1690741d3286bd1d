/* Works out a stage's axes from its leaf loops. Arrays are indexed by loop. */
#ifndef LOOM_SCHEDULE_AXES_H
#define LOOM_SCHEDULE_AXES_H

#include "schedule/schedule.h"

/* Fills in every loop's extent, for computing a box of this shape. */
void loom_derive_extents(const loom_stage *stage, const loom_shape *box,
                         int64_t extents[LOOM_MAX_LOOPS]);

/* Fills in every loop's value from those of the leaves. */
void loom_derive_values(loom_builder *builder, const loom_stage *stage, const int64_t *extents,
                        const loom_expr *values[LOOM_MAX_LOOPS]);

/* Whether the loop was split unevenly, so that its value can pass its extent. */
bool loom_has_tail(const loom_stage *stage, const int64_t *extents, int loop);

#endif
