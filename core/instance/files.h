/* The names of the files in a module's folder. */
#ifndef LOOM_INSTANCE_FILES_H
#define LOOM_INSTANCE_FILES_H

#define LOOM_MODULE_LIBRARY "model.so"
#define LOOM_MODULE_ARCHIVE "model.a"
#define LOOM_MODULE_HEADER "model.h"
#define LOOM_MODULE_WEIGHTS "model.weights"
#define LOOM_MODULE_MANIFEST "manifest.json"

#endif
