/* Loops and branches, and the machine code of register tiles. */
#include <elf.h>

#include <llvm-c/Core.h>
#include <llvm-c/Disassembler.h>
#include <llvm-c/Object.h>
#include <llvm-c/Target.h>

#include "fixture.h"

/* A matmul of 2 x 2 register tiles. A tile has `rows` rows of `vectors` vectors. */
typedef struct tiling {
  int rows, vectors, lanes, unroll;
} tiling;

#define DEPTH 64

/* v0 * stride0 + v1 * stride1 + offset, in the order that lowering gives. */
static const loom_expr *place(fixture *f, int v0, int stride0, int v1, int stride1, int offset) {
  loom_builder *b = &f->builder;
  return loom_add(b, loom_add(b, affine(f, v0, stride0, 0), affine(f, v1, stride1, 0)),
                  loom_index(b, offset));
}

static void add_matmul(fixture *f, tiling t) {
  loom_builder *b = &f->builder;
  int width = t.vectors * t.lanes, m = 2 * t.rows, n = 2 * width;
  const loom_buffer *left = argument(f, LOOM_FLOAT32, m * DEPTH);
  const loom_buffer *right = argument(f, LOOM_FLOAT32, DEPTH * n);
  const loom_buffer *product = argument(f, LOOM_FLOAT32, m * n);
  loom_buffer *tile = LOOM_NEW(&f->arena, loom_buffer, 1);
  *tile = (loom_buffer){"tile", LOOM_FLOAT32, LOOM_SCOPE_REGISTER, .count = t.rows * width};
  const loom_stmt *clear = NULL, *update = NULL, *write = NULL;
  for (int step = 0; step < t.unroll * t.rows * t.vectors; step++) {
    int k = step / (t.rows * t.vectors), row = step / t.vectors % t.rows;
    int column = step % t.vectors * t.lanes;
    const loom_expr *slot = loom_index(b, row * width + column);
    const loom_expr *sum = loom_load_lanes(b, tile, slot, t.lanes, NULL, false);
    const loom_expr *x =
        loom_load(b, left, place(f, 0, t.rows * DEPTH, 2, t.unroll, row * DEPTH + k));
    const loom_expr *y = loom_load_lanes(
        b, right, place(f, 1, width, 2, t.unroll * n, k * n + column), t.lanes, NULL, false);
    const loom_expr *term = loom_mul(b, loom_broadcast(b, x, t.lanes), y);
    update = sequence(f, update, store(f, tile, slot, loom_add(b, sum, term)));
    if (k > 0)
      continue;
    clear = sequence(f, clear, store(f, tile, slot, loom_broadcast(b, loom_real(b, 0), t.lanes)));
    write = sequence(f, write,
                     store(f, product, place(f, 0, t.rows * n, 1, width, row * n + column), sum));
  }
  update = loop(f, LOOM_LOOP_SERIAL, 2, loom_index(b, DEPTH / t.unroll), update);
  const loom_stmt *body = allocate(f, tile, sequence(f, clear, sequence(f, update, write)));
  body = loop(f, LOOM_LOOP_SERIAL, 1, loom_index(b, 2), body);
  f->body = loop(f, LOOM_LOOP_PARALLEL, 0, loom_index(b, 2), body);
}

