/* The steps that change one stage's loops. */
#include <string.h>

#include "base/numbers.h"
#include "schedule/actions.h"

enum { MAX_UNROLL = 256 };

static const char *const no_room = "the stage has too many loops";

static const char *why_marked(const loom_loop *loop) {
  static const char *const reasons[] = {[LOOM_LOOP_PARALLEL] = "it is already parallel",
                                        [LOOM_LOOP_UNROLLED] = "it is already unrolled",
                                        [LOOM_LOOP_VECTOR] = "it is already a vector"};
  return reasons[loop->kind];
}

static const char *why_fixed(const loom_loop *loop) {
  return loop->caches_writes ? "it caches writes" : why_marked(loop);
}

static int add_loop(loom_stage *stage, const loom_loop *parent, const char *name, int64_t extent) {
  stage->loops[stage->loop_count] =
      (loom_loop){.name = name, .extent = extent, .axes = parent->axes, .reduces = parent->reduces};
  return stage->loop_count++;
}

const char *loom_do_split(loom_schedule *schedule, loom_stage *stage, const loom_step *step) {
  loom_loop *loop = &stage->loops[step->arguments[1]];
  int64_t factor = step->arguments[2];
  if (factor < 1)
    return "the factor must be positive";
  if (why_fixed(loop) != NULL)
    return why_fixed(loop);
  if (stage->loop_count + 2 > LOOM_MAX_LOOPS)
    return no_room;
  loop->fate = LOOM_WAS_SPLIT;
  loop->factor = factor;
  loop->child = add_loop(stage, loop, loom_builder_name(schedule->builder, "%s0", loop->name),
                         loom_ceil_div(loop->extent, factor));
  add_loop(stage, loop, loom_builder_name(schedule->builder, "%s1", loop->name),
           loom_least(loop->extent, factor));
  int position = loom_leaf_position(stage, (int)step->arguments[1]);
  int *leaf = &stage->leaves[position];
  memmove(leaf + 1, leaf, (size_t)(stage->leaf_count++ - position) * sizeof *leaf);
  leaf[0] = loop->child;
  leaf[1] = loop->child + 1;
  return NULL;
}

const char *loom_do_fuse(loom_schedule *schedule, loom_stage *stage, const loom_step *step) {
  int outer_id = (int)step->arguments[1];
  int inner_id = (int)step->arguments[2];
  loom_loop *outer = &stage->loops[outer_id];
  loom_loop *inner = &stage->loops[inner_id];
  int position = loom_leaf_position(stage, outer_id);
  if (loom_leaf_position(stage, inner_id) != position + 1)
    return "the second loop is not just inside it";
  if (outer->reduces != inner->reduces)
    return "only one of the loops reduces";
  if (why_fixed(outer) != NULL || why_fixed(inner) != NULL)
    return "one of the loops is already marked";
  if (stage->loop_count == LOOM_MAX_LOOPS)
    return no_room;
  if ((double)outer->extent * (double)inner->extent > 4.0 * LOOM_MAX_ELEMENTS)
    return "the fused loop would be too long";
  const char *name = loom_builder_name(schedule->builder, "%s_%s", outer->name, inner->name);
  outer->child = inner->child = add_loop(stage, outer, name, outer->extent * inner->extent);
  stage->loops[outer->child].axes |= inner->axes;
  outer->fate = LOOM_WAS_OUTER;
  outer->partner = inner_id;
  inner->fate = LOOM_WAS_INNER;
  inner->partner = outer_id;
  int *leaf = &stage->leaves[position];
  memmove(leaf, leaf + 1, (size_t)(--stage->leaf_count - position) * sizeof *leaf);
  leaf[0] = outer->child;
  return NULL;
}

const char *loom_do_reorder(loom_schedule *schedule, loom_stage *stage, const loom_step *step) {
  (void)schedule;
  uint64_t moved = 0;
  for (int i = 1; i < step->argument_count; i++) {
    if (moved & loom_bit((int)step->arguments[i]))
      return "a loop is named twice";
    moved |= loom_bit((int)step->arguments[i]);
  }
  int next = 1;
  for (int position = 0; position < stage->leaf_count; position++)
    if (moved & loom_bit(stage->leaves[position]))
      stage->leaves[position] = (int)step->arguments[next++];
  return NULL;
}

static const char *mark(loom_stage *stage, const loom_step *step, loom_loop_kind kind,
                        int64_t longest) {
  loom_loop *loop = &stage->loops[step->arguments[1]];
  if (why_marked(loop) != NULL)
    return why_marked(loop);
  if (loop->reduces && kind != LOOM_LOOP_UNROLLED)
    return "it reduces, so rfactor it first";
  if (loop->extent > longest)
    return "it is too long, so split it first";
  loop->kind = kind;
  return NULL;
}

const char *loom_do_parallel(loom_schedule *schedule, loom_stage *stage, const loom_step *step) {
  (void)schedule;
  return mark(stage, step, LOOM_LOOP_PARALLEL, INT64_MAX);
}

const char *loom_do_vectorize(loom_schedule *schedule, loom_stage *stage, const loom_step *step) {
  (void)schedule;
  return mark(stage, step, LOOM_LOOP_VECTOR, LOOM_MAX_LANES);
}

const char *loom_do_unroll(loom_schedule *schedule, loom_stage *stage, const loom_step *step) {
  (void)schedule;
  return mark(stage, step, LOOM_LOOP_UNROLLED, MAX_UNROLL);
}

const char *loom_do_cache_read(loom_schedule *schedule, loom_stage *stage, const loom_step *step) {
  int tensor = (int)step->arguments[1];
  int64_t read = step->argument_count > 3 ? step->arguments[3] : 0;
  loom_operand operand;
  if (stage->cached & loom_bit(tensor))
    return "that tensor is already cached";
  if (!loom_find_operand(schedule->builder, stage, tensor, read, &operand))
    return "the stage does not read that tensor in one place";
  stage->cached |= loom_bit(tensor);
  stage->cache_reads[tensor] = (int8_t)read;
  stage->cache_loops[tensor] = (int8_t)step->arguments[2];
  return NULL;
}

const char *loom_do_cache_write(loom_schedule *schedule, loom_stage *stage, const loom_step *step) {
  (void)schedule;
  loom_loop *loop = &stage->loops[step->arguments[1]];
  if (loop->caches_writes)
    return "it already caches writes";
  loop->caches_writes = true;
  return NULL;
}

const char *loom_do_pack(loom_schedule *schedule, loom_stage *stage, const loom_step *step) {
  int tensor = (int)step->arguments[1];
  if (schedule->stages[tensor]->tensor.role != LOOM_ROLE_CONSTANT)
    return "that tensor is not a constant";
  if ((loom_stage_operands(stage) & loom_bit(tensor)) == 0)
    return "the stage does not read that tensor";
  stage->packed |= loom_bit(tensor);
  return NULL;
}

const char *loom_do_prefetch(loom_schedule *schedule, loom_stage *stage, const loom_step *step) {
  int tensor = (int)step->arguments[1];
  if (tensor != stage->result &&
      (loom_stage_inputs(schedule, (int)step->arguments[0]) & loom_bit(tensor)) == 0)
    return "the stage neither reads nor writes that tensor";
  stage->prefetched |= loom_bit(tensor);
  stage->prefetch_loops[tensor] = (int8_t)step->arguments[2];
  return NULL;
}
