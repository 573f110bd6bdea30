/* The separable stages, which filter along one axis after another: box sums, separable weights, and the minimum of a
 * box. */
#include "core/array/grid.h"
#include "core/numerics/box.h"
#include "cpu/copy.h"
#include "cpu/stages/short_rows.h"
#include "cpu/stages/windows.h"

enum {
    FEWEST_ROWS = 16, /* Fewer would not fill a vector once they are transposed. */
    CUT_ROW_CELLS = 256,
    MOST_MINIMUM_TAPS = 4,
    MOST_MINIMUM_TAPS_ON_SHORT_ROWS = 32,
};

/* `in` holds the windows of `out.region` along `axis`. */
struct axis_step {
    struct workspace *workspace;
    const struct stage *stage;
    struct view in, out;
    int axis;
    int64_t size;
    double divisor; /* 0 for none. */
    bool stream;
};

/* The input, indexed like the results, at the first cell of each window. */
static struct view window_starts(const struct axis_step *step)
{
    struct region firsts = step->out.region;
    firsts.start[step->axis] -= step->stage->before[step->axis];
    struct view starts = view_part(&step->in, &firsts);
    starts.region = step->out.region;
    return starts;
}

static void scan_segments(box_kernel *kernel, struct box_rows rows, int axis, const struct view *starts,
                          const struct view *out)
{
    const struct region *region = &out->region;
    struct region first_layer = region_with(region, axis, region->start[axis], region->start[axis] + 1);
    struct row_walk walk;
    row_walk_begin(&walk, out, starts, &first_layer);
    rows.out_stride = out->stride[axis];
    rows.in_stride = starts->stride[axis];
    rows.width = walk.length;
    do {
        rows.out = walk.to;
        rows.in = starts->data + walk.from_offset;
        kernel(&rows);
    } while (row_walk_next(&walk));
}

static int longest_other_axis(const struct region *region)
{
    int longest = 0;
    for (int axis = 1; axis < LAST_AXIS; axis++)
        if (region_extent(region, axis) >= region_extent(region, longest))
            longest = axis;
    return longest;
}

/* A scan along the last axis would use one lane, so the tile is transposed to put its longest other axis there. It goes
 * in bands, each of which stays in cache until it has been transposed back. */
static bool scan_transposed(const struct axis_step *step, box_kernel *kernel, struct box_rows rows,
                            const struct view *starts)
{
    enum { BAND_BYTES = 256 };
    const struct region *region = &step->out.region;
    int across = longest_other_axis(region);
    int64_t band = BAND_BYTES / starts->cell_size, stop = region->stop[across];
    for (int64_t start = region->start[across]; start < stop; start += band) {
        struct region part = region_with(region, across, max64(min64(start, stop - band / 4), region->start[across]),
                                         min64(start + band, stop));
        struct view out = view_part(&step->out, &part), in = view_part(starts, &part), transposed_in, transposed_out;
        in.region.stop[LAST_AXIS] += step->size - 1;
        in = view_swap_axes(&in, across, LAST_AXIS);
        struct region transposed_region = view_swap_axes(&out, across, LAST_AXIS).region;
        if (!workspace_view(step->workspace, SCRATCH_C, &in.region, in.cell_size, &transposed_in) ||
            !workspace_view(step->workspace, SCRATCH_D, &transposed_region, in.cell_size, &transposed_out))
            return false;
        copy_cells(step->workspace->kernels, &step->workspace->prefetcher, &transposed_in, &in, &in.region);
        scan_segments(kernel, rows, across, &transposed_in, &transposed_out);
        struct view results = view_swap_axes(&transposed_out, across, LAST_AXIS);
        /* A transposition scatters its stores, so results that bypass the cache go through scratch first. */
        struct view untransposed;
        if (!workspace_view(step->workspace, SCRATCH_C, &part, in.cell_size, &untransposed))
            return false;
        copy_cells(step->workspace->kernels, &step->workspace->prefetcher, step->stream ? &untransposed : &out,
                   &results, &part);
        if (step->stream)
            stream_cells(step->workspace->kernels, &out, &untransposed);
    }
    return true;
}

