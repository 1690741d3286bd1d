/* Times a module's tasks inside whole runs. */
#ifndef LOOM_INSTANCE_LAP_H
#define LOOM_INSTANCE_LAP_H

#include "instance/buffers.h"

/* Gives the time of each task, summed over its layers, after a warm-up. The instance must have
 * layers. It takes two runs, or a few milliseconds if that is more. */
loom_status loom_instance_lap(loom_instance *instance, const loom_buffers *buffers, int task_count,
                              double *task_ms, loom_error *error);

#endif