static void register_tiles_multiply_matrices(void **state) {
  static const tiling tilings[] = {{6, 2, 8, 4}, {3, 1, 5, 1}, {2, 2, 13, 2}, {2, 3, 1, 1},
                                   {5, 4, 4, 4}, {3, 1, 3, 2}, {2, 2, 4, 8}};
  fixture *f = *state;
  loom_random random = loom_random_start(1, 0);
  for (const tiling *t = tilings; t < tilings + LOOM_COUNT(tilings); t++) {
    start_over(f);
    add_matmul(f, *t);
    /* Small whole numbers, so that every sum is exact. */
    for (int input = 0; input < 2; input++)
      for (int i = 0; i < f->arguments[input].buffer->count; i++)
        ((float *)f->data[input])[i] = (float)loom_random_below(&random, 17) - 8;
    run_parts(f, 0, 2);
    const float *left = f->data[0], *right = f->data[1], *product = f->data[2];
    int n = 2 * t->vectors * t->lanes;
    for (int i = 0; i < 2 * t->rows * n; i++) {
      float sum = 0;
      for (int k = 0; k < DEPTH; k++)
        sum += left[i / n * DEPTH + k] * right[k * n + i % n];
      assert_true(product[i] == sum);
    }
  }
}

static int count_in_section(LLVMSectionIteratorRef section, const char *triple, const char *part,
                            const char *other) {
  LLVMDisasmContextRef reader = LLVMCreateDisasm(triple, NULL, 0, NULL, NULL);
  uint8_t *bytes = (uint8_t *)LLVMGetSectionContents(section);
  int count = 0;
  for (size_t at = 0, size = LLVMGetSectionSize(section); at < size;) {
    char line[128];
    size_t length = LLVMDisasmInstruction(reader, bytes + at, size - at, at, line, sizeof line);
    assert_true(length > 0);
    count += strstr(line, part) != NULL && strstr(line, other) != NULL;
    at += length;
  }
  LLVMDisasmDispose(reader);
  return count;
}

/* The instructions whose text has both parts. */
static int count_instructions(const void *code, size_t size_bytes, const char *part,
                              const char *other) {
  const char *triple = ((const Elf64_Ehdr *)code)->e_machine == EM_AARCH64 ? "aarch64" : "x86_64";
  LLVMInitializeAllDisassemblers();
  LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(code, size_bytes, "", false);
  char *message = NULL;
  LLVMBinaryRef object = LLVMCreateBinary(buffer, NULL, &message);
  assert_non_null(object);
  LLVMSectionIteratorRef section = LLVMObjectFileCopySectionIterator(object);
  int count = 0;
  for (; !LLVMObjectFileIsSectionIteratorAtEnd(object, section); LLVMMoveToNextSection(section))
    if (LLVMGetSectionName(section) != NULL && strcmp(LLVMGetSectionName(section), ".text") == 0)
      count += count_in_section(section, triple, part, other);
  LLVMDisposeSectionIterator(section);
  LLVMDisposeBinary(object);
  LLVMDisposeMemoryBuffer(buffer);
  return count;
}

static void tiles_that_fit_the_registers_do_not_spill(void **state) {
  static const struct {
    const char *mcpu, *vector;
    tiling tiling;
  } rows[] = {
      {"haswell", "%ymm", {6, 2, 8, 1}},          {"haswell", "%ymm", {4, 3, 8, 4}},
      {"znver3", "%ymm", {6, 2, 8, 4}},           {"znver3", "%ymm", {4, 3, 8, 1}},
      {"znver3", "%ymm", {4, 3, 8, 8}},           {"znver3", "%ymm", {6, 1, 5, 2}},
      {"skylake-avx512", "%zmm", {14, 2, 16, 2}}, {"znver4", "%zmm", {6, 4, 16, 4}},
      {"skylake-avx512", "%zmm", {8, 1, 13, 2}},
  };
  fixture *f = *state;
  for (size_t i = 0; i < LOOM_COUNT(rows); i++) {
    tiling t = rows[i].tiling;
    assert_ok(open_target(f, (const char *[]){"mcpu", rows[i].mcpu, NULL}), &f->error);
    start_over(f);
    add_matmul(f, t);
    const void *code = NULL;
    size_t size_bytes = 0;
    assert_ok(build(f, &code, &size_bytes), &f->error);
    int fused = count_instructions(code, size_bytes, "vfmadd", rows[i].vector);
    int spills = count_instructions(code, size_bytes, "(%rsp", "mm");
    if (fused != t.rows * t.vectors * t.unroll || spills != 0)
      fail_msg("row %zu has %d FMAs and %d vector accesses to the stack", i, fused, spills);
  }
}

