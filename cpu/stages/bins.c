/* Makes a source that merges bins. Vectors run across a strip of bins, or along a bin that has lanes. */
#include "core/array/grid.h"
#include "core/array/nodata.h"
#include "core/base/list.h"
#include "cpu/stages/stages.h"

enum { MODE_STRIP = 64, SHORTEST_STRIP = 16 };

struct buffers {
    struct moment_strip moments;
    double gathered[MOMENT_ROWS][BIN_STRIP], converted[MOMENT_ROWS][BIN_STRIP], keys[BIN_STRIP], results[BIN_STRIP];
    double transposed[BIN_LANES_FROM][BIN_STRIP + CACHE_LINE / sizeof(double)]; /* A row for each column of the bins. */
};

struct merging {
    struct workspace *workspace;
    const struct bins *bins;
    const struct view *views, *recent;
    struct buffers *buffers;
    struct stage rekeying;
    struct conversion conversion;
    bool converts, centred, in_lanes;
    const struct key_kernels *by_width;
    int axis;                         /* The axis along which a row's items lie. */
    int64_t step;                     /* The cells from one item to the next. */
    char *mode_keys;                  /* For a mode: the keys at each offset of the bins. */
    int64_t taken;                    /* The rows taken so far for this strip. */
    const void *waiting[MOMENT_ROWS]; /* Rows that go into the moments together. */
    int waiting_count;
};

static const struct view *view_containing(struct merging *merging, const int64_t index[MAX_AXES])
{
    if (!region_holds(&merging->recent->region, index))
        for (merging->recent = merging->views; !region_holds(&merging->recent->region, index);)
            merging->recent++;
    return merging->recent;
}

/* Returns the cells of a row from `start`, side by side: in place if they are so already, or else in `buffer`. */
static const void *fetch(struct merging *merging, const int64_t start[MAX_AXES], int64_t count, void *buffer)
{
    int64_t index[MAX_AXES], size = dtype_size(merging->bins->dtype);
    memcpy(index, start, sizeof index);
    for (int64_t done = 0, run; done < count; done += run, index[merging->axis] += run * merging->step) {
        const struct view *view = view_containing(merging, index);
        int64_t stride = view->stride[merging->axis] * merging->step,
                room = view->region.stop[merging->axis] - index[merging->axis];
        run = (count - done - 1) * merging->step < room ? count - done : ceil_div(room, merging->step);
        if (run == count && stride == size)
            return view_at(view, index);
        merging->by_width->gather_strided((char *)buffer + done * size, view_at(view, index), stride, run);
    }
    return buffer;
}

static void take_moments(struct merging *merging, const int64_t start[MAX_AXES], int64_t count)
{
    struct buffers *buffers = merging->buffers;
    const double *words[sizeof(struct moments) / sizeof(double)] = {NULL};
    _Static_assert(COUNT_OF(words) <= MOMENT_ROWS, "each word needs a row of `gathered`");
    int64_t index[MAX_AXES];
    memcpy(index, start, sizeof index);
    for (size_t w = 0; w < COUNT_OF(words); w++, index[LAST_AXIS]++)
        words[w] = (int)w < merging->bins->words_in ? fetch(merging, index, count, buffers->gathered[w]) : words[0];
    for (int64_t i = 0; i < count; i++) {
        int64_t at = merging->in_lanes ? i % BIN_LANES : i;
        struct moments own = moment_strip_get(&buffers->moments, at, merging->centred);
        own = moments_join(own, (struct moments){words[0][i], words[1][i], words[2][i], words[3][i]}, merging->centred);
        moment_strip_set(&buffers->moments, at, own, merging->centred);
    }
}

static void take_keys(struct merging *merging, const void *cells, int64_t count)
{
    struct buffers *buffers = merging->buffers;
    int64_t size = dtype_size(merging->bins->dtype);
    void *keys = merging->mode_keys ? merging->mode_keys + merging->taken * MODE_STRIP * size : (void *)buffers->keys;
    merging->by_width->rekey(keys, cells, &merging->rekeying, count);
    if (!merging->mode_keys)
        merging->by_width->take_minimum(buffers->results, keys, count, merging->in_lanes);
}