/* With too few rows to fill the lanes, each row is cut into runs of whole segments, which then serve as the rows. */
static bool scan_cut_rows(const struct axis_step *whole, box_kernel *kernel, struct box_rows rows,
                          const struct view *starts, int64_t length)
{
    const struct region *region = &whole->out.region;
    struct axis_step step = *whole;
    int64_t index[MAX_AXES], extent = rows.count, size = starts->cell_size;
    memcpy(index, region->start, sizeof index);
    do {
        for (int64_t done = 0; done < extent;) {
            rows.count = min64(length, extent - done);
            int64_t count = (extent - done) / rows.count;
            step.out = (struct view){view_at(&whole->out, index) + done * size,
                                     {.stop = {1, 1, 1, count, rows.count}},
                                     {0, 0, 0, rows.count * size, size},
                                     size};
            struct view in = step.out;
            in.data = view_at(starts, index) + done * size;
            if (!scan_transposed(&step, kernel, rows, &in))
                return false;
            done += count * rows.count;
        }
    } while (region_advance(region, LAST_AXIS, index));
    return true;
}

static bool by_segments(const struct axis_step *step, box_kernel *kernel)
{
    int64_t first = step->out.region.start[step->axis] - step->stage->before[step->axis];
    struct box_rows rows = {.count = region_extent(&step->out.region, step->axis),
                            .size = step->size,
                            .phase = floor_mod(first, step->size),
                            .divisor = step->divisor,
                            .prefetcher = &step->workspace->prefetcher};
    struct view starts = window_starts(step);
    int64_t length = min64(rows.count / FEWEST_ROWS, max64(CUT_ROW_CELLS, 4 * step->size)) / step->size * step->size;
    if (step->axis == LAST_AXIS && length > 0 &&
        region_extent(&starts.region, longest_other_axis(&starts.region)) < FEWEST_ROWS)
        return scan_cut_rows(step, kernel, rows, &starts, length);
    if (step->axis == LAST_AXIS)
        return scan_transposed(step, kernel, rows, &starts);
    scan_segments(kernel, rows, step->axis, &starts, &step->out);
    return true;
}

/* With NULL for the taps, they are of weight 1 and cover the window. */
static bool by_taps(const struct axis_step *step, tap_kernel *kernel, const struct tap *taps, int64_t count)
{
    /* Along another axis, short rows already follow each other. */
    struct joining joining = {step->in, step->out, false};
    if (step->axis == LAST_AXIS && has_short_rows(&step->out)) {
        struct stage along = {.before[LAST_AXIS] = step->stage->before[LAST_AXIS],
                              .after[LAST_AXIS] = step->stage->after[LAST_AXIS]};
        if (!join_rows(step->workspace, &along, &step->in, &step->out, &joining))
            return false;
    }
    struct tap_rows rows = {
        .count = count, .divisor = step->divisor, .stage = step->stage, .stream = step->stream && !joining.joined};
    if (!run_taps(step->workspace, kernel, rows, taps, step->axis, &joining.in, &joining.out))
        return false;
    split_rows(&joining, &step->out);
    return true;
}

static bool correlate_along(const struct axis_step *step, const struct tap *taps, int64_t count)
{
    return by_taps(step, kernels_for(step->workspace->kernels, step->stage->dtype)->correlate, taps, count);
}

/* Adding a term is the same, bit for bit, as a fused multiply-add with a weight of 1. */
static bool sum_axis(const struct axis_step *step)
{
    if (step->size > BOX_DIRECT_MOST)
        return by_segments(step, kernels_for(step->workspace->kernels, step->stage->dtype)->box_segmented);
    return correlate_along(step, NULL, step->size);
}

static bool correlate_axis(const struct axis_step *step)
{
    struct tap_span taps = step->stage->axis_taps[step->axis];
    return correlate_along(step, taps.count ? step->workspace->taps + taps.first : NULL, taps.count);
}

