/* A job whose import names several variables has a plan for each, and all export into one file. */
#ifndef HALOD_CORE_OPS_VARIABLES_H
#define HALOD_CORE_OPS_VARIABLES_H

#include "core/ops/job_spec.h"

/* As job_spec_plan, but the import may list several variables. Those may differ in their axes, so the filters' axes are
 * then not written into `request`. */
struct status job_spec_plan_variables(json_t *request, struct job_spec *spec, const struct job_array *arrays,
                                      const struct file_access *files, struct plan *plan);

#endif
