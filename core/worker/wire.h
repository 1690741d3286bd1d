/* The fields of a message. A number is 64 little-endian bits. Bytes are their length, themselves,
 * and a 0, so that text can be used where it lies. */
#ifndef LOOM_WORKER_WIRE_H
#define LOOM_WORKER_WIRE_H

#include "base/text.h"

typedef struct loom_bytes {
  const char *data;
  size_t length;
} loom_bytes;

static inline loom_bytes loom_bytes_of(const loom_text *text) {
  return (loom_bytes){text->data, text->length};
}

void loom_put_integer(loom_text *message, int64_t value);
void loom_put_real(loom_text *message, double value);
void loom_put_bytes(loom_text *message, loom_bytes bytes);
void loom_put_string(loom_text *message, const char *string);

/* A failure sticks, and harmless values follow it: check once, at the end. */
typedef struct loom_reader {
  loom_bytes rest;
  bool failed;
} loom_reader;

int64_t loom_get_integer(loom_reader *reader);
/* Fails outside [0, limit]. */
int64_t loom_get_count(loom_reader *reader, int64_t limit);
double loom_get_real(loom_reader *reader);
/* These two borrow from the message. */
loom_bytes loom_get_bytes(loom_reader *reader);
const char *loom_get_string(loom_reader *reader);
/* Fails unless the whole message was read, and read well. */
loom_status loom_reader_finish(const loom_reader *reader, loom_error *error);

#endif
