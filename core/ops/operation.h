/* The steps that a job can have. Each reads its fields and lowers itself into the plan. */
#ifndef HALOD_CORE_OPS_OPERATION_H
#define HALOD_CORE_OPS_OPERATION_H

#include "core/meaning/attributes.h"
#include "core/ops/planner.h"

enum role { ROLE_SOURCE, ROLE_FILTER, ROLE_OTHER, ROLE_SINK, ROLE_ALONE };

struct operation {
    const char *name;
    enum role role;
    enum effect effect;
    const char *const *fields; /* Besides "op" and, for a filter, those that all filters have. */
    /* A filter lowers one application of itself; the caller deals with `repeat`. */
    void (*lower)(struct fields *step, struct planner *planner);
    /* A row of core/plan/window_filters.h has these in place of `lower`. */
    void (*lower_row)(struct fields *step, struct planner *planner, const struct operation *row);
    enum stage_kind stage;
    int32_t most_taps; /* Of a filter on keys. */
};

/* Finds the step's operation and checks the names of its fields. NULL after an error. */
const struct operation *operation_read(struct fields *step);

/* Chooses whether an import keeps a palette's indices or expands them to colours. Rank filters keep the indices. Other
 * steps need the colours, unless they treat the indices as numbers. The steps need not have been checked yet. */
int default_palette(const json_t *steps);

/* Lowers a step, with its `repeat`, and updates the array's attributes to match. */
void operation_plan(const struct operation *operation, struct fields *step, struct planner *planner);

typedef void lowering(struct fields *step, struct planner *planner);

lowering lower_random, lower_fill;                                              /* sources.c */
lowering lower_import, lower_export;                                            /* files.c */
lowering lower_mean, lower_sum, lower_correlate, lower_convolve, lower_laplace; /* linear.c */
lowering lower_gaussian, lower_sobel;                                           /* separable.c */
lowering lower_minimum, lower_maximum, lower_median, lower_percentile;          /* rank.c */
lowering lower_map, lower_add, lower_subtract, lower_multiply, lower_divide;    /* map.c */
lowering lower_reduce, lower_coarsen;                                           /* binning.c */
lowering lower_cast;                                                            /* cast.c */
lowering lower_transpose, lower_slice;                                          /* reshape.c */
lowering lower_benchmark;                                                       /* benchmark.c */

/* These lower a row of core/plan/window_filters.h, over the taps of a size, radius or footprint. */
void lower_float_filter(struct fields *step, struct planner *planner, const struct operation *row); /* linear.c */
void lower_key_filter(struct fields *step, struct planner *planner, const struct operation *row);   /* rank.c */

#endif