static const loom_stmt *increment(fixture *f, const loom_buffer *counts, const loom_expr *at) {
  loom_builder *b = &f->builder;
  return store(f, counts, at, loom_add(b, loom_load(b, counts, at), loom_index(b, 1)));
}

static void neon_tiles_take_their_factors_from_lanes_and_do_not_spill(void **state) {
  static const char *const cores[] = {"cortex-a53", "cortex-a72", "neoverse-n1", "neoverse-v2"};
  static const tiling tilings[] = {{5, 4, 4, 4}, {4, 5, 4, 4}, {7, 3, 4, 4}, {8, 2, 4, 4}};
  fixture *f = *state;
  for (size_t i = 0; i < LOOM_COUNT(cores) * LOOM_COUNT(tilings); i++) {
    tiling t = tilings[i % LOOM_COUNT(tilings)];
    const char *core = cores[i / LOOM_COUNT(tilings)];
    assert_ok(open_target(f, (const char *[]){"mcpu", core, NULL}), &f->error);
    start_over(f);
    add_matmul(f, t);
    const void *code = NULL;
    size_t size_bytes = 0;
    assert_ok(build(f, &code, &size_bytes), &f->error);
    int by_last_lane = count_instructions(code, size_bytes, "fmla", ".s[3]");
    int spills = count_instructions(code, size_bytes, "[sp", "\tq");
    if (by_last_lane != t.rows * t.vectors || spills != 0)
      fail_msg("%d x %d on %s has %d FMAs by lane 3, and %d vector accesses to the stack", t.rows,
               t.vectors, core, by_last_lane, spills);
  }
}

/* The factors end where their memory does, and one in the middle is not wanted. */
static void factors_from_lanes_load_no_other_element(void **state) {
  fixture *f = *state;
  loom_builder *b = &f->builder;
  for (int count = 1; count <= 11; count++) {
    start_over(f);
    const loom_buffer *factors = argument(f, LOOM_FLOAT32, count);
    const loom_buffer *output = argument(f, LOOM_FLOAT32, 4 * count);
    for (int i = 0; i < count; i++) {
      ((float *)data_of(f, factors))[i] = (float)i;
      const loom_expr *factor = loom_load(b, factors, loom_index(b, i == 5 ? 0 : i));
      append(f, store(f, output, loom_index(b, 4 * i),
                      loom_mul(b, loom_broadcast(b, factor, 4),
                               loom_broadcast(b, loom_real(b, 3), 4))));
    }
    run(f);
    for (int i = 0; i < 4 * count; i++)
      assert_true(((float *)data_of(f, output))[i] == (i / 4 == 5 ? 0 : 3.0F * (float)(i >> 2)));
  }
}

/* Neighbours share a load only under one condition: here those from 4 on have another. */
static void padded_factors_come_from_lanes_too(void **state) {
  enum { COUNT = 6 };
  fixture *f = *state;
  loom_builder *b = &f->builder;
  const loom_buffer *factors = argument(f, LOOM_FLOAT32, COUNT + 4);
  const loom_buffer *output = argument(f, LOOM_FLOAT32, 3 * COUNT * 4);
  for (int i = 0; i < COUNT + 4; i++)
    ((float *)data_of(f, factors))[i] = (float)i;
  for (int i = 0; i < COUNT; i++) {
    const loom_expr *inside = loom_less(b, loom_variable(b, 0), loom_index(b, i < 4 ? 2 : 1));
    const loom_expr *factor =
        loom_select(b, inside, loom_load(b, factors, affine(f, 0, COUNT, i)), loom_real(b, -1));
    append(f,
           store(f, output, affine(f, 0, 4 * (int64_t)COUNT, 4 * (int64_t)i),
                 loom_mul(b, loom_broadcast(b, factor, 4), loom_broadcast(b, loom_real(b, 3), 4))));
  }
  f->body = loop(f, LOOM_LOOP_SERIAL, 0, loom_index(b, 3), f->body);
  const void *code = NULL;
  size_t size_bytes = 0;
  assert_ok(build(f, &code, &size_bytes), &f->error);
  assert_int_equal(count_instructions(code, size_bytes, "fmul", ".s[3]"), 1);
  run(f);
  for (int i = 0; i < 3 * COUNT * 4; i++)
    assert_true(((float *)data_of(f, output))[i] ==
                (i / 4 < COUNT + 4 ? 3.0F * (float)(i >> 2) : -3));
}

