/* Bytes as text, in the standard alphabet of RFC 4648 with padding. */
#ifndef LOOM_BASE_BASE64_H
#define LOOM_BASE_BASE64_H

#include "base/text.h"

void loom_base64_encode(const void *data, size_t size_bytes, loom_text *text);
/* The length of the text for so many bytes. */
size_t loom_base64_length(size_t size_bytes);
/* False unless the text holds exactly so many bytes. */
bool loom_base64_decode(const char *text, void *data, size_t size_bytes);

#endif
