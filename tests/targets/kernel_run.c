/* Loads an object and calls its kernels. */
#include "kernel_run.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "worker/cpu/object.h"

static size_t whole_pages(size_t size_bytes) {
  size_t page = sysconf(_SC_PAGESIZE);
  return (size_bytes + page - 1) / page * page;
}

void *guarded_map(size_t size_bytes) {
  size_t room = whole_pages(size_bytes);
  char *pages = mmap(NULL, room + whole_pages(1), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || (room > 0 && mprotect(pages, room, PROT_READ | PROT_WRITE) != 0))
    abort();
  memset(pages, 0xff, room);
  return pages + room - size_bytes;
}

void guarded_unmap(void *data, size_t size_bytes) {
  size_t room = whole_pages(size_bytes);
  munmap((char *)data + size_bytes - room, room + whole_pages(1));
}

loom_status run_here(const kernel_run *run, void *const *arguments, loom_error *error) {
  loom_object *object = NULL;
  LOOM_TRY(loom_object_open(run->code.data, run->code.length, &object, error));
  void *scratch = guarded_map(run->scratch_bytes);
  for (const kernel_call *call = run->calls; call < run->calls + run->call_count; call++) {
    memset(scratch, 0xff, run->scratch_bytes);
    loom_object_kernel(object, (int)call->kernel)(arguments, call->begin, call->end, scratch);
  }
  guarded_unmap(scratch, run->scratch_bytes);
  loom_object_close(object);
  return LOOM_OK;
}
