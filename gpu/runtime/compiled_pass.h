/* A pass's compiled kernels, and the running of a task on them. */
#ifndef HALOD_GPU_RUNTIME_COMPILED_PASS_H
#define HALOD_GPU_RUNTIME_COMPILED_PASS_H

#include "gpu/runtime/launches.h"

struct compiled_pass {
    struct pass_plan plan;
    struct tap *taps;   /* On the device, or NULL if no kernel reads the table. */
    bool needs_summary; /* It reduces, or may find holes that it cannot mark. */
    struct kernel kernels[];
};

/* Puts a task's launches on the compute stream. `summary` is on the device. */
struct status gpu_run_task(struct gpu *gpu, struct compiled_pass *compiled, const struct task *task,
                           struct summary *summary);

#endif
