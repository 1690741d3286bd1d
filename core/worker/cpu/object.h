/* Loads a relocatable ELF object that needs no library into this process. */
#ifndef LOOM_WORKER_CPU_OBJECT_H
#define LOOM_WORKER_CPU_OBJECT_H

#include "loom/program.h"

typedef struct loom_object loom_object;

/* Copies the bytes. */
loom_status loom_object_open(const void *bytes, size_t size_bytes, loom_object **object,
                             loom_error *error);
void loom_object_close(loom_object *object);
/* The function "kernel_`index`", or NULL. It can be called until the object is closed. */
loom_kernel_function *loom_object_kernel(const loom_object *object, int index);

#endif
