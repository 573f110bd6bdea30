/* Finds the results that the fast kernels, strips and patches, can make, and launches those kernels. */
#ifndef HALOD_GPU_RUNTIME_INTERIOR_H
#define HALOD_GPU_RUNTIME_INTERIOR_H

#include "gpu/runtime/kernel_launcher.h"

/* Launches the interior's kernel on as much of `region` as it can make, and gives that part, which may be empty. */
struct status interior_run(struct kernel_launcher launcher, const struct region *region, struct region *made);

#endif
