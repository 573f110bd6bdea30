/* A pass as a list of kernels. Stages are lowered to ops, and as many ops as can meet in registers or shared memory
 * make one kernel. Most passes are one kernel; the others hand cells on through scratch memory. */
#ifndef HALOD_GPU_CODEGEN_PLAN_H
#define HALOD_GPU_CODEGEN_PLAN_H

#include "core/base/list.h"
#include "core/base/status.h"
#include "gpu/codegen/interior.h"
#include "gpu/kernels/launch.h"

/* Where a kernel reads cells. Kernel k writes buffer FIRST_RESULTS + k. */
enum { NO_BUFFER = -1, PASS_INPUT, FIRST_OPERAND, FIRST_RESULTS = FIRST_OPERAND + MOST_OPERANDS };

/* Each is a template in gpu/kernels. */
enum kernel_shape {
    SHAPE_CELLWISE,
    SHAPE_TRANSPOSE,
    SHAPE_BINS,
    SHAPE_TILES,
    SHAPE_RANKS,
    SHAPE_LINES,
    SHAPE_DIRECT,
    SHAPE_SEGMENTS,
    SHAPE_WIDE,
};

struct kernel_plan {
    enum kernel_shape shape;
    enum source_kind source;
    int input, operands[MOST_OPERANDS], operand_count;
    enum dtype input_dtype, dtype, operand_dtypes[MOST_OPERANDS];
    bool takes_pairs, gives_pairs; /* Of `input_dtype` and of `dtype`. */
    /* Set if the kernel reads the pass's input, and the source merges bins. `input_dtype` is then the merged cells'
     * type. */
    const struct bins *bins;
    LIST(struct op) ops;
    enum reduction reduction;
    bool stores;

    int axis;                      /* Of a transposition, of lines, segments, a wide window, or of a run of bins. */
    int run_cells, runs;           /* The constants of run_cellwise. Bins use `runs` too. */
    unsigned tile_axes;            /* A bit for each axis along which a tile may be longer than one cell. */
    struct interior_plan interior; /* The plan of the second, fast kernel, if there is one. */
};

struct pass_plan {
    const struct pass *pass;
    int64_t shared_bytes; /* The most that the device gives a block. */
    LIST(struct kernel_plan) kernels;
    int results; /* The buffer that has the pass's results. */
};

/* `stores` says whether the pass's results go to memory. Free the plan even after an error. */
struct status pass_plan_make(const struct pass *pass, bool stores, int64_t shared_bytes, struct pass_plan *plan);
void pass_plan_free(struct pass_plan *plan);

static inline int64_t kernel_input_size(const struct kernel_plan *kernel)
{
    return dtype_size(kernel->bins ? kernel->bins->dtype : kernel->input_dtype) << kernel->takes_pairs;
}

static inline int64_t kernel_output_size(const struct kernel_plan *kernel)
{
    return dtype_size(kernel->dtype) << kernel->gives_pairs;
}

#endif
