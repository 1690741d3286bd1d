/* Runs the tests' kernels on another architecture. A request is a kernel_run and the arguments'
 * bytes; the answer is an error's text or "", and the arguments' bytes afterwards. */
#include <stdlib.h>
#include <string.h>

#include "base/process.h"
#include "kernel_run.h"

static void *guarded_copy(loom_bytes bytes) {
  return memcpy(guarded_map(bytes.length), bytes.data, bytes.length);
}

static void respond(void *context, const void *request, size_t size_bytes, loom_text *answer) {
  (void)context;
  loom_reader reader = {.rest = {request, size_bytes}};
  kernel_run run = {.code = loom_get_bytes(&reader)};
  run.scratch_bytes = (size_t)loom_get_integer(&reader);
  loom_bytes listed = loom_get_bytes(&reader);
  kernel_call *calls = guarded_copy(listed);
  run.calls = calls;
  run.call_count = listed.length / sizeof *calls;
  loom_bytes given[MAX_ARGUMENTS];
  void *arguments[MAX_ARGUMENTS];
  int64_t count = loom_get_count(&reader, MAX_ARGUMENTS);
  for (int64_t i = 0; i < count; i++) {
    given[i] = loom_get_bytes(&reader);
    arguments[i] = guarded_copy(given[i]);
  }
  loom_error error;
  bool ran = loom_reader_finish(&reader, &error) == LOOM_OK &&
             run_here(&run, arguments, &error) == LOOM_OK;
  loom_put_string(answer, ran ? "" : error.text);
  for (int64_t i = 0; i < count; i++) {
    loom_put_bytes(answer, (loom_bytes){arguments[i], given[i].length});
    guarded_unmap(arguments[i], given[i].length);
  }
  guarded_unmap(calls, listed.length);
}

int main(void) {
  loom_error error;
  return loom_serve(respond, NULL, &error) == LOOM_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
