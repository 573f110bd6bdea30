/* Cuts one kernel's work into blocks, and launches it. */
#ifndef HALOD_GPU_RUNTIME_LAUNCHES_H
#define HALOD_GPU_RUNTIME_LAUNCHES_H

#include "gpu/runtime/modules.h"

/* A kernel_plan, compiled. */
struct kernel {
    const struct kernel_plan *plan;
    struct variant {
        struct module *module;
        struct launch arguments; /* With all that is the same in every launch. */
    } general, interior;         /* The second has no module unless the plan has an interior. */
};

/* A view that the kernel does not use has no data. */
struct kernel_views {
    struct view in, out, operands[MOST_OPERANDS];
};

/* Makes `region` of the kernel's results, on the compute stream. */
struct status kernel_run(struct gpu *gpu, struct kernel *kernel, const struct kernel_views *views,
                         const struct region *region);

#endif