static void take_waiting(struct merging *merging, int64_t count)
{
    if (merging->waiting_count > 0)
        kernels_for(merging->workspace->kernels, merging->conversion.to)
            ->take_moments(&merging->buffers->moments, merging->waiting, merging->waiting_count, count,
                           merging->centred, merging->in_lanes);
    merging->waiting_count = 0;
}

/* The cells must last until take_waiting has been called. */
static void take_cells(struct merging *merging, const void *cells, int64_t count)
{
    prefetcher_report(&merging->workspace->prefetcher, count);
    if (merging->converts) {
        void *converted = merging->buffers->converted[merging->waiting_count];
        merging->workspace->kernels->convert(converted, cells, &merging->conversion, count);
        cells = converted;
    }
    if (merging->bins->statistic >= STATISTIC_MINIMUM)
        take_keys(merging, cells, count);
    else
        merging->waiting[merging->waiting_count++] = cells;
    if (merging->in_lanes || merging->waiting_count == MOMENT_ROWS)
        take_waiting(merging, count);
    merging->taken++;
}

static void take_row(struct merging *merging, const int64_t start[MAX_AXES], int64_t count)
{
    if (merging->bins->words_in > 1) {
        prefetcher_report(&merging->workspace->prefetcher, count);
        take_moments(merging, start, count);
    } else {
        take_cells(merging, fetch(merging, start, count, merging->buffers->gathered[merging->waiting_count]), count);
    }
}

/* Where bins of `width` cells follow each other in memory, one transposition gathers all their columns. Otherwise this
 * does nothing, and returns false. */
static bool take_columns(struct merging *merging, const int64_t start[MAX_AXES], int64_t width, int64_t count)
{
    enum { WIDEST_GATHERED = 4 };
    struct buffers *buffers = merging->buffers;
    const struct view *view = view_containing(merging, start);
    int64_t size = view->cell_size;
    if (merging->bins->words_in > 1 || width <= WIDEST_GATHERED || width > BIN_LANES_FROM ||
        view->stride[LAST_AXIS] != size || merging->axis != LAST_AXIS ||
        start[LAST_AXIS] + width * count > view->region.stop[LAST_AXIS])
        return false;
    struct transposition matrix = {
        (char *)buffers->transposed, view_at(view, start), count * size + CACHE_LINE, width * size, width, count, NULL};
    merging->workspace->kernels->transpose[__builtin_ctzll((uint64_t)size)](&matrix);
    for (int64_t column = 0; column < width; column++)
        take_cells(merging, matrix.out + column * matrix.out_stride, count);
    take_waiting(merging, count);
    return true;
}

static void begin_strip(struct merging *merging, int64_t count)
{
    struct moment_strip *moments = &merging->buffers->moments;
    double *words[] = {moments->count, moments->sum, moments->squares, moments->centre};
    merging->taken = 0;
    if (merging->bins->statistic >= STATISTIC_MINIMUM)
        memset(merging->buffers->results, 0xff, (size_t)(count * dtype_size(merging->bins->dtype)));
    else
        for (int w = 0; w < statistic_words(merging->bins->statistic); w++)
            memset(words[w], 0, (size_t)count * sizeof(double));
}

static void take_bin_in_lanes(struct merging *merging, const struct region *cells)
{
    struct moment_strip *moments = &merging->buffers->moments;
    int64_t index[MAX_AXES], stop = cells->stop[LAST_AXIS];
    memcpy(index, cells->start, sizeof index);
    begin_strip(merging, BIN_LANES);
    do {
        for (index[LAST_AXIS] = cells->start[LAST_AXIS]; index[LAST_AXIS] < stop;
             index[LAST_AXIS] += BIN_STRIP * merging->step)
            take_row(merging, index, min64(BIN_STRIP, (stop - index[LAST_AXIS]) / merging->step));
    } while (region_advance(cells, LAST_AXIS, index));
    for (int distance = BIN_LANES / 2; distance > 0 && merging->bins->statistic < STATISTIC_MINIMUM; distance /= 2)
        for (int i = 0; i < distance; i++)
            moment_strip_set(moments, i,
                             moments_join(moment_strip_get(moments, i, merging->centred),
                                          moment_strip_get(moments, i + distance, merging->centred), merging->centred),
                             merging->centred);
}

