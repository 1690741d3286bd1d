/* Looks up and checks what a user fixes about inputs. */
#include "graph/bindings.h"

#include <string.h>

#include "base/suggest.h"

const loom_shape *loom_bound_shape(const loom_bindings *bindings, const char *input) {
  for (int i = 0; i < bindings->shape_count; i++)
    if (strcmp(bindings->shapes[i].name, input) == 0)
      return &bindings->shapes[i].shape;
  return NULL;
}

const char *loom_bound_path(const loom_bindings *bindings, const char *input) {
  for (int i = 0; i < bindings->constant_count; i++)
    if (strcmp(bindings->constants[i].name, input) == 0)
      return bindings->constants[i].path;
  return NULL;
}

static loom_status check_name(const char *flag, const char *name, bool repeated,
                              const char *const *inputs, size_t input_count, loom_error *error) {
  if (repeated)
    return loom_fail(error, LOOM_BAD_INPUT, "%s is given twice for '%s'", flag, name);
  for (size_t i = 0; i < input_count; i++)
    if (strcmp(inputs[i], name) == 0)
      return LOOM_OK;
  return loom_fail_at(error, loom_fail_unknown(error, "input", name, inputs, input_count), "%s",
                      flag);
}

loom_status loom_bindings_check(const loom_bindings *bindings, const char *const *inputs,
                                size_t input_count, loom_error *error) {
  if (bindings->batch_size < 0)
    return loom_fail(error, LOOM_BAD_INPUT, "--batch-size must be positive");
  loom_bindings earlier = *bindings;
  for (earlier.shape_count = 0; earlier.shape_count < bindings->shape_count;
       earlier.shape_count++) {
    const char *name = bindings->shapes[earlier.shape_count].name;
    LOOM_TRY(check_name("--shape", name, loom_bound_shape(&earlier, name) != NULL, inputs,
                        input_count, error));
  }
  for (earlier.constant_count = 0; earlier.constant_count < bindings->constant_count;
       earlier.constant_count++) {
    const char *name = bindings->constants[earlier.constant_count].name;
    LOOM_TRY(check_name("--const", name, loom_bound_path(&earlier, name) != NULL, inputs,
                        input_count, error));
  }
  return LOOM_OK;
}
