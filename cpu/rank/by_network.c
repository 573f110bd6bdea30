/* Percentiles by a selection network that is built at run time, for windows too large for the compiled ones. Each
 * comparator takes a line of cells, so for all but the largest windows this beats ranking.c, which takes one cell at a
 * time. */
#include <stdlib.h>

#include "cpu/rank/rank.h"

enum {
    MOST_TAPS = 1200,
    MOST_SLOTS = 4096, /* They have to stay in L2. */
};

struct selector {
    struct workspace *workspace;
    const struct key_kernels *kernels;
    const struct view *in, *out;
    struct network_spec spec;
    /* Byte offsets from a result: of all its taps, of those that the next window gains, and of those that it loses. */
    int64_t *all, *entering, *leaving;
    int64_t edge_count;
    const struct network *network; /* The last network that ran. The next two fields belong to it. */
    int64_t *input_offsets;
    char *slots;
};

static bool same_spec(const struct network_spec *a, const struct network_spec *b)
{
    return a->stage == b->stage && a->axis == b->axis && a->windows == b->windows && a->lowest == b->lowest;
}

/* NULL if the host is out of memory. */
static const struct network *find_network(struct workspace *workspace, const struct network_spec *spec)
{
    for (const struct network *network = workspace->networks; network; network = network->next)
        if (same_spec(&network->spec, spec))
            return network;
    struct network *network = network_new(spec, workspace->taps + spec->stage->taps.first);
    if (network) {
        network->next = workspace->networks;
        workspace->networks = network;
    }
    return network;
}

/* Chooses how many windows a network takes. More share more sorting, but the last group then also repeats more of the
 * one before it. */
static int choose_windows(int64_t extent, int64_t size)
{
    int best = 1;
    for (int windows = 2; windows <= min64(extent, MOST_NETWORK_WINDOWS); windows *= 2)
        if (ceil_div(extent, windows) * (2L * windows + size) <= ceil_div(extent, best) * (2L * best + size))
            best = windows;
    return best;
}

static struct network_spec spec_for(const struct stage *stage, const struct region *results)
{
    int32_t rank = rank_of(stage->percentile, stage->taps.count);
    struct network_spec spec = {stage, ROW_AXIS, 1, rank, rank};
    int64_t most_shared = 1;
    for (int axis = ROW_AXIS; axis >= 0; axis--) {
        int64_t extent = region_extent(results, axis), shared = min64(stage_size(stage, axis), extent);
        if (shared > most_shared) {
            most_shared = shared;
            spec.axis = axis;
            spec.windows = choose_windows(extent, stage_size(stage, axis));
        }
    }
    return spec;
}

int64_t network_cycles(struct workspace *workspace, const struct stage *stage, const struct region *results)
{
    enum { COMPARATOR_CYCLES = 6 };
    struct region box = stage_windows(stage, &(struct region){.stop = {1, 1, 1, 1, 1}});
    int64_t size = dtype_size(stage->dtype), lanes = SLOT_BYTES / size;
    if (region_extent(results, LAST_AXIS) < lanes || stage->taps.count > MOST_TAPS / size ||
        region_cells(&box) > MOST_NETWORK_BOX)
        return -1;
    struct network_spec spec = spec_for(stage, results);
    const struct network *network = find_network(workspace, &spec);
    if (!network || network->slot_count > MOST_SLOTS)
        return -1;
    return (network->comparator_count + network->input_count / 2) * (int64_t)COMPARATOR_CYCLES / spec.windows / lanes;
}

