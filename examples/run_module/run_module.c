/* Runs a module once, and prints the start of each output. Float inputs are 1, the others 0.
 *
 *   loomtune compile --workload matmul:m=4,n=4,k=4 --output matmul/
 *   cc -Imatmul run_module.c matmul/model.a -lpthread -lm -o run_module
 *   ./run_module matmul/model.weights */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

static void check(int status) {
  if (status != MODEL_OK) {
    fprintf(stderr, "run_module: %s\n", model_error_text(status));
    exit(EXIT_FAILURE);
  }
}

static void *allocate(size_t size_bytes) {
  void *memory = calloc(size_bytes + 1, 1);
  check(memory != NULL ? MODEL_OK : MODEL_NO_RESOURCES);
  return memory;
}

static size_t float_count(const model_tensor *tensor) {
  return tensor->dtype == MODEL_FLOAT32 ? tensor->size_bytes / sizeof(float) : 0;
}

static void print(const model_tensor *tensor, const float *values) {
  printf("%s: %s[", tensor->name, tensor->dtype_name);
  for (int axis = 0; axis < tensor->rank; axis++)
    printf("%s%" PRId64, axis > 0 ? ", " : "", tensor->shape[axis]);
  printf("]");
  for (size_t i = 0; i < float_count(tensor) && i < 4; i++)
    printf(" %g", values[i]);
  printf("\n");
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: run_module MODULE/model.weights\n");
    return 2;
  }
  model_instance *model = NULL;
  check(model_create(argv[1], NULL, &model));

  model_tensor tensor;
  void **inputs = allocate(model_input_count() * sizeof(void *));
  void **outputs = allocate(model_output_count() * sizeof(void *));
  for (int i = 0; i < model_input_count(); i++) {
    check(model_input(i, &tensor));
    float *values = inputs[i] = allocate(tensor.size_bytes);
    for (size_t j = 0; j < float_count(&tensor); j++)
      values[j] = 1;
  }
  for (int i = 0; i < model_output_count(); i++) {
    check(model_output(i, &tensor));
    outputs[i] = allocate(tensor.size_bytes);
  }

  check(model_run(model, (const void *const *)inputs, outputs));

  for (int i = 0; i < model_output_count(); i++) {
    check(model_output(i, &tensor));
    print(&tensor, outputs[i]);
    free(outputs[i]);
  }
  for (int i = 0; i < model_input_count(); i++)
    free(inputs[i]);
  free(inputs);
  free(outputs);
  model_destroy(model);
  return EXIT_SUCCESS;
}
