/* Draws the inputs that a task's candidates are checked and timed on. */
#ifndef LOOM_WORKER_INPUTS_H
#define LOOM_WORKER_INPUTS_H

#include "worker/exam.h"

/* Fills every placeholder. Each `draw` gives other values. */
void loom_inputs_draw(const loom_exam *exam, int draw, bool positive);

#endif
