/* The kernels on keys, for each width. They take long to compile, so each instruction set has a file for them alone.
 * The includer defines KEY_KERNELS, the table's symbol, and LINE_BYTES. */
#include "cpu/kernels/hints.h"

enum { MEDIAN_ROWS = 4, LONGEST_SIDE = 7 };

/* The byte offsets of the input rows and result rows of MEDIAN_ROWS squares that are computed together. With too few
 * rows, the last stands in for the others, so results must be stored from the bottom up. */
struct square_lines {
    int64_t in[MEDIAN_ROWS + LONGEST_SIDE - 1], out[MEDIAN_ROWS], across;
};

static struct square_lines square_lines_of(const struct square_rows *rows)
{
    struct square_lines lines = {.across = rows->across_stride};
    for (int64_t r = 0; r < MEDIAN_ROWS + LONGEST_SIDE - 1; r++)
        lines.in[r] = min64(r, rows->rows + rows->side - 2) * rows->in_stride;
    for (int64_t r = 0; r < MEDIAN_ROWS; r++)
        lines.out[r] = min64(r, rows->rows - 1) * rows->out_stride;
    return lines;
}

/* A rank filter's taps, padded for a sorting network that may take more keys than there are taps. */
struct rank_taps {
    int64_t offsets[NETWORK_MOST];
    uint64_t padding[NETWORK_MOST]; /* All ones where there is no tap. */
    /* The fewest cells that must be present for the result to have this rank or a higher one. */
    uint64_t present_for_rank[NETWORK_MOST];
    uint8_t least_present;
    bool can_miss;
};

static struct rank_taps rank_taps_for(const struct tap_rows *rows)
{
    const struct stage *stage = rows->stage;
    struct rank_taps taps = {.least_present = stage->missing == MISSING_PROPAGATE ? (uint8_t)rows->count : 0,
                             .can_miss = stage->can_miss};
    for (int t = 0; t < NETWORK_MOST; t++) {
        taps.offsets[t] = rows->offsets[t < rows->count ? t : 0];
        taps.padding[t] = t < rows->count ? 0 : UINT64_MAX;
        taps.present_for_rank[t] = NETWORK_MOST + 1;
    }
    for (int present = (int)rows->count; present > 0; present--)
        for (int rank = rank_of(stage->percentile, present); rank >= 0; rank--)
            taps.present_for_rank[rank] = (uint64_t)present;
    return taps;
}

#define key uint8_t
#define NAME(name) name##_u8
#include "cpu/kernels/loops_keys.inc"

#define key uint16_t
#define NAME(name) name##_u16
#include "cpu/kernels/loops_keys.inc"

#define key uint32_t
#define NAME(name) name##_u32
#include "cpu/kernels/loops_keys.inc"

#define key uint64_t
#define NAME(name) name##_u64
#include "cpu/kernels/loops_keys.inc"

#define KERNELS_OF(width)                                                                               \
    {                                                                                                   \
        rekey_##width, mask_##width, filters_##width, minimum_segmented_##width, minimum_along_##width, \
            median_squares_##width, select_##width, count_missing_##width, take_minimum_##width,        \
            gather_strided_##width                                                                      \
    }

const struct key_kernels KEY_KERNELS[] = {KERNELS_OF(u8), KERNELS_OF(u16), KERNELS_OF(u32), KERNELS_OF(u64)};
