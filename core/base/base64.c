/* Three bytes make four digits. */
#include "base/base64.h"

#include <string.h>

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void loom_base64_encode(const void *data, size_t size_bytes, loom_text *text) {
  const unsigned char *bytes = data;
  for (size_t start = 0; start < size_bytes; start += 3) {
    uint32_t bits = 0;
    for (size_t i = 0; i < 3; i++)
      bits = bits << 8 | (start + i < size_bytes ? bytes[start + i] : 0);
    char group[] = "====";
    for (size_t i = 0; i < 4 && start + i <= size_bytes; i++)
      group[i] = digits[bits >> (18 - 6 * i) & 63];
    loom_text_append(text, group, 4);
  }
}

size_t loom_base64_length(size_t size_bytes) {
  return (size_bytes + 2) / 3 * 4;
}

bool loom_base64_decode(const char *text, void *data, size_t size_bytes) {
  if (strlen(text) != loom_base64_length(size_bytes))
    return false;
  unsigned char *bytes = data;
  for (size_t start = 0; start < size_bytes; start += 3, text += 4) {
    uint32_t bits = 0;
    for (size_t i = 0; i < 4; i++) {
      const char *digit = strchr(digits, text[i]);
      if (start + i <= size_bytes ? digit == NULL : text[i] != '=')
        return false;
      bits = bits << 6 | (digit == NULL ? 0 : (uint32_t)(digit - digits));
    }
    for (size_t i = 0; i < 3 && start + i < size_bytes; i++)
      bytes[start + i] = (unsigned char)(bits >> (16 - 8 * i));
  }
  return true;
}
