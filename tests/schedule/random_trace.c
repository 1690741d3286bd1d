/* Draws steps with no regard for the rules, or for what is legal. */
#include "random.h"
#include "schedule/trace.h"

/* Steps that reshape loops come first, since marks and placements then forbid them. */
static const loom_step_kind phases[][6] = {
    {LOOM_STEP_INLINE, LOOM_STEP_FUSE_CONSUMER, LOOM_STEP_FUSE_CONSUMER, LOOM_STEP_RFACTOR,
     LOOM_STEP_SPLIT, LOOM_STEP_FUSE},
    {LOOM_STEP_SPLIT, LOOM_STEP_SPLIT, LOOM_STEP_SPLIT, LOOM_STEP_FUSE, LOOM_STEP_REORDER,
     LOOM_STEP_REORDER},
    {LOOM_STEP_COMPUTE_AT, LOOM_STEP_COMPUTE_AT, LOOM_STEP_CACHE_READ, LOOM_STEP_CACHE_WRITE,
     LOOM_STEP_PACK, LOOM_STEP_VECTORIZE},
    {LOOM_STEP_VECTORIZE, LOOM_STEP_VECTORIZE, LOOM_STEP_UNROLL, LOOM_STEP_UNROLL,
     LOOM_STEP_PARALLEL, LOOM_STEP_PACK},
    {LOOM_STEP_PREFETCH, LOOM_STEP_PREFETCH, LOOM_STEP_PREFETCH, LOOM_STEP_PREFETCH,
     LOOM_STEP_PREFETCH, LOOM_STEP_PREFETCH},
};

static int any_bit(loom_random *random, uint64_t bits) {
  for (int skip = bits != 0 ? below(random, __builtin_popcountll(bits)) : 0; skip > 0; skip--)
    bits &= bits - 1;
  return bits != 0 ? __builtin_ctzll(bits) : 0;
}

static int leaf_at(const loom_stage *stage, int position) {
  return position >= 0 && position < stage->leaf_count ? stage->leaves[position] : 0;
}

static int draw_arguments(loom_random *random, const loom_schedule *schedule, loom_step_kind kind,
                          int64_t *arguments) {
  static const int factors[] = {1, 2, 3, 4, 4, 5, 8, 8, 16};
  int order[LOOM_MAX_TENSORS];
  int number = order[below(random, loom_schedule_order(schedule, order))];
  const loom_stage *stage = schedule->stages[number];
  int position = below(random, stage->leaf_count > 0 ? stage->leaf_count : 1);
  arguments[0] = number;
  arguments[1] = leaf_at(stage, position);
  switch (kind) {
  case LOOM_STEP_SPLIT:
    arguments[2] = factors[below(random, LOOM_COUNT(factors))];
    return 3;
  case LOOM_STEP_FUSE:
    arguments[2] = leaf_at(stage, position + 1);
    return 3;
  case LOOM_STEP_REORDER:
    arguments[2] = leaf_at(stage, below(random, position + 1));
    return 3;
  case LOOM_STEP_RFACTOR:
    arguments[2] = below(random, stage->tensor.shape.rank + 1);
    return 3;
  case LOOM_STEP_PARALLEL:
  case LOOM_STEP_VECTORIZE:
    arguments[1] = leaf_at(stage, kind == LOOM_STEP_PARALLEL ? 0 : stage->leaf_count - 1);
    return 2;
  case LOOM_STEP_UNROLL:
    return stage->leaf_count > 0 && stage->loops[arguments[1]].extent <= 5 ? 2 : 0;
  case LOOM_STEP_COMPUTE_AT: {
    arguments[1] = any_bit(random, loom_stage_consumers(schedule, number));
    const loom_stage *host = schedule->stages[arguments[1]];
    if (host->placement == LOOM_PLACED_IN_LOOP && below(random, 2)) {
      arguments[1] = host->host;
      host = schedule->stages[host->host];
    }
    arguments[2] = leaf_at(host, below(random, host->leaf_count / 2 + 1));
    return 3;
  }
  case LOOM_STEP_CACHE_READ:
  case LOOM_STEP_PREFETCH:
  case LOOM_STEP_PACK:
    arguments[2] = arguments[1];
    arguments[1] = any_bit(random, loom_stage_operands(stage));
    arguments[3] = below(random, 3);
    return kind == LOOM_STEP_PACK ? 2 : kind == LOOM_STEP_CACHE_READ && arguments[3] > 0 ? 4 : 3;
  case LOOM_STEP_CACHE_WRITE:
    return 2;
  default:
    return 1;
  }
}

static void try_step(loom_random *random, const loom_compute *compute, loom_step_kind kind,
                     loom_text *trace) {
  loom_arena arena = {0};
  loom_error error;
  loom_builder builder = {.arena = &arena, .error = &error};
  loom_schedule schedule;
  loom_schedule_start(&schedule, &builder, compute);
  loom_trace_replay(&schedule, loom_text_string(trace));
  int64_t arguments[4];
  int count = draw_arguments(random, &schedule, kind, arguments);
  if (loom_schedule_apply(&schedule, kind, arguments, count)) {
    loom_text_clear(trace);
    loom_trace_write(&schedule, trace);
  }
  loom_arena_clear(&arena);
}

void random_trace(loom_random *random, const loom_compute *compute, loom_text *trace) {
  for (size_t phase = 0; phase < LOOM_COUNT(phases); phase++)
    for (int left = below(random, 14); left > 0; left--)
      try_step(random, compute, phases[phase][below(random, 6)], trace);
  /* Then anything at all, which is mostly illegal by now. */
  for (int left = 4; left > 0; left--)
    try_step(random, compute, (loom_step_kind)(1 + below(random, LOOM_STEP_KIND_COUNT - 1)), trace);
}
