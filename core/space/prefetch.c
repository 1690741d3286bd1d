/* The rule that fetches ahead what a tiled stage would otherwise wait for. */
#include "space/rules.h"

static bool decide(loom_subject *subject, const char *name, int tensor, double odds) {
  return loom_decide_whether(subject->decider, subject->number,
                             loom_builder_name(subject->schedule->builder, "%s_%d", name, tensor),
                             odds);
}

static bool outgrows(int64_t count, int64_t cache_bytes) {
  return count * (int64_t)sizeof(float) > cache_bytes;
}

/* Whether it reads each element of a tensor for one row alone, and the rows in their order. */
static bool reads_row_by_row(const loom_subject *subject, const loom_access *access) {
  int64_t stride = loom_shape_count(&subject->stage->tensor.reduction);
  for (int axis = subject->pattern.last_axis - 1; axis >= 0; axis--) {
    if ((subject->pattern.spatial & loom_bit(axis)) == 0)
      continue;
    if (access->strides[axis] != stride)
      return false;
    stride *= subject->stage->tensor.shape.extents[axis];
  }
  return !loom_moves_along(access, subject->pattern.last_axis);
}

static void prefetch_tile(loom_subject *subject, int loop) {
  const loom_stage *stage = subject->stage;
  int64_t count = loom_shape_count(&stage->tensor.shape);
  if (stage->placement != LOOM_PLACED_AT_ROOT ||
      !outgrows(count, subject->decider->hardware->l2_bytes / 4) ||
      loom_shape_count(&stage->tensor.reduction) < 16 ||
      !decide(subject, "prefetch", stage->result, 3))
    return;
  loom_fetch_ahead(subject->schedule, subject->number, stage->result, loop);
  uint64_t finishing =
      loom_stage_inputs(subject->schedule, subject->number) & ~loom_stage_operands(stage);
  for (; finishing != 0; finishing &= finishing - 1) {
    int tensor = __builtin_ctzll(finishing);
    if (loom_shape_count(&subject->schedule->stages[tensor]->tensor.shape) >= count)
      loom_fetch_ahead(subject->schedule, subject->number, tensor, loop);
  }
}

void loom_consider_prefetching(loom_subject *subject, int constants_loop, int rows_loop,
                               int tile_loop) {
  const loom_hardware *hardware = subject->decider->hardware;
  for (int i = 0; i < subject->pattern.count; i++) {
    const loom_access *access = &subject->pattern.accesses[i];
    const loom_stage *stage = subject->stage;
    uint64_t tensor = loom_bit(access->tensor);
    /* Constants are cold in a network, and other inputs only where they are large. */
    int loop =
        (stage->packed & tensor) != 0
            ? (outgrows(access->count, 2 * hardware->l1_bytes) ? constants_loop : -1)
            : (outgrows(access->count, hardware->l2_bytes / 2) && reads_row_by_row(subject, access)
                   ? rows_loop
                   : -1);
    if (loop >= 0 && ((stage->cached | stage->prefetched) & tensor) == 0 &&
        decide(subject, "prefetch", access->tensor, 3))
      loom_fetch_ahead(subject->schedule, subject->number, access->tensor, loop);
  }
  if (tile_loop >= 0)
    prefetch_tile(subject, tile_loop);
}
