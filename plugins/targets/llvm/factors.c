/* Where a multiply-add can take its factor from a lane, broadcasts of neighbouring elements share
 * one vector load. Each use emits that load again, and LLVM merges those that no store separates.
 * Only elements that the block loads anyway are touched. */
#include "llvm/emitter.h"

enum { WINDOW = 64 }; /* the bits of loom_run.loaded */

/* An index is a base, which may be NULL, plus a constant. */
static const loom_expr *split_index(const loom_expr *index, int64_t *constant) {
  *constant = 0;
  if (index->kind == LOOM_EXPR_INTEGER) {
    *constant = index->integer;
    return NULL;
  }
  if (index->kind != LOOM_EXPR_BINARY || index->binary.op != LOOM_ADD ||
      index->binary.right->kind != LOOM_EXPR_INTEGER)
    return index;
  *constant = index->binary.right->integer;
  return index->binary.left;
}

/* False for an index that comes from data, which may change within the block. */
static bool same_index(const loom_expr *a, const loom_expr *b) {
  if (a == NULL || b == NULL)
    return a == b;
  if (a->kind != b->kind)
    return false;
  if (a->kind == LOOM_EXPR_INTEGER)
    return a->integer == b->integer;
  if (a->kind == LOOM_EXPR_VARIABLE)
    return a->variable == b->variable;
  return a->kind == LOOM_EXPR_BINARY && a->binary.op == b->binary.op &&
         same_index(a->binary.right, b->binary.right) && same_index(a->binary.left, b->binary.left);
}

/* The load in a broadcast of one float from memory, or NULL. */
static const loom_expr *broadcast_load(const loom_expr *expr) {
  if (expr->kind != LOOM_EXPR_BROADCAST || expr->operand->kind != LOOM_EXPR_LOAD)
    return NULL;
  const loom_expr *load = expr->operand;
  bool plain = load->type.dtype == LOOM_FLOAT32 && load->type.lanes == 1 &&
               load->load.mask == NULL && load->load.buffer->scope != LOOM_SCOPE_REGISTER;
  return plain ? load : NULL;
}

/* The run whose window holds the load's element, which is at `*place` in it; or NULL. */
static loom_run *find_run(loom_runs *runs, const loom_expr *load, int *place) {
  int64_t constant = 0;
  const loom_expr *base = split_index(load->load.index, &constant);
  for (int i = 0; i < runs->count; i++) {
    loom_run *run = &runs->items[i];
    uint64_t distance = (uint64_t)constant - (uint64_t)run->first;
    if (distance < WINDOW && run->buffer == load->load.buffer && same_index(run->base, base)) {
      *place = (int)distance;
      return run;
    }
  }
  return NULL;
}

static void note_factor(loom_runs *runs, const loom_expr *factor) {
  const loom_expr *load = broadcast_load(factor);
  if (load == NULL)
    return;
  int place = 0;
  loom_run *run = find_run(runs, load, &place);
  if (run == NULL && runs->count < LOOM_MAX_RUNS) {
    run = &runs->items[runs->count++];
    *run = (loom_run){.buffer = load->load.buffer};
    run->base = split_index(load->load.index, &run->first);
  }
  if (run != NULL)
    run->loaded |= (uint64_t)1 << place;
}

/* It stays out of selects, whose loads may not run. */
static void note_products(loom_runs *runs, const loom_expr *expr) {
  if (expr->kind != LOOM_EXPR_BINARY)
    return;
  const loom_expr *sides[] = {expr->binary.left, expr->binary.right};
  for (int side = 0; side < 2; side++) {
    if (expr->binary.op == LOOM_MUL)
      note_factor(runs, sides[side]);
    note_products(runs, sides[side]);
  }
}

void loom_find_runs(loom_runs *runs, const loom_stmt *block) {
  if (block == NULL)
    return;
  if (block->kind == LOOM_STMT_SEQUENCE) {
    loom_find_runs(runs, block->sequence.first);
    loom_find_runs(runs, block->sequence.second);
  } else if (block->kind == LOOM_STMT_ALLOCATE) {
    loom_find_runs(runs, block->allocate.body);
  } else if (block->kind == LOOM_STMT_STORE) {
    note_products(runs, block->store.value);
  }
}

static bool is_loaded(const loom_run *run, int place) {
  return place >= 0 && place < WINDOW && (run->loaded >> place & 1) != 0;
}

/* Cuts each stretch of loaded elements into whole vectors, then halves and so on. Gives the size
 * and the start of the piece that holds `place`. */
static int find_piece(const loom_run *run, int place, int lanes, int *start) {
  int end = place;
  for (*start = place; is_loaded(run, *start - 1);)
    --*start;
  while (is_loaded(run, end))
    end++;
  while (lanes > 1 && (*start + lanes > end || *start + lanes <= place))
    if (*start + lanes > end)
      lanes /= 2;
    else
      *start += lanes;
  return lanes;
}

LLVMValueRef loom_emit_from_lane(loom_emitter *emitter, const loom_expr *broadcast) {
  const loom_expr *load = emitter->runs != NULL ? broadcast_load(broadcast) : NULL;
  int place = 0, start = 0;
  const loom_run *run = load != NULL ? find_run(emitter->runs, load, &place) : NULL;
  if (run == NULL || !is_loaded(run, place))
    return NULL;
  loom_expr piece = *load;
  piece.type.lanes = find_piece(run, place, emitter->machine->vector_bits / 32, &start);
  if (piece.type.lanes == 1)
    return NULL;
  loom_expr constant = {
      .kind = LOOM_EXPR_INTEGER, .type = {LOOM_INT64, 1}, .integer = run->first + start};
  loom_expr sum = {
      .kind = LOOM_EXPR_BINARY, .type = constant.type, .binary = {LOOM_ADD, run->base, &constant}};
  piece.load.index = run->base != NULL ? &sum : &constant;
  LLVMValueRef lane = loom_emit_integer(emitter->int32, place - start);
  return loom_emit_broadcast(
      emitter, LLVMBuildExtractElement(emitter->builder, loom_emit_load(emitter, &piece), lane, ""),
      broadcast->type.lanes);
}
