/* The rule that trades a convolution's products for additions, by Winograd's method. */
#include <math.h>

#include "base/numbers.h"
#include "schedule/sliding.h"
#include "space/rules.h"

/* For one vector through all of its passes, and for weights that come from memory. */
#define CYCLES_PER_POINT 5.0
#define WEIGHT_BYTES_PER_CYCLE 5.0

typedef struct convolution {
  double lines[2];        /* results along each direction */
  double images;          /* that share the filters */
  double inputs, outputs; /* channels */
  double filters, lanes;
  int taps;
} convolution;

/* A tile of 1 is the direct way. */
static double estimate_cycles(const convolution *c, int tile) {
  double points = pow(tile + c->taps - 1, 2);
  double rows = c->images * ceil(c->lines[0] / tile) * ceil(c->lines[1] / tile);
  double multiplying = points * rows * c->filters / c->lanes / 2;
  double fetching = points * c->filters * sizeof(float) / WEIGHT_BYTES_PER_CYCLE;
  double transforming = points * rows * (c->inputs + c->outputs) / c->lanes * CYCLES_PER_POINT;
  return fmax(multiplying, fetching) + 0.2 * fmin(multiplying, fetching) +
         (tile > 1 ? transforming : 0);
}

static convolution describe(const loom_decider *decider, int number, const loom_sliding *sliding) {
  const loom_tensor *tensor = &decider->schedule->stages[number]->tensor;
  const loom_tensor *filters = &decider->schedule->stages[sliding->filter->read.tensor]->tensor;
  double area = sliding->taps * sliding->taps;
  convolution made = {.filters = (double)loom_shape_count(&filters->shape) / area,
                      .inputs = (double)loom_shape_count(&tensor->reduction) / area,
                      .lanes = (double)decider->hardware->vector_bytes / sizeof(float),
                      .taps = sliding->taps};
  made.outputs = made.filters / made.inputs;
  for (int d = 0; d < 2; d++)
    made.lines[d] = (double)tensor->shape.extents[sliding->slides[d].position];
  made.images =
      (double)loom_shape_count(&tensor->shape) / made.lines[0] / made.lines[1] / made.outputs;
  return made;
}

void loom_consider_winograd(loom_decider *decider, int number) {
  loom_schedule *schedule = decider->schedule;
  loom_sliding sliding;
  if (!loom_find_sliding(schedule, number, &sliding))
    return;
  /* The passes need their vectors along some other axis. */
  const loom_shape *shape = &schedule->stages[number]->tensor.shape;
  if (sliding.slides[1].position == shape->rank - 1 ||
      sliding.slides[1].data_axis == sliding.data->read.rank - 1)
    return;
  convolution c = describe(decider, number, &sliding);
  loom_choices cycles = {0};
  for (int tile = 1; tile < LOOM_MAX_POINTS; tile++)
    if (tile == 1 || loom_why_no_winograd(schedule, number, tile) == NULL)
      loom_offer(&cycles, tile, estimate_cycles(&c, tile));
  loom_choices choices = loom_promising(&cycles, 2.5, 4);
  int64_t tile = loom_decide(decider, number, "winograd", &choices);
  if (tile > 1)
    loom_winograd(schedule, number, tile);
}
