/* A module that is compiled into a temporary folder, only to be run here. */
#ifndef LOOM_TRANSFORM_DRAFT_MODULE_H
#define LOOM_TRANSFORM_DRAFT_MODULE_H

#include "module/module.h"
#include "tune/tune.h"

/* Compiles the network as the job would, but quietly. Nothing is left on the disk. */
loom_status loom_draft_module_open(const loom_job *job, const loom_network *network,
                                   loom_module **module, loom_error *error);

#endif