static int compare_offsets(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static bool list_offsets(struct selector *selector)
{
    struct tap_span taps = selector->spec.stage->taps;
    size_t count = (size_t)taps.count;
    int64_t *all = workspace_bytes(selector->workspace, SCRATCH_TAPS, 3 * (int64_t)(count * sizeof *all));
    if (!all)
        return false;
    for (size_t t = 0; t < count; t++)
        all[t] = tap_offset(selector->workspace->taps + taps.first + t, selector->in);
    qsort(all, count, sizeof *all, compare_offsets);
    selector->all = all;
    selector->entering = all + count;
    selector->leaving = all + 2 * count;
    int64_t step = selector->in->stride[selector->spec.axis];
    for (size_t t = 0, leaving = 0; t < count; t++) {
        if (!bsearch(&(int64_t){all[t] + step}, all, count, sizeof *all, compare_offsets))
            selector->entering[selector->edge_count++] = all[t] + step;
        if (!bsearch(&(int64_t){all[t] - step}, all, count, sizeof *all, compare_offsets))
            selector->leaving[leaving++] = all[t];
    }
    return true;
}

/* Counts each window's missing cells. Returns the highest count among the windows that are not wholly missing. */
static int32_t count_missing(const struct selector *selector, const char *in, uint16_t missing[][SLOT_BYTES])
{
    int64_t step = selector->in->stride[selector->spec.axis], lanes = SLOT_BYTES / selector->in->cell_size;
    int16_t count = (int16_t)selector->spec.stage->taps.count, most = 0;
    memset(missing[0], 0, sizeof missing[0]);
    selector->kernels->count_missing(missing[0], in, selector->all, count, 1);
    for (int w = 1; w < selector->spec.windows; w++, in += step) {
        memcpy(missing[w], missing[w - 1], sizeof missing[w]);
        selector->kernels->count_missing(missing[w], in, selector->entering, selector->edge_count, 1);
        selector->kernels->count_missing(missing[w], in, selector->leaving, selector->edge_count, -1);
    }
    for (int w = 0; w < selector->spec.windows; w++) {
        for (int64_t i = 0; i < lanes; i++) {
            int16_t own = (int16_t)(missing[w][i] == count ? 0 : missing[w][i]);
            most = (int16_t)(own > most ? own : most);
        }
    }
    return most;
}

/* Missing cells sort last, so leaving them out lowers the wanted rank. Spans of ranks are rounded up to a power of
 * two, so that a few networks serve all lines. */
static bool prepare_network(struct selector *selector, int32_t most_missing)
{
    struct network_spec spec = selector->spec;
    int32_t lowest = rank_of(spec.stage->percentile, spec.stage->taps.count - most_missing), span = 1;
    while (span <= spec.highest - lowest)
        span *= 2;
    spec.lowest = (int32_t)max64(spec.highest + 1 - span, 0);
    if (selector->network && selector->network->spec.lowest == spec.lowest)
        return true;
    const struct network *network = selector->network = find_network(selector->workspace, &spec);
    if (!network)
        return false;
    selector->slots = workspace_bytes(selector->workspace, SCRATCH_A, (int64_t)network->slot_count * SLOT_BYTES);
    selector->input_offsets =
        workspace_bytes(selector->workspace, SCRATCH_B, network->input_count * (int64_t)sizeof(int64_t));
    for (int32_t i = 0; selector->input_offsets && i < network->input_count; i++)
        selector->input_offsets[i] = tap_offset(&network->inputs[i], selector->in);
    return selector->slots && selector->input_offsets;
}

/* `rank_drops` has, for each count of missing cells, how far below the highest rank the result is; or -1 if the result
 * is missing. */
PORTABLE void pick_ranks(int64_t size, char *out, const char *slots, const uint16_t *highest, const uint16_t *missing,
                         const int16_t *rank_drops)
{
    for (int64_t i = 0; i < SLOT_BYTES / size; i++) {
        int drop = rank_drops[missing[i]];
        uint64_t key = cell_bits_at(slots + (int64_t)highest[drop < 0 ? 0 : -drop] * SLOT_BYTES, size, i);
        cell_bits_put(out, size, i, drop < 0 ? UINT64_MAX : key);
    }
}

static bool select_line(struct selector *selector, const int64_t index[MAX_AXES], const int16_t *rank_drops)
{
    uint16_t missing[MOST_NETWORK_WINDOWS][SLOT_BYTES];
    const char *in = view_at(selector->in, index);
    char *out = view_at(selector->out, index);
    int32_t most_missing = rank_drops ? count_missing(selector, in, missing) : 0;
    if (!prepare_network(selector, selector->spec.stage->missing == MISSING_PROPAGATE ? 0 : most_missing))
        return false;
    const struct network *network = selector->network;
    selector->kernels->select(&(struct network_line){selector->slots, in, selector->input_offsets, network->comparators,
                                                     network->input_count, network->comparator_count,
                                                     &selector->workspace->prefetcher});
    int64_t span = network->spec.highest - network->spec.lowest + 1, size = selector->out->cell_size;
    for (int w = 0; w < network->spec.windows; w++, out += selector->out->stride[network->spec.axis]) {
        const uint16_t *highest = &network->results[(w + 1) * span - 1];
        if (most_missing == 0)
            memcpy(out, selector->slots + (int64_t)*highest * SLOT_BYTES, SLOT_BYTES);
        else if (size == 1)
            pick_ranks(1, out, selector->slots, highest, missing[w], rank_drops);
        else if (size == 2)
            pick_ranks(2, out, selector->slots, highest, missing[w], rank_drops);
        else if (size == 4)
            pick_ranks(4, out, selector->slots, highest, missing[w], rank_drops);
        else
            pick_ranks(8, out, selector->slots, highest, missing[w], rank_drops);
    }
    return true;
}

bool run_by_network(struct workspace *workspace, const struct stage *stage, const struct view *in,
                    const struct view *out)
{
    const struct region *region = &out->region;
    struct selector selector = {workspace, kernels_for_keys(workspace->kernels, in->cell_size), in, out,
                                .spec = spec_for(stage, region)};
    int16_t rank_drops[MOST_TAPS + 1];
    bool complete = has_no_missing_keys(workspace, stage);
    if (!complete && !list_offsets(&selector))
        return false;
    for (int32_t missing = 0, count = stage->taps.count; missing <= count && !complete; missing++) {
        bool has_result = missing == 0 || (missing < count && stage->missing != MISSING_PROPAGATE);
        rank_drops[missing] =
            (int16_t)(has_result ? selector.spec.highest - rank_of(stage->percentile, count - missing) : -1);
    }
    /* Along each axis, the last line overlaps the one before it. */
    int64_t step[MAX_AXES] = {1, 1, 1, 1, SLOT_BYTES / in->cell_size}, position[MAX_AXES] = {0};
    step[selector.spec.axis] = selector.spec.windows;
    struct region positions = {0};
    FOR_EACH_AXIS (axis)
        positions.stop[axis] = ceil_div(region_extent(region, axis), step[axis]);
    do {
        int64_t index[MAX_AXES];
        FOR_EACH_AXIS (axis)
            index[axis] = min64(region->start[axis] + position[axis] * step[axis], region->stop[axis] - step[axis]);
        if (!select_line(&selector, index, complete ? NULL : rank_drops))
            return false;
    } while (region_advance(&positions, MAX_AXES, position));
    return true;
}
