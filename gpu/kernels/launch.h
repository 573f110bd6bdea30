/* What the host hands to the kernels. C and CUDA both compile it. */
#ifndef HALOD_GPU_KERNELS_LAUNCH_H
#define HALOD_GPU_KERNELS_LAUNCH_H

#include "core/pass.h"
#include "core/summary.h"
#include "core/view.h"

/* The kernels for the types of one filter follow each other. */
#define REAL_KERNELS(X, name) X(name##_f32) X(name##_f64)
#define KEY_KERNELS(X, name) X(name##_u8) X(name##_u16) X(name##_u32) X(name##_u64)
// clang-format off
#define ALL_KERNELS(X) \
    X(copy_words) X(fill_cells) X(random_cells) X(convert_cells) X(combine_cells) X(turn_cells) X(summarize_cells) \
    X(checksum_cells) X(least_of_taps) X(rank_of_few) X(rank_of_few_wide) X(rank_of_some) X(rank_of_some_wide) \
    X(rank_by_counting) REAL_KERNELS(X, mean3x3_once) REAL_KERNELS(X, mean3x3_few) REAL_KERNELS(X, mean3x3_many) \
    REAL_KERNELS(X, box_plane) REAL_KERNELS(X, box_axis) REAL_KERNELS(X, box_segments) \
    REAL_KERNELS(X, box_row_segments) REAL_KERNELS(X, weigh_plane) REAL_KERNELS(X, weigh_axis) \
    REAL_KERNELS(X, correlate) REAL_KERNELS(X, spread) KEY_KERNELS(X, least_plane) KEY_KERNELS(X, least_segments) \
    KEY_KERNELS(X, least_row_segments)
// clang-format on

enum {
    WARP = 32,
    BLOCK_THREADS = 256,
    WORD_BYTES = 16,       /* The widest load. */
    NETWORK_THREADS = 128, /* Few, so that each may have many registers. */
    FEW_TAPS = 9,
    MEAN3X3_WARPS = 4,
    MEAN3X3_THREADS = MEAN3X3_WARPS * WARP,
    MEAN3X3_FEW_STEPS = 4,
    MEAN3X3_MOST_STEPS = 10,
};

/* Views in a launch's table that do not overlap. */
struct span {
    uint32_t first;
    uint32_t count : 31;
    uint32_t unwrapped : 1; /* Along a wrapping axis they hold the cells beyond the array under their own indices. */
};

/* One launch covers many pieces: blockIdx.y picks the piece, and blockIdx.x a tile of it. */
struct piece {
    struct view out; /* A reduction has only its region. */
    struct span in, operand;
};

/* How a kernel finds the cells that it asks for beyond the array. */
struct edges {
    int64_t extent[MAX_AXES];
    enum boundary boundary[MAX_AXES];
    union cell pad;
};

struct launch {
    const struct piece *pieces;
    const struct view *views;
    const struct tap *taps;
    int32_t tile[MAX_AXES];
    struct edges edges;
    struct stage stage;
    struct source source;
    int32_t axis, steps;
    struct summary *summary;
};

/* The lanes at either end of a warp that only carry the halo of `steps` 3 x 3 means. */
PORTABLE int mean3x3_halo_lanes(int steps, int64_t cell_size)
{
    return (int)ceil_div(steps, WORD_BYTES / cell_size);
}

/* For each lane of box_row_segments: where its segment lies, and then a row of a square that is turned. */
struct row_segment {
    const char *in;
    char *out;
    int32_t first, stop; /* The results of the segment that are wanted. */
};

PORTABLE int64_t row_segments_shared_bytes(int64_t cell_size)
{
    return WARP * ((int64_t)sizeof(struct row_segment) + (WARP + 1) * cell_size);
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
