/* The saved model. Every error names the path. */
#ifndef LOOM_XGBOOST_MODEL_FILE_H
#define LOOM_XGBOOST_MODEL_FILE_H

#include "examples.h"

/* Replaces the file in one step. */
loom_status model_file_write(const char *path, const example *examples, size_t count,
                             loom_error *error);
/* Adds the file's examples to the set: all of them, or none. */
loom_status model_file_read(const char *path, example_set *set, loom_error *error);

#endif
