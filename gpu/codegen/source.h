/* Writes a kernel's CUDA source, which instantiates a template of gpu/kernels. It is made of halod's own names and of
 * numbers, and never of a caller's text. */
#ifndef HALOD_GPU_CODEGEN_SOURCE_H
#define HALOD_GPU_CODEGEN_SOURCE_H

#include "gpu/codegen/plan.h"

struct kernel_source {
    const char *name; /* Of the kernel's function. */
    char *text;       /* The caller frees it. NULL if memory ran out. */
};

/* The general kernel, or the one for the interior. Also fills in the values that it reads from its launch. */
struct kernel_source kernel_source(const struct pass *pass, const struct kernel_plan *kernel, bool interior,
                                   union cell values[MOST_VALUES]);

struct kernel_source copy_kernel_source(void);

#endif
