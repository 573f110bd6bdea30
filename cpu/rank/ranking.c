/* Percentiles of large windows. The tile's keys are sorted once, which gives each cell a rank of its own. A window is
 * then a set of bits, one for each rank. Sliding it changes only the bits of the cells on its edges, and the search for
 * each result starts from the last one. */
#include "cpu/rank/rank.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

struct entry {
    uint64_t key;
    uint32_t place;
};

/* A radix sort from the lowest digit, which passes over the digits in which no keys differ. Returns the buffer that
 * has the result. */
static struct entry *sort_entries(struct entry *entries, struct entry *spare, int64_t count)
{
    uint64_t differing = 0;
    for (int64_t i = 0; i < count; i++)
        differing |= entries[i].key ^ entries[0].key;
    while (differing) {
        int shift = __builtin_ctzll(differing);
        uint32_t starts[DIGITS] = {0};
        for (int64_t i = 0; i < count; i++)
            starts[entries[i].key >> shift & (DIGITS - 1)]++;
        for (uint32_t digit = 0, total = 0; digit < DIGITS; digit++) {
            total += starts[digit];
            starts[digit] = total - starts[digit];
        }
        for (int64_t i = 0; i < count; i++)
            spare[starts[entries[i].key >> shift & (DIGITS - 1)]++] = entries[i];
        struct entry *sorted = spare;
        spare = entries;
        entries = sorted;
        differing &= ~((uint64_t)(DIGITS - 1) << shift);
    }
    return entries;
}

static void read_entries(const struct view *in, const struct view *places, struct entry *entries)
{
    struct row_walk walk;
    row_walk_begin(&walk, in, places, &places->region);
    do {
        for (int64_t i = 0; i < walk.length; i++)
            entries[walk.from_offset + i] =
                (struct entry){cell_bits_at(walk.to, in->cell_size, i), (uint32_t)(walk.from_offset + i)};
    } while (row_walk_next(&walk));
}

struct window {
    uint64_t *bits;
    uint32_t first_missing, pivot; /* `below` counts the bits in the words before the pivot's. */
    int32_t below, missing;
};

/* `change` is 1 for cells that enter, and -1 for those that leave. */
static inline void toggle(struct window *window, const uint32_t *ranks, const int32_t *offsets, int32_t count,
                          int32_t change)
{
    uint32_t pivot_rank = window->pivot * 64, first_missing = window->first_missing;
    int32_t below = 0, missing = 0;
    for (int32_t t = 0; t < count; t++) {
        uint32_t rank = ranks[offsets[t]];
        window->bits[rank / 64] ^= UINT64_C(1) << rank % 64;
        below += rank < pivot_rank;
        missing += rank >= first_missing;
    }
    window->below += change * below;
    window->missing += change * missing;
}