/* `first` is the first of `count` bins of one shape. */
static void take_strip(struct merging *merging, const struct region *first, int64_t count)
{
    int64_t index[MAX_AXES];
    memcpy(index, first->start, sizeof index);
    begin_strip(merging, count);
    do {
        index[LAST_AXIS] = first->start[LAST_AXIS];
        if (take_columns(merging, index, region_extent(first, LAST_AXIS), count))
            continue;
        for (; index[LAST_AXIS] < first->stop[LAST_AXIS]; index[LAST_AXIS] += merging->bins->words_in)
            take_row(merging, index, count);
    } while (region_advance(first, LAST_AXIS, index));
    take_waiting(merging, count);
}

/* Stores the strip's moments for the next level. `out` may begin or end within a bin's words. */
static void put_moments(const struct merging *merging, const struct view *out, const int64_t position[MAX_AXES],
                        int64_t count)
{
    int64_t index[MAX_AXES];
    for (int64_t i = 0; i < count; i++) {
        struct moments kept =
            moments_kept(moment_strip_get(&merging->buffers->moments, i, merging->centred), merging->centred);
        const double words[] = {kept.count, kept.sum, kept.squares, kept.centre};
        memcpy(index, position, sizeof index);
        index[merging->axis] += i;
        index[LAST_AXIS] *= merging->bins->words_out;
        for (int w = 0; w < merging->bins->words_out; w++, index[LAST_AXIS]++)
            if (index[LAST_AXIS] >= out->region.start[LAST_AXIS] && index[LAST_AXIS] < out->region.stop[LAST_AXIS])
                *(double *)view_at(out, index) = words[w];
    }
}

static void put_results(const struct merging *merging, const struct view *out, const int64_t position[MAX_AXES],
                        int64_t count)
{
    struct buffers *buffers = merging->buffers;
    int64_t size = out->cell_size, stride = out->stride[merging->axis];
    if (merging->mode_keys) {
        int64_t *offsets = (int64_t *)(merging->mode_keys + bins_items(merging->bins) * MODE_STRIP * size);
        struct stage skipping = {.missing = MISSING_SKIP, .can_miss = merging->bins->can_miss};
        merging->by_width->filters[STAGE_MODE](&(struct tap_rows){(char *)buffers->results, merging->mode_keys,
                                                                  .rows = 1, .length = count, .offsets = offsets,
                                                                  .count = merging->taken, .stage = &skipping});
    } else if (merging->bins->statistic < STATISTIC_MINIMUM) {
        merging->workspace->kernels->finish_moments(buffers->results, &buffers->moments, merging->bins->statistic,
                                                    count);
    }
    char *to = view_at(out, position);
    if (stride == size)
        memcpy(to, buffers->results, (size_t)(count * size));
    for (int64_t i = 0; stride != size && i < count; i++)
        cell_bits_put(to + i * stride, size, 0, cell_bits_at(buffers->results, size, i));
}

static void merge_strip(struct merging *merging, const struct view *out, struct region positions)
{
    int axis = merging->axis;
    /* The last bin may be shorter than the others. */
    while (!region_empty(&positions)) {
        struct region bin = region_with(&positions, axis, positions.start[axis], positions.start[axis] + 1);
        struct region first = bins_cells(merging->bins, &bin), all = bins_cells(merging->bins, &positions);
        int64_t count = region_extent(&all, axis) / region_extent(&first, axis);
        if (axis == LAST_AXIS) {
            /* A strip ends with the view that it starts in, so that its rows can be read where they lie. */
            int64_t room = view_containing(merging, first.start)->region.stop[axis] - first.start[axis];
            count = min64(count, max64(room / region_extent(&first, axis), 1));
        }
        if (merging->in_lanes)
            take_bin_in_lanes(merging, &first);
        else
            take_strip(merging, &first, count);
        (merging->bins->words_out > 1 ? put_moments : put_results)(merging, out, positions.start, count);
        positions.start[axis] += count;
    }
}

