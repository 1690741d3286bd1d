/* The fixture of the target's tests. */
#include "fixture.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/host.h"
#include "loader/options.h"
#include "runtime/cpu.h"
#include "worker/cpu/object.h"

static const loom_hardware host = {.size = sizeof host,
                                   .family = LOOM_HARDWARE_CPU,
                                   .name = "a host",
                                   .threads = 3,
                                   .l1_bytes = 32768,
                                   .l2_bytes = 524288,
                                   .l3_bytes = 8388608};

loom_status open_target(fixture *f, const char *const *settings) {
  loom_target_close(f->target);
  f->target = NULL;
  const loom_loaded_plugin *plugin = NULL;
  loom_options *options = NULL;
  LOOM_TRY(loom_plugin_open(loom_installed_path(&f->arena, "plugins/llvm-x86.so"), &f->arena,
                            &plugin, &f->error));
  LOOM_TRY(loom_options_create(&f->arena, "target llvm-x86", plugin->about.options, NULL, &options,
                               &f->error));
  for (; settings[0] != NULL; settings += 2)
    LOOM_TRY(loom_options_set(options, settings[0], settings[1], &f->error));
  return loom_target_open((loom_choice){plugin, options}, &host, &f->target, &f->error);
}

int set_up(void **state) {
  const char *mcpu = *state;
  fixture *f = calloc(1, sizeof *f);
  assert_non_null(f);
  f->builder = (loom_builder){.arena = &f->arena, .error = &f->error};
  *state = f;
  assert_ok(open_target(f, (const char *[]){mcpu == NULL ? NULL : "mcpu", mcpu, NULL}), &f->error);
  return 0;
}

int tear_down(void **state) {
  fixture *f = *state;
  start_over(f);
  loom_target_close(f->target);
  loom_arena_clear(&f->arena);
  free(f);
  return 0;
}

static size_t bytes_of(const loom_buffer *buffer) {
  return buffer->count * loom_dtype_size(buffer->dtype);
}

static size_t whole_pages(size_t size_bytes) {
  size_t page = sysconf(_SC_PAGESIZE);
  return (size_bytes + page - 1) / page * page;
}

const loom_buffer *argument(fixture *f, loom_dtype dtype, int64_t count) {
  assert_true(f->argument_count < MAX_ARGUMENTS);
  int number = f->argument_count++;
  loom_buffer *buffer = LOOM_NEW(&f->arena, loom_buffer, 1);
  *buffer = (loom_buffer){.name = "x", .dtype = dtype, .count = count, .argument = number};
  size_t room = whole_pages(bytes_of(buffer));
  char *pages = mmap(NULL, room + whole_pages(1), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_int_equal(mprotect(pages, room, PROT_READ | PROT_WRITE), 0);
  memset(pages, 0xff, room);
  f->arguments[number].buffer = buffer;
  f->data[number] = pages + room - bytes_of(buffer);
  return buffer;
}

void *data_of(fixture *f, const loom_buffer *buffer) {
  return f->data[buffer->argument];
}

void start_over(fixture *f) {
  for (int i = 0; i < f->argument_count; i++) {
    size_t used = bytes_of(f->arguments[i].buffer), room = whole_pages(used);
    munmap((char *)f->data[i] + used - room, room + whole_pages(1));
  }
  f->argument_count = 0;
  f->body = NULL;
}

const loom_stmt *statement(fixture *f, loom_stmt made) {
  return loom_arena_copy(&f->arena, &made, sizeof made);
}

const loom_stmt *store(fixture *f, const loom_buffer *buffer, const loom_expr *index,
                       const loom_expr *value) {
  return statement(f, (loom_stmt){LOOM_STMT_STORE, .store = {buffer, index, value}});
}

const loom_stmt *sequence(fixture *f, const loom_stmt *first, const loom_stmt *second) {
  return statement(f, (loom_stmt){LOOM_STMT_SEQUENCE, .sequence = {first, second}});
}

const loom_stmt *loop(fixture *f, loom_loop_kind kind, int variable, const loom_expr *extent,
                      const loom_stmt *body) {
  return statement(
      f, (loom_stmt){LOOM_STMT_LOOP, .loop = {"i", kind, variable, INT32_MAX, extent, body}});
}

const loom_stmt *allocate(fixture *f, const loom_buffer *buffer, const loom_stmt *body) {
  return statement(f, (loom_stmt){LOOM_STMT_ALLOCATE, .allocate = {buffer, body}});
}

void append(fixture *f, const loom_stmt *stmt) {
  f->body = sequence(f, f->body, stmt);
}

const loom_expr *affine(fixture *f, int variable, int64_t stride, int64_t offset) {
  loom_builder *b = &f->builder;
  return loom_add(b, loom_mul(b, loom_variable(b, variable), loom_index(b, stride)),
                  loom_index(b, offset));
}

const loom_program *program_of(fixture *f) {
  assert_ok(f->builder.status, &f->error);
  loom_kernel kernel = {.part_count = 1, .body = f->body};
  loom_program program = {.argument_count = f->argument_count,
                          .kernel_count = 1,
                          .arguments = f->arguments,
                          .kernels = loom_arena_copy(&f->arena, &kernel, sizeof kernel)};
  return loom_arena_copy(&f->arena, &program, sizeof program);
}

loom_status build(fixture *f, const void **code, size_t *size_bytes) {
  return f->target->choice.plugin->target.build(f->target->self, program_of(f), code, size_bytes,
                                                &f->error);
}

void run_code(fixture *f, const void *code, size_t size_bytes, int64_t begin, int64_t end) {
  _Alignas(64) char scratch[4096];
  loom_object *object = NULL;
  assert_ok(loom_object_open(code, size_bytes, &object, &f->error), &f->error);
  bool runs_here = loom_cpu_lacks(f->target->info.needs, NULL) == NULL;
  if (runs_here)
    loom_object_kernel(object, 0)(f->data, begin, end, scratch);
  loom_object_close(object);
  if (!runs_here)
    skip();
}

void run_parts(fixture *f, int64_t begin, int64_t end) {
  const void *code = NULL;
  size_t size_bytes = 0;
  assert_ok(build(f, &code, &size_bytes), &f->error);
  run_code(f, code, size_bytes, begin, end);
}

void run(fixture *f) {
  run_parts(f, 0, 1);
}
