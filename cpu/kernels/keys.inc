/* The kernels on keys, for each width. They take long to compile, so each instruction set has a file for them alone.
 * The includer defines KEY_KERNELS, the table's symbol, and LINE_BYTES. */
#include "cpu/kernels/hints.h"

enum { MEDIAN_ROWS = 4 };

static bool is_square_of_3(const struct tap_rows *rows, int64_t cell_size)
{
    for (int64_t t = 0; t < rows->count; t++)
        if (rows->offsets[t] - rows->offsets[0] != t / 3 * rows->in_stride + t % 3 * cell_size)
            return false;
    return rows->count == 9;
}

/* What a line of a rank filter needs to know, for a network that may take more keys than there are taps. */
struct ranking {
    int64_t offsets[NETWORK_MOST];
    uint64_t padding[NETWORK_MOST];          /* All ones where there is no tap. */
    uint64_t present_for_rank[NETWORK_MOST]; /* With this many cells present, the result is at least that far up. */
    uint8_t least_present;
    bool can_miss;
};

static struct ranking ranking_for(const struct tap_rows *rows)
{
    const struct stage *stage = rows->stage;
    struct ranking ranking = {.least_present = stage->missing == MISSING_PROPAGATE ? (uint8_t)rows->count : 0,
                              .can_miss = stage->can_miss};
    for (int t = 0; t < NETWORK_MOST; t++) {
        ranking.offsets[t] = rows->offsets[t < rows->count ? t : 0];
        ranking.padding[t] = t < rows->count ? 0 : UINT64_MAX;
        ranking.present_for_rank[t] = NETWORK_MOST + 1;
    }
    for (int present = (int)rows->count; present > 0; present--)
        for (int rank = rank_of(stage->percentile, present); rank >= 0; rank--)
            ranking.present_for_rank[rank] = (uint64_t)present;
    return ranking;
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

const struct key_kernels KEY_KERNELS[] = {
    {rekey_u8, mask_u8, least_u8, least_segmented_u8, least_along_u8, rank_u8, mode_u8, lower_u8, pick_u8},
    {rekey_u16, mask_u16, least_u16, least_segmented_u16, least_along_u16, rank_u16, mode_u16, lower_u16, pick_u16},
    {rekey_u32, mask_u32, least_u32, least_segmented_u32, least_along_u32, rank_u32, mode_u32, lower_u32, pick_u32},
    {rekey_u64, mask_u64, least_u64, least_segmented_u64, least_along_u64, rank_u64, mode_u64, lower_u64, pick_u64},
};
