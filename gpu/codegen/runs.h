/* A window as runs of cells along one axis, for gpu/kernels/ranks.cuh. */
#ifndef HALOD_GPU_CODEGEN_RUNS_H
#define HALOD_GPU_CODEGEN_RUNS_H

#include "gpu/codegen/ops.h"
#include "gpu/kernels/launch.h"

struct window_runs {
    int axis, count;
    struct window_run {
        int16_t offset[MAX_AXES], length;
    } runs[MOST_WINDOW_RUNS];
};

/* False if the window has more than MOST_WINDOW_RUNS. */
bool window_runs_find(const struct pass *pass, const struct op *op, struct window_runs *found);

#endif
