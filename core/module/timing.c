/* Benchmarks a whole module. */
#include <math.h>

#include "base/arena.h"
#include "base/clock.h"
#include "module/module.h"
#include "runtime/pages.h"

enum { MIN_SAMPLES = 3, MAX_SAMPLES = 1 << 16 };
/* A shorter sample would mostly time the clock. */
#define MIN_SAMPLE_SECONDS 20e-6
#define WARM_UP_SHARE 0.1

typedef struct timer {
  loom_module *module;
  loom_arena arena;
  loom_pages *pages;
  void **buffers; /* the inputs, then the outputs */
  double *sample_ms;
} timer;

/* Integers are 0 or 1, which suits an index into nearly anything, and a mask. */
static void fill(const loom_port *port, void *buffer, loom_random random) {
  int64_t count = loom_shape_count(&port->shape);
  for (int64_t i = 0; i < count; i++) {
    double unit = loom_random_unit(&random);
    switch (port->dtype) {
    case LOOM_FLOAT32:
      ((float *)buffer)[i] = (float)(2 * unit - 1);
      break;
    case LOOM_INT64:
      ((int64_t *)buffer)[i] = unit < 0.5;
      break;
    case LOOM_INT32:
      ((int32_t *)buffer)[i] = unit < 0.5;
      break;
    case LOOM_BOOL:
      ((uint8_t *)buffer)[i] = unit < 0.5;
      break;
    }
  }
}

static bool make_buffers(timer *self, const loom_module_info *info) {
  int count = info->input_count + info->output_count;
  self->pages = LOOM_NEW(&self->arena, loom_pages, count);
  self->buffers = LOOM_NEW(&self->arena, void *, count);
  self->sample_ms = LOOM_NEW(&self->arena, double, MAX_SAMPLES);
  if (self->pages == NULL || self->buffers == NULL || self->sample_ms == NULL)
    return false;
  for (int i = 0; i < count; i++) {
    bool is_input = i < info->input_count;
    const loom_port *port = is_input ? &info->inputs[i] : &info->outputs[i - info->input_count];
    size_t size_bytes = loom_shape_count(&port->shape) * loom_dtype_size(port->dtype);
    if (!loom_pages_map(&self->pages[i], size_bytes))
      return false;
    self->buffers[i] = self->pages[i].data;
    if (is_input)
      fill(port, self->buffers[i], loom_random_start(0, i));
  }
  return true;
}

static loom_status time_runs(timer *self, int64_t runs, double *seconds, loom_error *error) {
  const void *const *inputs = (const void *const *)self->buffers;
  void *const *outputs = self->buffers + loom_module_describe(self->module)->input_count;
  double start = loom_clock_seconds();
  for (int64_t i = 0; i < runs; i++)
    LOOM_TRY(loom_module_run(self->module, inputs, outputs, error));
  *seconds = loom_clock_seconds() - start;
  return LOOM_OK;
}

/* Also finds how many runs make a sample. */
static loom_status warm_up(timer *self, double seconds, int64_t *runs, loom_error *error) {
  double end = loom_clock_seconds() + seconds * WARM_UP_SHARE;
  double wanted = fmax(MIN_SAMPLE_SECONDS, seconds / MAX_SAMPLES), taken = 0;
  *runs = 1;
  do {
    LOOM_TRY(time_runs(self, *runs, &taken, error));
    if (taken < wanted)
      *runs *= 2;
  } while (taken < wanted || loom_clock_seconds() < end);
  return LOOM_OK;
}

static loom_status sample(timer *self, double seconds, loom_latency *latency, loom_error *error) {
  double end = loom_clock_seconds() + seconds;
  int64_t runs = 0;
  LOOM_TRY(warm_up(self, seconds, &runs, error));
  int64_t count = 0;
  while (count < MIN_SAMPLES || (count < MAX_SAMPLES && loom_clock_seconds() < end)) {
    double taken = 0;
    LOOM_TRY(time_runs(self, runs, &taken, error));
    self->sample_ms[count++] = taken * 1e3 / (double)runs;
  }
  latency->median_ms = loom_median(self->sample_ms, count);
  latency->min_ms = self->sample_ms[0];
  latency->runs = count * runs;
  return LOOM_OK;
}

loom_status loom_module_time(loom_module *module, double seconds, loom_latency *latency,
                             loom_error *error) {
  const loom_module_info *info = loom_module_describe(module);
  timer self = {.module = module};
  loom_status status = make_buffers(&self, info)
                           ? sample(&self, seconds, latency, error)
                           : loom_fail(error, LOOM_NO_MEMORY, "out of memory for the tensors");
  for (int i = 0; self.pages != NULL && i < info->input_count + info->output_count; i++)
    loom_pages_unmap(&self.pages[i]);
  loom_arena_clear(&self.arena);
  return status;
}
