/* A pass as a list of kernels. Stages are lowered to ops, and as many ops as can meet in registers or shared memory
 * make one kernel. Most passes are one kernel; the others hand cells on through scratch memory. */
#ifndef HALOD_GPU_CODEGEN_PLAN_H
#define HALOD_GPU_CODEGEN_PLAN_H

#include "core/list.h"
#include "core/pass.h"
#include "core/status.h"
#include "gpu/kernels/launch.h"

/* Where a kernel reads cells. Kernel k writes buffer FIRST_RESULTS + k. */
enum { NO_BUFFER = -1, PASS_INPUT, FIRST_OPERAND, FIRST_RESULTS = FIRST_OPERAND + MOST_OPERANDS };

/* A stage that a kernel can take as it is: a box or a separable filter has one axis, a linear filter leaves no cell
 * out, and the rim is an op of its own. */
struct op {
    struct stage stage;
    bool is_rim;
    int operand; /* The number of the stage's first among the kernel's. */
    /* The first op of a filter applies the boundaries of all the filter's axes, and has the whole stage here. */
    const struct stage *filter;
};

/* Each is a template in gpu/kernels. */
enum kernel_shape { SHAPE_CELLWISE, SHAPE_TRANSPOSE, SHAPE_BINS, SHAPE_TILES, SHAPE_DIRECT, SHAPE_SEGMENTS };

/* The constants of gpu/kernels/strips.cuh. */
struct strip_plan {
    int cells;     /* Of a lane, in each row. 0 if the kernel has no strips. */
    int axis;      /* Along which a warp walks. */
    bool shuffles; /* Else a lane loads its own halo. */
    int margin;    /* The cells that are loaded on either side of a warp's results, or without shuffles a lane's. */
    bool loops;    /* Else a strip is `unroll` rows. */
    int unroll;    /* Rows in a turn of the loop. */
    int ahead;     /* Rows whose loads are in flight. It divides `unroll`. */
    int warps;     /* In a block. */
    int tallest;   /* The most rows of a strip that loops. */
};

struct kernel_plan {
    enum kernel_shape shape;
    enum source_kind source;
    int input, operands[MOST_OPERANDS], operand_count;
    enum dtype input_dtype, dtype, operand_dtypes[MOST_OPERANDS];
    const struct bins
        *bins; /* If its input is the pass's, and that merges them. `input_dtype` is then what they give. */
    LIST(struct op) ops;
    enum reduction reduction;
    bool stores;

    int axis;                 /* Of a transposition, of segments, or of a run of bins. */
    int run_cells, runs;      /* The constants of run_cellwise. Bins have the second too. */
    unsigned tile_axes;       /* A bit for each axis along which a tile may be longer than one cell. */
    struct strip_plan strips; /* For the interior, if a second kernel makes that. */
};

struct pass_plan {
    const struct pass *pass;
    LIST(struct kernel_plan) kernels;
    int results; /* The buffer that has the pass's results. */
};

/* `stores` says whether the pass's results go to memory. Free the plan even after an error. */
struct status pass_plan_make(const struct pass *pass, bool stores, struct pass_plan *plan);
void pass_plan_free(struct pass_plan *plan);

static inline bool op_has_window(const struct op *op)
{
    return !op->is_rim && op->stage.kind >= STAGE_BOX;
}

/* BOUNDARY_WRAP along an axis where the op takes its input's cells as they are. */
static inline enum boundary op_boundary(const struct op *op, int axis)
{
    return op->filter && stage_size(op->filter, axis) > 1 ? op->filter->boundary[axis] : BOUNDARY_WRAP;
}

/* Whether the op can meet a missing cell that its result has no marker for. */
static inline bool op_counts_unmarked(const struct op *op)
{
    const struct conversion *how = &op->stage.conversion;
    return !op->is_rim && op->stage.kind == STAGE_CONVERT && !dtype_is_float(how->to) && !how->to_marker.set &&
           (dtype_is_float(how->from) || how->from_marker.set);
}

#endif
