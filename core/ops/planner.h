/* The state of a job's planning, and the calls with which a step appends its stages to the plan. */
#ifndef HALOD_CORE_OPS_PLANNER_H
#define HALOD_CORE_OPS_PLANNER_H

#include "core/array/array_fields.h"
#include "core/base/fields.h"
#include "core/ops/job_spec.h"

enum { MAX_REPEAT = 1000000, MAX_WINDOW = 8191, MAX_TAPS = 65536, MOST_MODE_CELLS = 4096 };

/* `plan->result` describes the array as it is after the steps so far. */
struct planner {
    struct plan *plan;
    const struct file_access *files;
    int palette; /* What an import does with a palette by default, given the steps after it. */
    bool has_output;
    const struct job_array *operands; /* The arrays that the steps name, in job_step_operands' order. */
    int32_t operands_used;
    /* Whether the step before, and this one, made floats that stand for booleans: 0, 1 or missing. */
    bool holds_truth, made_truth;
    bool out_of_memory;
};

/* Appends a stage, whose input type is the array's so far. */
void planner_add(struct planner *planner, struct stage stage);

/* Appends a slice or a transposition, and applies it to the array's shape and attributes. */
void planner_add_remap(struct fields *step, struct planner *planner, struct remap remap, int ndim,
                       const int64_t extents[MAX_AXES]);

/* These append a conversion, unless it would change no cell. With the first, holes become NaN in a float and keep their
 * marker in an integer. The second marks them as `nodata` says. */
void planner_convert(struct planner *planner, enum dtype dtype);
void planner_convert_marked(struct planner *planner, enum dtype dtype, const struct nodata *nodata);

/* Ends a pass here, and keeps its results as an operand for later stages. */
void planner_keep(struct planner *planner, int32_t which);

/* Lists the keys of a map's `arrays`, or as many as fit. They are sorted, so storing the request cannot reorder
 * them. */
size_t sorted_array_names(json_t *arrays, const char *names[MOST_OPERANDS]);

#endif
