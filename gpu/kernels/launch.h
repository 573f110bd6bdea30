/* What the host hands to the kernels. C and CUDA both compile it. */
#ifndef HALOD_GPU_KERNELS_LAUNCH_H
#define HALOD_GPU_KERNELS_LAUNCH_H

#include "core/array/tap.h"
#include "core/numerics/random.h"
#include "core/numerics/summary.h"
#include "core/numerics/taps.h"

enum {
    WARP = 32,
    BLOCK_THREADS = 256,
    WORD_BYTES = 16, /* The widest load. */
    MOST_VALUES = 256,
    MOST_BOXES = 2 * MAX_AXES,
    MOST_TILE_CELLS = 1 << 15, /* A tile's cells include its halo. */
    TRANSPOSE_SIDE = 64,
    SUMMED_CELLS_BITS = 11, /* A thread of `stats` takes at most two to this power of cells. */
};

/* Cells in memory, from the one at the launch's origin. */
struct strided {
    char *data;
    int64_t stride[MAX_AXES];
};

/* Divides numbers below 2^31 by a multiplication. */
struct divisor {
    uint32_t value, multiplier, shift;
};

/* Fewer than 2^31 items of work, numbered in C order. */
struct items {
    uint32_t count;
    struct divisor along[MAX_AXES];
};

/* Part of a launch's region, cut into tiles. */
struct tiled_box {
    int64_t start[MAX_AXES]; /* From the origin. */
    int32_t extent[MAX_AXES], tile[MAX_AXES];
    uint32_t first_block;
};

struct launch {
    struct strided in, out, operands[MOST_OPERANDS];
    int64_t origin[MAX_AXES], extent[MAX_AXES]; /* Of the results. */
    int64_t array_extent[MAX_AXES];
    struct region held; /* The cells that `in` has. */
    struct items items;
    union {
        struct {
            int64_t first_number, number_stride[MAX_AXES]; /* Each cell's place in the array's C order. */
            bool aligned;                                  /* Rows may be read and written in words. */
            uint32_t spacing;                              /* Between a thread's runs, in runs. A power of two. */
        } cellwise;
        struct {
            int32_t height;
            int32_t skew; /* The cells by which the first strip starts before the origin, on a cache line. */
        } strips;
        struct {
            int64_t first_item[MAX_AXES];
        } patches;
        struct {
            struct tiled_box boxes[MOST_BOXES];
            int32_t count;
        } tiles;
        struct {
            int32_t size[MAX_AXES];
        } bins;
    };
    const struct tap *taps;
    struct summary *summary;
    struct random_source random;
    union cell values[MOST_VALUES]; /* Weights, markers and other numbers that may change without a compile. */
};

/* One of a block's segments, in shared memory. */
struct segment {
    int64_t start[MAX_AXES]; /* Its first result, from the origin. */
    const char *in;
    char *out;
    bool plain;                         /* `in` has all of its inputs, and they need no boundary. */
    int32_t first_wanted, wanted_count; /* The results that lie in the launch. */
};

enum { SEGMENT_CHUNK = 128 }; /* The most results of a segment that shared memory holds at once. */

/* A cell from each of a block's segments fills one cache line. */
#define SEGMENTS_IN_BLOCK(cell_size) (128 / (cell_size))

PORTABLE int64_t segments_shared_bytes(int64_t cell_size, int64_t window)
{
    return SEGMENTS_IN_BLOCK(cell_size) *
           ((int64_t)sizeof(struct segment) + 2 * (min64(window, SEGMENT_CHUNK) | 1) * cell_size);
}

enum {
    WIDE_RESULTS = 128,
    WIDE_GAPS = 32,
    WIDE_PITCH = WIDE_RESULTS + TAP_RUN + WIDE_GAPS - 1, /* Odd, so that a warp's items lie in different banks. */
    WIDE_TAP_BYTES = TAP_RUN * (int)(sizeof(double) + sizeof(int32_t)),
    WIDE_SHARED_BYTES = WIDE_TAP_BYTES + WIDE_PITCH * SEGMENTS_IN_BLOCK(1),
};

enum { RANKS_IN_STEP = 8, MOST_WINDOW_RUNS = 512, RANKS_SPARE_BYTES = 4 * MOST_WINDOW_RUNS + 32 * RANKS_IN_STEP };

/* The bytes for each cell of a tile: its key, its slot, its rank, and whether the window has it. */
PORTABLE int64_t ranks_shared_bytes(int64_t key_size)
{
    return key_size + 5;
}

enum { COPIES_IN_LAUNCH = 24, COPY_BLOCK_WORDS = 8 * BLOCK_THREADS };

/* Fewer than 2^31 words, of 1 to WORD_BYTES bytes. Either side may be pinned host memory. */
struct word_copy {
    char *to;
    const char *from;
    int64_t to_stride[MAX_AXES], from_stride[MAX_AXES];
    uint32_t extent[MAX_AXES], words, word_size;
};

struct copy_launch {
    struct word_copy copies[COPIES_IN_LAUNCH];
};

#endif
