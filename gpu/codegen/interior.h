/* Plans the fast kernel for the results that no edge of the array touches. */
#ifndef HALOD_GPU_CODEGEN_INTERIOR_H
#define HALOD_GPU_CODEGEN_INTERIOR_H

#include "gpu/codegen/ops.h"

enum interior_kind { INTERIOR_NONE, INTERIOR_STRIPS, INTERIOR_PATCHES };

/* The constants of gpu/kernels/strips.cuh. */
struct strip_plan {
    int axis;      /* The axis along which a warp walks. */
    bool shuffles; /* Lanes get their halos by shuffles. Otherwise each loads its own. */
    bool loops;    /* If false, a strip is just `unroll` rows. */
    int unroll;    /* Rows in one iteration of the loop. */
    int ahead;     /* Rows whose loads are in flight. It divides `unroll`. */
    int tallest;   /* The most rows of a strip that loops. */
};

enum patch_method {
    PATCH_BY_STAGES,  /* All inputs are loaded, and go through one stage after another. */
    PATCH_BY_TAPS,    /* All results take one tap after another, so only the inputs near that tap need registers. */
    PATCH_BY_NETWORK, /* The results of a rank filter share their sorting. */
};

enum { MOST_PATCH_CELLS = 64, MOST_NETWORK_TAPS = 169 };

/* The constants of gpu/kernels/patches.cuh. */
struct patch_plan {
    enum patch_method method;
    int32_t extent[MAX_AXES];
    unsigned whole_axes; /* A bit for each short axis that a patch spans. The source resolves its boundary. */
    /* The axis along which a block's warps follow each other, to share their halos in its cache; or -1. */
    int stack_axis;
};

/* Axes and offsets here are as `interleave` gives them. */
struct interior_plan {
    enum interior_kind kind;
    int channels;
    int cells;  /* The cells that a lane loads and stores at once. */
    int margin; /* The cells that are loaded on either side of a row of results. */
    int warps;  /* In a block. */
    struct strip_plan strips;
    struct patch_plan patches;
};

/* Whether an array is worth the time that a kernel of its own takes to compile. */
static inline bool is_worth_compiling(const struct shape *shape)
{
    return shape_cells(shape) >= 1 << 14;
}

struct interior_plan choose_interior(const struct ops *ops, const struct shape *shape);

#endif
