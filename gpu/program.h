/* A batch as a list of launches, with the tables that they read.
 *
 * Tasks go through the pass in waves: every launch covers all the parts of a wave, and leaves its results in a lane of
 * scratch for the next. A pass that is one launch needs no scratch, and the whole batch is its wave. */
#ifndef HALOD_GPU_PROGRAM_H
#define HALOD_GPU_PROGRAM_H

#include "core/list.h"
#include "gpu/gpu.h"

struct call {
    enum kernel kernel;
    struct launch arguments; /* Without its pointers, which are known once the tables have a place. */
    struct geometry geometry;
    size_t first_piece;
};

struct program {
    LIST(struct call) calls;
    LIST(struct piece) pieces;
    LIST(struct view) views;
};

/* Free the program even after an error. */
struct status program_build(struct gpu *gpu, const struct batch *batch, struct program *program);
void program_free(struct program *program);

/* A task, or as much of one as fits the scratch. */
struct part {
    const struct task *task;
    struct span inputs, operands;
    struct pass_trace trace;
    int64_t scratch_offset;
};

/* The first error is kept, and later calls do nothing. */
struct wave {
    struct gpu *gpu;
    const struct pass *pass;
    struct program *program;
    LIST(struct part) parts;
    unsigned busy_lanes;
    bool may_use_scratch, wants_scratch;
    struct status status;
};

/* Cells for each part of a wave: the task's inputs or operands, or what a launch made. */
struct plane {
    enum { PLANE_NONE, PLANE_INPUTS, PLANE_OPERANDS, PLANE_SCRATCH, PLANE_OUTPUT } kind;
    int lane;
    uint32_t first_view; /* There is one for each part. */
    bool extended;       /* It has the cells beyond the array that its reader will ask for. */
    bool borrowed;       /* A launch that reads it does not let it go. */
};

/* What a launch makes of each part: a level of the pass, still with the halo of a stage along some axes. */
struct target {
    int level;
    enum dtype dtype;
    const struct stage *halo_of;
    unsigned halo_axes; /* A bit for each. */
    bool is_level;      /* These are the level's own cells, so those of the last go to the task's output. */
};

/* Begins a launch that makes `target` from `in`, and lets `in` go. The caller then sets the stage and the geometry. */
struct call *wave_add_call(struct wave *wave, enum kernel kernel, struct plane in, struct target target,
                           struct plane *out);

/* Gives the call that was added last an operand, and lets that go. */
void call_set_operand(struct wave *wave, struct call *call, struct plane operand);

/* As wave_add_call, for a launch that only reads the pass's results. */
struct call *wave_add_reduction(struct wave *wave, enum kernel kernel, struct plane in);

/* Fills the stage's rim in the results that `plane` holds. */
void wave_paint_rim(struct wave *wave, const struct stage *stage, struct plane plane);

/* Has the call find the cells beyond the array by a stage's boundaries. */
void call_set_stage(struct call *call, const struct stage *stage, struct plane in);

/* The largest extent, along each axis, of the call's pieces. */
struct region call_extent(const struct wave *wave, const struct call *call);

/* Cuts the call's pieces into tiles of `tile` cells, one for each block. */
void call_set_tiles(const struct wave *wave, struct call *call, const int64_t tile[MAX_AXES]);

/* Gives blocks about `cells` cells in whole rows, and `length` layers along `axis` if that is not the last. */
void call_set_row_tiles(const struct wave *wave, struct call *call, int64_t cells, int axis, int64_t length);

/* stages.c: adds the launches of the whole pass. */
void wave_lower(struct wave *wave);

/* Adds a cellwise stage. Given one that has a window, it gathers `target`. */
struct plane wave_add_cellwise(struct wave *wave, const struct stage *stage, struct plane in, struct plane operand,
                               struct target target);

/* windows.c: adds a stage that has a window, as if no cell were missing. `target` has no halo. */
struct plane wave_add_windowed(struct wave *wave, const struct stage *stage, struct plane in, struct target target);

/* The same for `steps` 3 x 3 means in one launch, with their rims. */
struct plane wave_add_mean3x3(struct wave *wave, const struct stage *stage, int steps, struct plane in,
                              struct target target);

#endif
