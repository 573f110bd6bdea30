/* Fills in one kernel's arguments for a region of its results, and launches it. */
#ifndef HALOD_GPU_RUNTIME_KERNEL_LAUNCHER_H
#define HALOD_GPU_RUNTIME_KERNEL_LAUNCHER_H

#include "gpu/runtime/launches.h"

enum { MOST_CELLS = 1 << 30 }; /* In a launch that numbers them with 32 bits. */

struct kernel_launcher {
    struct gpu *gpu;
    const struct kernel_plan *plan;
    const struct module *module;
    struct launch *arguments;
    const struct kernel_views *views;
};

struct status launcher_launch(const struct kernel_launcher *launcher, struct geometry geometry);

/* Points the arguments at `region` of the results. */
void launcher_set_region(const struct kernel_launcher *launcher, const struct region *region);

/* Whether every run of `cells` from the arguments' origin can be moved in words, for rows within `extent`. */
bool launcher_is_aligned(const struct kernel_launcher *launcher, int cells, const int64_t extent[MAX_AXES]);

struct items items_of(const int64_t counts[MAX_AXES]);

#endif
