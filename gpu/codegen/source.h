/* Writes a kernel's CUDA source, which instantiates a template of gpu/kernels. It is made of halod's own names and of
 * numbers, and never of a caller's text. */
#ifndef HALOD_GPU_CODEGEN_SOURCE_H
#define HALOD_GPU_CODEGEN_SOURCE_H

#include "gpu/codegen/plan.h"

struct kernel_source {
    const char *name; /* Of the kernel's function. */
    char *text;       /* The caller frees it. NULL if memory ran out. */
};

/* Also fills in the values that the kernel reads from its launch; they are the same with and without `strips`. */
struct kernel_source kernel_source(const struct pass *pass, const struct kernel_plan *kernel, bool strips,
                                   union cell values[MOST_VALUES]);

struct kernel_source copy_kernel_source(void);

#endif
