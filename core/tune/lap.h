/* Times a module's tasks inside whole runs. */
#ifndef LOOM_TUNE_LAP_H
#define LOOM_TUNE_LAP_H

#include "module/module.h"

/* Gives the time of each task, summed over its layers, after a warm-up. The module's buffers must
 * be bound. It takes two runs, or a few milliseconds if that is more. */
void loom_lap_time(loom_module *module, int layer_count, int task_count, double *task_ms);

#endif