static bool minimum_axis(const struct axis_step *step)
{
    const struct key_kernels *kernels = kernels_for_keys(step->workspace->kernels, step->in.cell_size);
    if (step->size <= (has_short_rows(&step->out) ? MOST_MINIMUM_TAPS_ON_SHORT_ROWS : MOST_MINIMUM_TAPS))
        return by_taps(step, kernels->filters[STAGE_MINIMUM], NULL, step->size);
    if (step->axis != LAST_AXIS || step->size > LONGEST_MINIMUM_ALONG)
        return by_segments(step, kernels->minimum_segmented);
    struct view starts = window_starts(step);
    struct box_rows rows = {.count = region_extent(&starts.region, ROW_AXIS),
                            .size = step->size,
                            .prefetcher = &step->workspace->prefetcher};
    scan_segments(kernels->minimum_along, rows, ROW_AXIS, &starts, &step->out);
    return true;
}

typedef bool axis_runner(const struct axis_step *step);

/* Gives a folded axis its halo only now that the axes before it are done, in parts that stay in cache. */
static bool run_unfolded(axis_runner *run, const struct axis_step *whole)
{
    enum { PART_BYTES = 64 << 10, SHORTEST_PART_BYTES = 512 };
    struct axis_step step = *whole;
    int axis = step.axis;
    int64_t extent = step.out.region.stop[axis], before = step.stage->before[axis], depth = extent + step.size - 1;
    enum boundary boundary = step.stage->boundary[axis];
    if (extent == 1 && boundary != BOUNDARY_CONSTANT) {
        step.in.stride[axis] = 0;
        return run(&step);
    }
    struct region layer = region_with(&step.out.region, axis, 0, 1);
    struct grid parts = grid_of_chunks(&layer, max64(PART_BYTES / depth, SHORTEST_PART_BYTES) / step.in.cell_size);
    for (struct grid_walk walk = grid_walk_over(&parts, &layer); grid_walk_next(&walk);) {
        struct region results = region_with(&walk.part, axis, 0, extent),
                      windows = region_with(&walk.part, axis, -before, depth - before);
        if (!workspace_view(step.workspace, SCRATCH_UNFOLDED, &windows, step.in.cell_size, &step.in))
            return false;
        struct row_walk rows;
        row_walk_begin(&rows, &step.in, &whole->in, &walk.part);
        for (int64_t index = -before; index < depth - before; index++) {
            int64_t inside = boundary_index(boundary, index, extent);
            const char *from = whole->in.data + (inside < 0 ? extent : inside) * whole->in.stride[axis];
            do
                memcpy(rows.to + index * step.in.stride[axis], from + rows.from_offset,
                       (size_t)(rows.length * step.in.cell_size));
            while (row_walk_next(&rows));
        }
        step.out = view_part(&whole->out, &results);
        if (!run(&step))
            return false;
    }
    return true;
}

static axis_runner *const axis_runners[STAGE_KINDS] = {
    [STAGE_BOX] = sum_axis,
    [STAGE_SEPARABLE] = correlate_axis,
    [STAGE_MINIMUM] = minimum_axis,
};

bool run_by_axis(struct workspace *workspace, const struct stage *stage, const struct view *in, const struct view *out)
{
    axis_runner *run = axis_runners[stage->kind];
    const struct arrangement *arrangement = workspace->arrangement;
    struct axis_step step = {.workspace = workspace, .stage = stage, .out = *in};
    struct region remaining = stage_windows(folded_stage(arrangement, stage), &out->region);
    enum scratch free_scratch = SCRATCH_A;
    unsigned axes_left = stage_axes(stage);
    if (!axes_left)
        view_copy(out, in, &out->region);
    FOR_EACH_AXIS (own_axis) {
        step.axis = arranged_axis(arrangement, own_axis);
        step.size = stage_size(stage, step.axis);
        if (step.size == 1)
            continue;
        step.in = step.out;
        remaining = region_with(&remaining, step.axis, out->region.start[step.axis], out->region.stop[step.axis]);
        axes_left &= ~(1U << step.axis);
        if (!axes_left) {
            step.out = *out;
            step.stream = workspace->streaming;
            step.divisor = stage->divisor == 1 ? 0 : stage->divisor;
        } else if (!workspace_view(workspace, free_scratch, &remaining, in->cell_size, &step.out)) {
            return false;
        }
        if (!(arrangement->folded_axes >> step.axis & 1 ? run_unfolded(run, &step) : run(&step)))
            return false;
        free_scratch = free_scratch == SCRATCH_A ? SCRATCH_B : SCRATCH_A;
    }
    return true;
}