static void loops_run_their_range_and_nothing_when_it_is_empty(void **state) {
  fixture *f = *state;
  loom_builder *b = &f->builder;
  const loom_buffer *counts = argument(f, LOOM_INT64, 8);
  memset(data_of(f, counts), 0, 8 * sizeof(int64_t));
  const loom_expr *i = loom_variable(b, 0);
  const loom_stmt *once = increment(f, counts, i);
  const loom_stmt *never = loop(f, LOOM_LOOP_SERIAL, 1, loom_index(b, 0), once);
  const loom_stmt *sometimes = loop(f, LOOM_LOOP_SERIAL, 1, affine(f, 0, 2, -6), once);
  const loom_stmt *either =
      statement(f, (loom_stmt){LOOM_STMT_BRANCH,
                               .branch = {loom_less(b, i, loom_index(b, 2)), once, sometimes}});
  f->body = loop(f, LOOM_LOOP_PARALLEL, 0, loom_index(b, 8), sequence(f, never, either));
  run_parts(f, 1, 6);
  run_parts(f, 7, 7);
  static const int64_t expected[] = {0, 1, 0, 0, 2, 4, 0, 0};
  assert_memory_equal(data_of(f, counts), expected, sizeof expected);
}

static void a_malformed_program_is_refused(void **state) {
  static const loom_buffer stray = {.dtype = LOOM_INT64, .scope = LOOM_SCOPE_REGISTER, .count = 1};
  fixture *f = *state;
  loom_builder *b = &f->builder;
  const loom_buffer *counts = argument(f, LOOM_INT64, 1);
  const loom_expr *zero = loom_index(b, 0);
  const loom_expr future = {.kind = (loom_expr_kind)15, .type = {LOOM_INT64, 1}};
  const struct {
    const loom_stmt *body;
    const char *message;
  } rows[] = {
      {store(f, counts, zero, &future), "unknown kind of expression"},
      {statement(f, (loom_stmt){.kind = (loom_stmt_kind)7}), "unknown kind of statement"},
      {store(f, counts, zero, loom_variable(b, 3)), "a variable outside its loop"},
      {store(f, &stray, zero, zero), "neither an argument nor allocated"},
      {loop(f, LOOM_LOOP_VECTOR, 0, zero, NULL), "not serial"},
  };
  for (size_t i = 0; i < LOOM_COUNT(rows); i++) {
    const void *code = NULL;
    size_t size_bytes = 0;
    f->body = rows[i].body;
    assert_int_equal(build(f, &code, &size_bytes), LOOM_UNSUPPORTED);
    assert_contains(f->error.text, rows[i].message);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST_ON_EACH_CPU(register_tiles_multiply_matrices),
      TEST_ON(tiles_that_fit_the_registers_do_not_spill, "native"),
      TEST_ON_ARM(neon_tiles_take_their_factors_from_lanes_and_do_not_spill, "native"),
      TEST_ON_ARM(factors_from_lanes_load_no_other_element, "native"),
      TEST_ON_ARM(padded_factors_come_from_lanes_too, "native"),
      TEST(loops_run_their_range_and_nothing_when_it_is_empty),
      TEST(a_malformed_program_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
