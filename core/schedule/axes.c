/* Follows splits and fuses, forwards for extents and backwards for values. */
#include "schedule/axes.h"

#include "base/numbers.h"

void loom_derive_extents(const loom_stage *stage, const loom_shape *box,
                         int64_t extents[LOOM_MAX_LOOPS]) {
  for (int axis = 0; axis < loom_axis_count(&stage->tensor); axis++)
    extents[axis] = axis < box->rank ? box->extents[axis] : stage->loops[axis].extent;
  for (int id = 0; id < stage->loop_count; id++) {
    const loom_loop *loop = &stage->loops[id];
    if (loop->fate == LOOM_WAS_SPLIT) {
      extents[loop->child] = loom_ceil_div(extents[id], loop->factor);
      extents[loop->child + 1] = loom_least(extents[id], loop->factor);
    } else if (loop->fate != LOOM_LEAF && loop->partner < id) {
      extents[loop->child] = extents[id] * extents[loop->partner];
    }
  }
}

void loom_derive_values(loom_builder *builder, const loom_stage *stage, const int64_t *extents,
                        const loom_expr *values[LOOM_MAX_LOOPS]) {
  for (int id = stage->loop_count - 1; id >= 0; id--) {
    const loom_loop *loop = &stage->loops[id];
    switch (loop->fate) {
    case LOOM_LEAF:
      break;
    case LOOM_WAS_SPLIT:
      values[id] =
          loom_mul(builder, values[loop->child], loom_index(builder, extents[loop->child + 1]));
      values[id] = loom_add(builder, values[id], values[loop->child + 1]);
      break;
    case LOOM_WAS_OUTER:
    case LOOM_WAS_INNER:
      /* A partner of one iteration needs no division. */
      if (extents[id] == 1)
        values[id] = loom_index(builder, 0);
      else if (extents[loop->partner] == 1)
        values[id] = values[loop->child];
      else if (loop->fate == LOOM_WAS_OUTER)
        values[id] =
            loom_div(builder, values[loop->child], loom_index(builder, extents[loop->partner]));
      else
        values[id] = loom_mod(builder, values[loop->child], loom_index(builder, extents[id]));
      break;
    }
  }
}

bool loom_has_tail(const loom_stage *stage, const int64_t *extents, int loop) {
  const loom_loop *split = &stage->loops[loop];
  return split->fate == LOOM_WAS_SPLIT && extents[loop] % extents[split->child + 1] != 0;
}