static int strip_axis(const struct region *positions)
{
    int best = LAST_AXIS;
    for (int axis = ROW_AXIS; axis >= 0 && region_extent(positions, best) < SHORTEST_STRIP; axis--)
        best = region_extent(positions, axis) > region_extent(positions, best) ? axis : best;
    return best;
}

static bool take_scratch(struct merging *merging, const struct task *task, const struct region *cells)
{
    struct view *views = workspace_bytes(merging->workspace, SCRATCH_A, (int64_t)(task->input_count * sizeof *views));
    merging->views = merging->recent = views;
    for (size_t i = 0; views && i < task->input_count; i++) {
        struct region shared = region_intersect(&task->inputs[i].region, cells);
        if (!region_empty(&shared))
            *views++ = task->inputs[i];
    }
    merging->buffers = workspace_bytes(merging->workspace, SCRATCH_B, sizeof *merging->buffers);
    if (!views || !merging->buffers || merging->bins->statistic != STATISTIC_MODE)
        return views && merging->buffers;
    int64_t items = bins_items(merging->bins), mode_row_bytes = MODE_STRIP * dtype_size(merging->bins->dtype);
    merging->mode_keys =
        workspace_bytes(merging->workspace, SCRATCH_C, items * (mode_row_bytes + (int64_t)sizeof(int64_t)));
    for (int64_t t = 0; merging->mode_keys && t < items; t++)
        ((int64_t *)(merging->mode_keys + items * mode_row_bytes))[t] = t * mode_row_bytes;
    return merging->mode_keys;
}

bool merge_bins(struct workspace *workspace, const struct bins *bins, const struct task *task, const struct view *out)
{
    struct region positions = bins_of_results(bins, &out->region), cells = bins_cells(bins, &positions);
    struct view untransposed = *out;
    untransposed.region = remap_untransposed(&bins->order, &out->region);
    for (int axis = 0; axis < MAX_AXES && bins->order.active; axis++)
        untransposed.stride[bins->order.axis[axis]] = out->stride[axis];
    bool on_keys = bins->statistic >= STATISTIC_MINIMUM;
    struct merging merging = {.workspace = workspace,
                              .bins = bins,
                              .rekeying = {.kind = STAGE_TO_KEYS, .keying = bins->keying},
                              .conversion = {bins->dtype, on_keys ? bins->dtype : dtype_linear_result(bins->dtype),
                                             .from_marker = bins->marker},
                              .centred = bins->statistic == STATISTIC_STDDEV,
                              .in_lanes = bins_have_lanes(bins),
                              .by_width = kernels_for_keys(workspace->kernels, dtype_size(bins->dtype))};
    if (!on_keys && merging.conversion.to == DTYPE_FLOAT16)
        merging.conversion.to = DTYPE_FLOAT32;
    merging.converts = (!on_keys || dtype_is_float(bins->dtype)) && conversion_changes_cells(&merging.conversion);
    merging.axis = merging.in_lanes ? LAST_AXIS : strip_axis(&positions);
    merging.step = (merging.in_lanes ? 1 : bins->size[merging.axis]) * (merging.axis == LAST_AXIS ? bins->words_in : 1);
    if (!take_scratch(&merging, task, &cells))
        return false;
    struct grid strips = {positions, {1, 1, 1, 1, 1}};
    strips.step[merging.axis] = merging.in_lanes ? 1 : merging.mode_keys ? MODE_STRIP : BIN_STRIP;
    for (struct grid_walk walk = grid_walk_over(&strips, &positions); grid_walk_next(&walk);)
        merge_strip(&merging, &untransposed, walk.part);
    return true;
}
