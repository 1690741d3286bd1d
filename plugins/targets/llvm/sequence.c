/* Emits runs of stores with their instructions interleaved. A value such as exp(x) is one long
 * chain of dependent instructions, and a core looks too few instructions ahead to overlap many
 * chains that stand one after the other. */
#include "llvm/emitter.h"

static bool is_long_function(loom_unary_op op) {
  return op == LOOM_EXP || op == LOOM_LOG || op == LOOM_TANH || op == LOOM_ERF || op == LOOM_SIN ||
         op == LOOM_COS || op == LOOM_ATAN || op == LOOM_LOG1P;
}

typedef struct survey {
  const loom_buffer *stored;
  bool is_long, may_read_stored;
} survey;

static void survey_expr(const loom_expr *expr, survey *found) {
  if (expr == NULL)
    return;
  if (expr->kind == LOOM_EXPR_UNARY) {
    found->is_long |= is_long_function(expr->unary.op);
    survey_expr(expr->unary.operand, found);
  } else if (expr->kind == LOOM_EXPR_BINARY) {
    survey_expr(expr->binary.left, found);
    survey_expr(expr->binary.right, found);
  } else if (expr->kind == LOOM_EXPR_SELECT) {
    survey_expr(expr->select.condition, found);
    survey_expr(expr->select.if_true, found);
    survey_expr(expr->select.if_false, found);
  } else if (expr->kind == LOOM_EXPR_CAST || expr->kind == LOOM_EXPR_BROADCAST) {
    survey_expr(expr->operand, found);
  } else if (expr->kind == LOOM_EXPR_RAMP) {
    survey_expr(expr->ramp.base, found);
  } else if (expr->kind == LOOM_EXPR_LOAD) {
    found->may_read_stored |= expr->load.buffer == found->stored;
    survey_expr(expr->load.index, found);
    survey_expr(expr->load.mask, found);
  }
}

/* Chain c is the instructions after ends[c - 1], up to ends[c]. Takes one of each in turn. */
static void interleave(loom_emitter *emitter, LLVMValueRef before, const LLVMValueRef *ends,
                       int count) {
  LLVMValueRef next[LOOM_MAX_CHAINS];
  for (int c = 0; c < count; c++) {
    LLVMValueRef previous = c > 0 ? ends[c - 1] : before;
    next[c] = previous == ends[c] ? NULL
              : previous != NULL  ? LLVMGetNextInstruction(previous)
                                  : LLVMGetFirstInstruction(LLVMGetInsertBlock(emitter->builder));
  }
  for (bool moved = true; moved;) {
    moved = false;
    for (int c = 0; c < count; c++) {
      LLVMValueRef instruction = next[c];
      if (instruction == NULL)
        continue;
      next[c] = instruction == ends[c] ? NULL : LLVMGetNextInstruction(instruction);
      LLVMInstructionRemoveFromParent(instruction);
      LLVMInsertIntoBuilder(emitter->builder, instruction);
      moved = true;
    }
  }
}

void loom_flush_stores(loom_emitter *emitter, loom_store_run *run) {
  if (run->count == 0)
    return;
  LLVMBasicBlockRef block = LLVMGetInsertBlock(emitter->builder);
  LLVMValueRef before = LLVMGetLastInstruction(block);
  LLVMValueRef values[LOOM_MAX_CHAINS];
  LLVMValueRef ends[LOOM_MAX_CHAINS];
  for (int c = 0; c < run->count; c++) {
    values[c] = loom_emit_expr(emitter, run->stores[c]->store.value);
    ends[c] = LLVMGetLastInstruction(block);
  }
  if (LLVMGetInsertBlock(emitter->builder) == block)
    interleave(emitter, before, ends, run->count);
  for (int c = 0; c < run->count; c++)
    loom_emit_store(emitter, run->stores[c], values[c]);
  run->count = 0;
}

bool loom_defer_store(loom_emitter *emitter, loom_store_run *run, const loom_stmt *store) {
  survey found = {.stored = store->store.buffer};
  survey_expr(store->store.value, &found);
  if (!found.is_long || found.may_read_stored)
    return false;
  if (run->count == LOOM_MAX_CHAINS ||
      (run->count > 0 && run->stores[0]->store.buffer != found.stored))
    loom_flush_stores(emitter, run);
  run->stores[run->count++] = store;
  return true;
}
