/* loomtune-builder: lowers and compiles candidates, where a crash or a hang does no harm. */
#include <stdio.h>

#include "base/process.h"
#include "measure/order.h"

typedef struct builder {
  loom_arena arena;
  loom_target *target; /* NULL until the first message has opened it */
} builder;

static void respond(void *context, const void *request, size_t size_bytes, loom_text *answer) {
  builder *self = context;
  loom_bytes message = {request, size_bytes};
  loom_text build = {0};
  loom_error error = {"the target gave no reason"};
  loom_status status = self->target == NULL
                           ? loom_opening_follow(message, &self->arena, &self->target, &error)
                           : loom_order_fill(message, self->target, &build, &error);
  loom_delivery_write(status, &error, loom_bytes_of(&build), answer);
  loom_text_clear(&build);
}

int main(void) {
  builder self = {0};
  loom_error error;
  loom_status status = loom_serve(respond, &self, &error);
  if (status != LOOM_OK)
    (void)fprintf(stderr, "loomtune-builder: %s\n", error.text);
  loom_target_close(self.target);
  loom_arena_clear(&self.arena);
  return status == LOOM_OK ? 0 : 1;
}
