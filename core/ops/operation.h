/* The steps that a job can have. Each reads its fields and lowers itself into the plan. */
#ifndef HALOD_CORE_OPS_OPERATION_H
#define HALOD_CORE_OPS_OPERATION_H

#include "core/array/array_fields.h"
#include "core/base/fields.h"
#include "core/meaning/attributes.h"
#include "core/ops/job_spec.h"

enum { MAX_REPEAT = 1000000, MAX_WINDOW = 8191, MAX_TAPS = 65536, MOST_MODE_CELLS = 4096 };

/* `plan->result` describes the array as it is after the steps so far. */
struct planner {
    struct plan *plan;
    const struct file_access *files;
    const json_t *steps;
    bool has_output;
    const struct job_array *operands; /* Those that the steps name, as job_step_operands orders them. */
    int32_t operands_used;
    bool holds_truth, made_truth; /* The step before, and this one, made floats that are 0, 1 or missing. */
    bool out_of_memory;
};

enum role { ROLE_SOURCE, ROLE_FILTER, ROLE_OTHER, ROLE_SINK, ROLE_ALONE };

struct operation {
    const char *name;
    enum role role;
    enum effect effect;
    const char *const *fields; /* Besides "op" and, for a filter, those that all filters have. */
    /* A filter lowers one application of itself; the caller deals with `repeat`. */
    void (*lower)(struct fields *step, struct planner *planner);
};

/* The step's operation, once its fields' names are known to be right. Else NULL. */
const struct operation *operation_read(struct fields *step);

/* Takes a step that has not been checked yet too. */
enum effect step_effect(const json_t *step);

/* Whether it takes a palette's indices for numbers. */
bool step_takes_numbers(const json_t *step);

void operation_plan(const struct operation *operation, struct fields *step, struct planner *planner);

/* Appends a stage, whose input type is the array's so far. */
void planner_add(struct planner *planner, struct stage stage);

/* Moves the cells, and what describes them. */
void planner_add_remap(struct fields *step, struct planner *planner, struct remap remap, int ndim,
                       const int64_t extents[MAX_AXES]);

/* Appends a conversion, unless it would change no cell. Holes become NaN in a float, and keep their marker in an
 * integer; or they are marked as `nodata` says. */
void planner_convert(struct planner *planner, enum dtype dtype);
void planner_convert_marked(struct planner *planner, enum dtype dtype, const struct nodata *nodata);

/* Ends a pass here, and keeps its results as an operand for later stages. */
void planner_keep(struct planner *planner, int32_t which);

typedef void lowering(struct fields *step, struct planner *planner);

lowering lower_random, lower_fill;                                                            /* sources.c */
lowering lower_import, lower_export;                                                          /* files.c */
lowering lower_mean, lower_sum, lower_correlate, lower_convolve, lower_laplace, lower_stddev; /* linear.c */
lowering lower_gaussian, lower_sobel;                                                         /* separable.c */
lowering lower_minimum, lower_maximum, lower_median, lower_percentile, lower_mode;            /* rank.c */
lowering lower_map, lower_add, lower_subtract, lower_multiply, lower_divide;                  /* map.c */
lowering lower_reduce, lower_coarsen;                                                         /* merge.c */
lowering lower_cast;                                                                          /* cast.c */
lowering lower_transpose, lower_slice;                                                        /* reshape.c */
lowering lower_benchmark;                                                                     /* benchmark.c */

#endif
