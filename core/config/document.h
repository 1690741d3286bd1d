/* Reads a YAML file as entries. */
#ifndef LOOM_CONFIG_DOCUMENT_H
#define LOOM_CONFIG_DOCUMENT_H

#include "config/entries.h"

/* Checks the syntax and that no key is repeated, but not what the keys mean. */
loom_status loom_document_read(const char *path, loom_entries *entries, loom_error *error);

#endif
