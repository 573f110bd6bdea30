/* What a kernel is made of, and the facts about it that choose the kernel's shape. */
#ifndef HALOD_GPU_CODEGEN_OPS_H
#define HALOD_GPU_CODEGEN_OPS_H

#include "core/plan/pass.h"

/* An op is a stage in the simple form that a kernel takes: a box or a separable filter has one axis, a linear filter
 * skips no cells, and a rim is an op of its own. */
struct op {
    struct stage stage;
    bool is_rim;
    /* Whether its results are the Pairs of gpu/kernels/stages.cuh. ARITHMETIC_ZEROED makes those, and
     * ARITHMETIC_RESCALE without an operand makes them cells again. */
    bool gives_pairs;
    unsigned bounded_axes; /* A bit for each axis along which it applies its stage's boundary. */
    int operand;           /* The number of the stage's first operand among the kernel's. */
    /* Conversions for the operand to go through. With them, a filter can put back cells from the kernel's own input. */
    const struct stage *prefix;
    int prefix_count;
};

/* How the GPU runs a kind of stage that has taps. */
struct gpu_filter {
    const char *function; /* In gpu/kernels/filters.cuh. It takes the taps, and then the flags that it asks for here. */
    bool takes_can_miss, takes_skips;
    const char *scan;  /* In the same file, for a box that is too long to list. */
    int most_listed;   /* The most taps that the source lists one by one. */
    int tap_cost;      /* Roughly, the instructions for each tap. */
    bool uses_float64; /* Even on float32 cells, so it needs twice the registers. */
};

extern const struct gpu_filter gpu_filters[STAGE_KINDS];

static inline bool op_has_window(const struct op *op)
{
    return !op->is_rim && stage_has_window(&op->stage);
}

/* BOUNDARY_WRAP along an axis where the op takes its input's cells as they are. */
static inline enum boundary op_boundary(const struct op *op, int axis)
{
    return op->bounded_axes >> axis & 1 ? op->stage.boundary[axis] : BOUNDARY_WRAP;
}

/* Whether the op can meet a missing cell that its result has no marker for. */
static inline bool op_counts_unmarked(const struct op *op)
{
    const struct conversion *how = &op->stage.conversion;
    return !op->is_rim && op->stage.kind == STAGE_CONVERT && !dtype_is_float(how->to) && !how->to_marker.set &&
           (dtype_is_float(how->from) || how->from_marker.set);
}

/* The bytes of one result. */
static inline int64_t op_cell_size(const struct op *op)
{
    return dtype_size(op->stage.dtype) << op->gives_pairs;
}

/* The cells of an op's window. */
int op_tap_count(const struct op *op);
struct tap op_tap(const struct pass *pass, const struct op *op, int number);

/* A general kernel's source lists the taps of a small window one by one. For a larger one, the kernel scans segments if
 * it is a box, and otherwise reads the pass's table of taps. */
bool op_is_listed(const struct op *op);
bool op_is_scanned(const struct op *op);

/* Roughly, the instructions for one result. */
int op_cost(const struct op *op);

/* A kernel's `own` ops, followed by `more` that the planner is trying out on it. */
struct ops {
    const struct op *own, *more;
    int own_count, count;
};

static inline const struct op *op_at(const struct ops *ops, int at)
{
    return at < ops->own_count ? &ops->own[at] : &ops->more[at - ops->own_count];
}

/* NULL if there is none. */
const struct op *first_window(const struct ops *ops);

/* The halo that the windows of some ops need, when one runs after another. */
struct halo {
    int windows;
    unsigned axes;
    int32_t before[MAX_AXES], after[MAX_AXES];
    int32_t reach[MAX_AXES]; /* With each window taken as far on both sides as on its longer one. */
    int64_t widest;          /* The largest cell that enters a window. */
};

/* See `interleave` for `channels`. */
struct halo halo_of(const struct ops *ops, int channels);

static inline int halo_span(const struct halo *halo, int axis)
{
    return halo->before[axis] + halo->after[axis];
}

/* A fast kernel takes a last axis of a few channels, and the axis before it, as one long row. This converts offsets in
 * the array into those that it sees. With no channels, they stay as they are. */
static inline void interleave(int channels, int32_t offsets[MAX_AXES])
{
    if (channels > 0) {
        offsets[LAST_AXIS] = offsets[ROW_AXIS] * channels;
        offsets[ROW_AXIS] = 0;
    }
}

#endif
