/* Memory that is freed all at once. */
#ifndef LOOM_BASE_ARENA_H
#define LOOM_BASE_ARENA_H

#include <stdarg.h>

#include "loom/base.h"

#define LOOM_COUNT(array) (sizeof(array) / sizeof(array)[0])

/* Ready for use when zeroed. One thread at a time. */
typedef struct loom_arena {
  struct loom_arena_block *blocks;
  size_t held_bytes;
  size_t cap_bytes; /* 0 for no cap */
} loom_arena;

/* Zeroed room for `count` items, aligned to 16 bytes; NULL past the cap or out of memory. */
void *loom_arena_alloc(loom_arena *arena, size_t count, size_t item_bytes);
void *loom_arena_copy(loom_arena *arena, const void *data, size_t size_bytes);
char *loom_arena_format(loom_arena *arena, const char *format, ...) LOOM_PRINTF(2, 3);
char *loom_arena_vformat(loom_arena *arena, const char *format, va_list arguments);
/* Frees one item early, if it is large enough to have a block of its own. The newer it is, the
 * sooner it is found. */
void loom_arena_release(loom_arena *arena, void *item, size_t size_bytes);
/* Frees everything, and leaves the arena ready for use. */
void loom_arena_clear(loom_arena *arena);

#define LOOM_NEW(arena, type, count) ((type *)loom_arena_alloc(arena, count, sizeof(type)))

#endif
