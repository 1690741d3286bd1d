/* Writes and reads the fields of messages. */
#include "worker/wire.h"

#include <string.h>

enum { NUMBER_BYTES = 8 };

void loom_put_integer(loom_text *message, int64_t value) {
  uint8_t bytes[NUMBER_BYTES];
  for (int i = 0; i < NUMBER_BYTES; i++)
    bytes[i] = (uint8_t)((uint64_t)value >> (8 * i));
  loom_text_append(message, bytes, sizeof bytes);
}

void loom_put_real(loom_text *message, double value) {
  int64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  loom_put_integer(message, bits);
}

void loom_put_bytes(loom_text *message, loom_bytes bytes) {
  loom_put_integer(message, (int64_t)bytes.length);
  loom_text_append(message, bytes.data, bytes.length);
  loom_text_append(message, "", 1);
}

void loom_put_string(loom_text *message, const char *string) {
  loom_put_bytes(message, (loom_bytes){string, strlen(string)});
}

static const char *take(loom_reader *reader, size_t size_bytes) {
  reader->failed |= size_bytes > reader->rest.length;
  if (reader->failed)
    return NULL;
  const char *start = reader->rest.data;
  reader->rest = (loom_bytes){start + size_bytes, reader->rest.length - size_bytes};
  return start;
}

int64_t loom_get_integer(loom_reader *reader) {
  const char *bytes = take(reader, NUMBER_BYTES);
  uint64_t value = 0;
  for (int i = 0; bytes != NULL && i < NUMBER_BYTES; i++)
    value |= (uint64_t)(uint8_t)bytes[i] << (8 * i);
  return (int64_t)value;
}

int64_t loom_get_count(loom_reader *reader, int64_t limit) {
  int64_t value = loom_get_integer(reader);
  reader->failed |= value < 0 || value > limit;
  return reader->failed ? 0 : value;
}

double loom_get_real(loom_reader *reader) {
  int64_t bits = loom_get_integer(reader);
  double value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

loom_bytes loom_get_bytes(loom_reader *reader) {
  size_t length = (size_t)loom_get_count(reader, (int64_t)reader->rest.length);
  const char *data = take(reader, length + 1);
  reader->failed |= data == NULL || data[length] != '\0';
  return reader->failed ? (loom_bytes){"", 0} : (loom_bytes){data, length};
}

const char *loom_get_string(loom_reader *reader) {
  return loom_get_bytes(reader).data;
}

loom_status loom_reader_finish(const loom_reader *reader, loom_error *error) {
  if (reader->failed || reader->rest.length > 0)
    return loom_fail(error, LOOM_FAILED, "a message is malformed");
  return LOOM_OK;
}