/* x86-64 need not have POPCNT, and __builtin_popcountll is then a function call. */
static inline int32_t count_bits(uint64_t word)
{
    word -= word >> 1 & 0x5555555555555555;
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
    return (int32_t)(((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

static uint32_t select_rank(struct window *window, int32_t wanted)
{
    while (window->below > wanted)
        window->below -= count_bits(window->bits[--window->pivot]);
    while (window->below + count_bits(window->bits[window->pivot]) <= wanted)
        window->below += count_bits(window->bits[window->pivot++]);
    uint64_t word = window->bits[window->pivot];
    for (int32_t skipped = window->below; skipped < wanted; skipped++)
        word &= word - 1;
    return window->pivot * 64 + (uint32_t)__builtin_ctzll(word);
}

/* The taps as offsets among the tile's cells: all of them, and those at either end of their runs along the slide. */
struct outline {
    int32_t *all, *entering, *leaving;
    int32_t count, edge_count, step;
};

static void trace_outline(struct outline *outline, const struct tap *taps, const struct view *places, uint64_t *bits,
                          int32_t centre)
{
    for (int32_t t = 0; t < outline->count; t++) {
        int32_t place = centre + (outline->all[t] = (int32_t)tap_offset(&taps[t], places));
        bits[place / 64] |= UINT64_C(1) << place % 64;
    }
    int32_t leaving = 0;
    for (int32_t t = 0; t < outline->count; t++) {
        int32_t ahead = centre + outline->all[t] + outline->step, behind = ahead - 2 * outline->step;
        if (!(bits[ahead / 64] >> ahead % 64 & 1))
            outline->entering[outline->edge_count++] = outline->all[t];
        if (behind < 0 || !(bits[behind / 64] >> behind % 64 & 1))
            outline->leaving[leaving++] = outline->all[t];
    }
}

static void slide(const struct stage *stage, struct window *window, const struct outline *outline,
                  const uint32_t *ranks, const struct entry *sorted, const struct view *line, int axis)
{
    int64_t length = region_extent(&line->region, axis);
    int32_t whole_rank = rank_of(stage->percentile, outline->count);
    toggle(window, ranks, outline->all, outline->count, 1);
    for (int64_t i = 0;; i++) {
        int32_t present = outline->count - window->missing;
        uint64_t key = UINT64_MAX;
        if (window->missing == 0 || (present > 0 && stage->missing != MISSING_PROPAGATE))
            key = sorted[select_rank(window, window->missing ? rank_of(stage->percentile, present) : whole_rank)].key;
        cell_bits_put(line->data + i * line->stride[axis], line->cell_size, 0, key);
        if (i + 1 == length)
            break;
        toggle(window, ranks, outline->leaving, outline->edge_count, -1);
        ranks += outline->step;
        toggle(window, ranks, outline->entering, outline->edge_count, 1);
    }
    toggle(window, ranks, outline->all, outline->count, -1);
}

/* The axis along which the window's edges are smallest, if the tile is long enough there. */
static int choose_axis(const struct stage *stage, const struct region *region)
{
    int best = LAST_AXIS;
    for (int axis = ROW_AXIS; axis >= 0; axis--)
        if (min64(stage_size(stage, axis), region_extent(region, axis)) >
            min64(stage_size(stage, best), region_extent(region, best)))
            best = axis;
    return best;
}

bool run_by_ranking(struct workspace *workspace, const struct stage *stage, const struct view *in,
                    const struct view *out)
{
    struct region windows = stage_windows(stage, &out->region);
    struct view places = view_dense(NULL, &windows, 1);
    int axis = choose_axis(stage, &out->region);
    int64_t cells = region_cells(&windows), count = stage->taps.count;
    size_t bit_bytes = (size_t)((cells + places.stride[axis]) / 64 + 1) * sizeof(uint64_t);
    struct entry *entries = workspace_bytes(workspace, SCRATCH_A, 2 * cells * (int64_t)sizeof *entries);
    uint32_t *ranks = workspace_bytes(workspace, SCRATCH_B, cells * (int64_t)sizeof *ranks);
    struct window window = {.bits = workspace_bytes(workspace, SCRATCH_C, (int64_t)bit_bytes),
                            .first_missing = (uint32_t)cells};
    int32_t *offsets = workspace_bytes(workspace, SCRATCH_TAPS, 3 * count * (int64_t)sizeof *offsets);
    if (!entries || !ranks || !window.bits || !offsets)
        return false;
    struct outline outline = {
        offsets, offsets + count, offsets + 2 * count, (int32_t)count, 0, (int32_t)places.stride[axis]};
    trace_outline(&outline, workspace->taps + stage->taps.first, &places, memset(window.bits, 0, bit_bytes),
                  (int32_t)view_offset(&places, out->region.start));
    memset(window.bits, 0, bit_bytes);

    read_entries(in, &places, entries);
    const struct entry *sorted = sort_entries(entries, entries + cells, cells);
    for (int64_t rank = 0; rank < cells; rank++)
        ranks[sorted[rank].place] = (uint32_t)rank;
    while (stage->can_miss && window.first_missing > 0 &&
           sorted[window.first_missing - 1].key == dtype_all_ones(stage->dtype))
        window.first_missing--;

    struct region starts = region_with(&out->region, axis, out->region.start[axis], out->region.start[axis] + 1);
    int64_t index[MAX_AXES];
    memcpy(index, starts.start, sizeof index);
    struct view line = *out;
    do {
        line.data = view_at(out, index);
        slide(stage, &window, &outline, ranks + view_offset(&places, index), sorted, &line, axis);
    } while (region_advance(&starts, MAX_AXES, index));
    return true;
}
