/* What launches.c and interior.c share. */
#ifndef HALOD_GPU_RUNTIME_RUN_H
#define HALOD_GPU_RUNTIME_RUN_H

#include "gpu/runtime/launches.h"

enum { MOST_CELLS = 1 << 30 }; /* In a launch that numbers them with 32 bits. */

struct run {
    struct gpu *gpu;
    const struct kernel_plan *plan;
    const struct module *module;
    struct launch *arguments;
    const struct kernel_views *views;
};

struct status run_launch(const struct run *run, struct geometry geometry);

/* Points the arguments at `region` of the results. */
void run_set_region(const struct run *run, const struct region *region);

/* Whether every run of `cells` from the arguments' origin can be moved in words, for rows within `extent`. */
bool run_is_aligned(const struct run *run, int cells, const int64_t extent[MAX_AXES]);

struct items items_of(const int64_t counts[MAX_AXES]);

/* Launches the interior's kernel on as much of `region` as it can make, and gives that part, which may be empty. */
struct status interior_run(struct run run, const struct region *region, struct region *made);

#endif
