/* The rule that computes a stage piece by piece, inside the parts of the stage that it serves. */
#include <math.h>

#include "lower/lower.h"
#include "space/rules.h"

/* Between a core and the cache that it shares: for data that it streams in, and for data that it
 * writes out and reads back. */
#define STREAMED_BYTES_PER_CYCLE 32.0
#define PARKED_BYTES_PER_CYCLE 12.0
#define BARRIER_CYCLES 1000.0

static double tensor_bytes(const loom_tensor *tensor) {
  double bytes = 0;
  for (int c = 0; c < tensor->component_count; c++)
    bytes += (double)loom_shape_count(&tensor->shape) * (double)loom_dtype_size(tensor->dtypes[c]);
  return bytes;
}

double loom_upstream_bytes(const loom_schedule *schedule, int number) {
  int order[LOOM_MAX_TENSORS];
  uint64_t needed = loom_stage_operands(schedule->stages[number]);
  double bytes = 0;
  for (int i = loom_schedule_order(schedule, order) - 1; i >= 0; i--) {
    int result = schedule->stages[order[i]]->result;
    if ((needed & loom_bit(result)) == 0)
      continue;
    needed |= loom_stage_inputs(schedule, order[i]);
    bytes += tensor_bytes(&schedule->stages[result]->tensor);
  }
  return bytes;
}

/* The stage at the root in whose outermost loop all of the consumers run, or -1. */
static int common_host(const loom_schedule *schedule, int number) {
  int result = schedule->stages[number]->result;
  int host = -1;
  for (uint64_t left = loom_stage_consumers(schedule, number); left != 0; left &= left - 1) {
    const loom_stage *consumer = schedule->stages[__builtin_ctzll(left)];
    int outermost =
        consumer->placement == LOOM_PLACED_IN_LOOP ? consumer->host : __builtin_ctzll(left);
    if (host >= 0 && host != outermost)
      return -1;
    host = outermost;
  }
  if (host < 0 || schedule->stages[result]->tensor.role == LOOM_ROLE_OUTPUT)
    return -1;
  const loom_stage *stage = schedule->stages[host];
  bool finishes =
      stage->finish != NULL && (loom_about(stage->finish)->tensors & loom_bit(result)) != 0;
  bool is_parallel =
      stage->leaf_count > 0 && stage->loops[stage->leaves[0]].kind == LOOM_LOOP_PARALLEL;
  return is_parallel && !finishes ? host : -1;
}

/* What the parts read again and again, of the operands that do not stay in the core's own cache. */
static double bytes_read_again(const loom_subject *subject, const loom_shape *box) {
  const loom_shape *whole = &subject->stage->tensor.shape;
  double bytes = 0;
  for (int i = 0; i < subject->pattern.count; i++) {
    const loom_access *access = &subject->pattern.accesses[i];
    double size_bytes = (double)access->count * sizeof(float);
    double passes = 1;
    for (int axis = 0; axis < box->rank; axis++)
      if (!loom_moves_along(access, axis))
        passes *= ceil((double)whole->extents[axis] / (double)box->extents[axis]);
    if (size_bytes > (double)subject->decider->hardware->l2_bytes / 4)
      bytes += (passes - 1) * size_bytes;
  }
  return bytes;
}

/* Of the operands that the host reads too, so that a part would fetch them once for both. */
static double bytes_shared(const loom_subject *subject, int host) {
  double bytes = 0;
  for (uint64_t left =
           loom_stage_operands(subject->stage) & loom_stage_inputs(subject->schedule, host);
       left != 0; left &= left - 1)
    bytes += tensor_bytes(&subject->schedule->stages[__builtin_ctzll(left)]->tensor);
  return bytes;
}

/* Weighs the traffic and the barrier that it saves against the work that is done twice or by too
 * few threads. */
static double odds_of_inside(const loom_subject *subject, int host, const loom_shape *box,
                             double parts) {
  const loom_tensor *tensor = &subject->stage->tensor;
  double l2_bytes = (double)subject->decider->hardware->l2_bytes;
  double threads = subject->threads;
  double share = (double)loom_shape_count(box) / (double)loom_shape_count(&tensor->shape);
  double work =
      loom_point_count(tensor) / subject->lanes * (tensor->reduction.rank > 0 ? 0.5 : 1.5);
  double lost = work * fmax(0, share * ceil(parts / threads) * threads - 1) +
                bytes_read_again(subject, box) / STREAMED_BYTES_PER_CYCLE;
  double bytes = tensor_bytes(tensor) + loom_upstream_bytes(subject->schedule, subject->number) +
                 bytes_shared(subject, host) / 2;
  bool nearer = bytes > l2_bytes / 2 && share * tensor_bytes(tensor) <= l2_bytes;
  double saved = (nearer        ? bytes
                  : threads > 1 ? bytes / 4
                                : 0) /
                     PARKED_BYTES_PER_CYCLE +
                 (threads - 1) * BARRIER_CYCLES;
  double doubt = 0.02 * work + 100;
  /* In a tie it goes inside, as only then can its producers follow. */
  saved += 0.1 * doubt;
  return fmin(8, fmax(0.03, pow((saved + doubt) / (lost + doubt), 2)));
}

void loom_consider_placing(loom_subject *subject) {
  loom_schedule *schedule = subject->schedule;
  int host = common_host(schedule, subject->number);
  if (host < 0 || schedule->builder->status != LOOM_OK)
    return;
  int loop = schedule->stages[host]->leaves[0];
  loom_shape box = loom_box_if_inside(schedule, subject->number, host, loop);
  double parts = (double)schedule->stages[host]->loops[loop].extent;
  if (parts == 1 || !loom_decide_whether(subject->decider, subject->number, "inside",
                                         odds_of_inside(subject, host, &box, parts)))
    return;
  loom_compute_at(schedule, subject->number, host, loop);
  subject->threads = 1;
  subject->box = box;
  loom_find_pattern(schedule, subject->number, &box, &subject->pattern);
}
