/* Tells the user what a check has found. */
#ifndef LOOM_CLI_CHECK_REPORT_H
#define LOOM_CLI_CHECK_REPORT_H

#include <cJSON.h>

#include "module/check.h"

/* A line for each expected output, and one for the layers. */
void loom_verdict_print(const loom_verdict *verdict, const loom_module_info *info);
/* NULL when out of memory. */
cJSON *loom_verdict_json(const loom_verdict *verdict, const loom_module_info *info);
/* LOOM_FAILED with the likeliest cause, unless the verdict passes. */
loom_status loom_verdict_status(const loom_verdict *verdict, loom_error *error);

#endif
