/* A pass's compiled kernels, and a task's way through them. */
#ifndef HALOD_GPU_RUNTIME_PROGRAM_H
#define HALOD_GPU_RUNTIME_PROGRAM_H

#include "gpu/runtime/launches.h"

struct program {
    struct pass_plan plan;
    struct tap *taps;   /* On the device, or NULL if no kernel reads the table. */
    bool needs_summary; /* It reduces, or may find holes that it cannot mark. */
    struct kernel kernels[];
};

/* Puts a task's launches on the compute stream. `summary` is on the device. */
struct status program_run(struct gpu *gpu, struct program *program, const struct task *task, struct summary *summary);

#endif
