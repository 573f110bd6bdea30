/* The steps that a job can have. Each reads its fields and lowers itself into the plan. */
#ifndef HALOD_CORE_OPS_OPERATION_H
#define HALOD_CORE_OPS_OPERATION_H

#include "core/fields.h"
#include "core/job_spec.h"

enum { MAX_REPEAT = 1000000, MAX_WINDOW = 8191 };

/* `plan->result` describes the array as it is after the steps so far. */
struct planner {
    struct plan *plan;
    const struct file_access *files;
    bool out_of_memory;
};

enum role { ROLE_SOURCE, ROLE_FILTER, ROLE_SINK };

struct operation {
    const char *name;
    enum role role;
    const char *const *fields; /* Besides "op" and, for a filter, those that all filters have. */
    /* A filter lowers one application of itself; the caller deals with `repeat`. */
    void (*lower)(struct fields *step, struct planner *planner);
};

/* The step's operation, once its fields' names are known to be right. Else NULL. */
const struct operation *operation_read(struct fields *step);

void operation_plan(const struct operation *operation, struct fields *step, struct planner *planner);

/* Appends a stage, whose input type is the array's so far. */
void planner_add(struct planner *planner, struct stage stage);

/* Appends a conversion, if the array is not of that type already. */
void planner_convert(struct planner *planner, enum dtype dtype);

void lower_random(struct fields *step, struct planner *planner);
void lower_fill(struct fields *step, struct planner *planner);
void lower_import(struct fields *step, struct planner *planner);
void lower_mean(struct fields *step, struct planner *planner);
void lower_export(struct fields *step, struct planner *planner);

#endif
