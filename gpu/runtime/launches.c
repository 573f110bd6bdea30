#include "gpu/runtime/launches.h"

#include "core/grid.h"
#include "gpu/codegen/shapes.h"

enum {
    MOST_CELLS = 1 << 30, /* In a launch that numbers them with 32 bits. */
    MOST_ROWS_OF_BLOCKS = 65535,
    CACHE_LINE = 128,
    RESIDENT_BLOCKS = 8,  /* On a multiprocessor. */
    RESIDENT_WARPS = 16,  /* Of strips that loop. */
    WAVES_OF_STRIPS = 4,  /* With fewer, the last blocks leave much of the device idle. */
    LARGEST_TILE = 4096,  /* Without its halo. */
    TILE_ROW_COST = WARP, /* A short row wastes about this many cells of its cache lines. */
    TILE_ROW_MULTIPLE = 16,
};

struct run {
    struct gpu *gpu;
    struct kernel *kernel;
    const struct kernel_plan *plan;
    const struct kernel_views *views;
    struct launch *arguments;
};

static struct status launch(const struct run *run, const struct module *module, struct geometry geometry)
{
    return module_launch(run->gpu, module, run->gpu->compute_stream, geometry, run->arguments, sizeof *run->arguments);
}

static struct strided strided_from(const struct view *view, const struct region *region)
{
    struct strided cells = {view->data ? view_at(view, region->start) : NULL, {0}};
    memcpy(cells.stride, view->stride, sizeof cells.stride);
    return cells;
}

static void set_region(const struct run *run, const struct region *region)
{
    struct launch *arguments = run->arguments;
    const struct bins *bins = run->plan->bins;
    struct region positions = bins ? bins_of_results(bins, region) : *region;
    arguments->held = bins ? bins_cells(bins, &positions) : run->views->in.region;
    arguments->in = strided_from(&run->views->in, bins ? &arguments->held : region);
    arguments->out = strided_from(&run->views->out, region);
    for (int i = 0; i < MOST_OPERANDS; i++)
        arguments->operands[i] = strided_from(&run->views->operands[i], region);
    FOR_EACH_AXIS (axis) {
        arguments->origin[axis] = region->start[axis];
        arguments->extent[axis] = region_extent(region, axis);
    }
}

/* The multiplier is 2^(31 + shift) / value, rounded up, which is exact for every number below 2^31. */
static struct items items_of(const int64_t counts[MAX_AXES])
{
    struct items items = {.count = 1};
    FOR_EACH_AXIS (axis) {
        uint32_t value = (uint32_t)counts[axis], shift = value > 1 ? 32 - (uint32_t)__builtin_clz(value - 1) : 0;
        items.along[axis] = (struct divisor){value, (uint32_t)ceil_div(INT64_C(1) << (31 + shift), value), shift};
        items.count *= value;
    }
    return items;
}

/* Whether every run of `cells` from the launch's origin can be moved in words. */
static bool is_aligned(const struct strided *in_memory, enum dtype dtype, int cells, const int64_t extent[MAX_AXES])
{
    uint64_t bits = (uintptr_t)in_memory->data;
    for (int axis = 0; axis < LAST_AXIS; axis++)
        bits |= extent[axis] > 1 ? (uint64_t)in_memory->stride[axis] : 0;
    return !in_memory->data || (in_memory->stride[LAST_AXIS] == dtype_size(dtype) &&
                                bits % (uint64_t)min64(cells * dtype_size(dtype), WORD_BYTES) == 0);
}

static bool all_aligned(const struct run *run, int cells, const int64_t extent[MAX_AXES])
{
    const struct launch *arguments = run->arguments;
    bool aligned = is_aligned(&arguments->in, run->plan->input_dtype, cells, extent) &&
                   is_aligned(&arguments->out, run->plan->dtype, cells, extent);
    for (int i = 0; i < run->plan->operand_count; i++)
        aligned &= is_aligned(&arguments->operands[i], run->plan->operand_dtypes[i], cells, extent);
    return aligned;
}

static bool needs_indices(const struct kernel_plan *plan)
{
    for (size_t i = 0; i < plan->ops.count; i++)
        if (plan->ops.items[i].is_rim || plan->ops.items[i].stage.code.indexed_axes)
            return true;
    return false;
}

/* Makes rows that follow each other in all memory one long row. */
static void merge_rows(const struct run *run)
{
    struct launch *arguments = run->arguments;
    bool numbered = run->plan->source == SOURCE_RANDOM || run->plan->reduction == REDUCTION_CHECKSUM;
    const int64_t *strides[3 + MOST_OPERANDS] = {arguments->in.stride, arguments->out.stride};
    int count = 2;
    for (int i = 0; i < run->plan->operand_count; i++)
        strides[count++] = arguments->operands[i].stride;
    if (numbered)
        strides[count++] = arguments->cellwise.number_stride;
    for (int axis = ROW_AXIS; axis >= 0; axis--) {
        for (int i = 0; i < count; i++)
            if (arguments->extent[axis] > 1 && strides[i][axis] != strides[i][LAST_AXIS] * arguments->extent[LAST_AXIS])
                return;
        arguments->extent[LAST_AXIS] *= arguments->extent[axis];
        arguments->extent[axis] = 1;
    }
}

static struct status launch_cellwise(const struct run *run)
{
    struct launch *arguments = run->arguments;
    const struct kernel_plan *plan = run->plan;
    arguments->cellwise.first_number = 0;
    for (int64_t axis = LAST_AXIS, stride = 1; axis >= 0; stride *= arguments->array_extent[axis--]) {
        arguments->cellwise.number_stride[axis] = stride;
        arguments->cellwise.first_number += arguments->origin[axis] * stride;
    }
    if (!needs_indices(plan))
        merge_rows(run);
    arguments->cellwise.aligned = all_aligned(run, plan->run_cells, arguments->extent);
    int64_t counts[MAX_AXES];
    FOR_EACH_AXIS (axis)
        counts[axis] = ceil_div(arguments->extent[axis], axis == LAST_AXIS ? plan->run_cells : 1);
    arguments->items = items_of(counts);
    int64_t blocks = ceil_div(arguments->items.count, (int64_t)BLOCK_THREADS * plan->runs);
    /* A sink's blocks stay for long, since each ends with atomics on the same few words. */
    if (plan->reduction != REDUCTION_NONE)
        blocks = min64(blocks, (int64_t)run->gpu->multiprocessors * RESIDENT_BLOCKS);
    unsigned shared_bytes = plan->reduction == REDUCTION_STATS ? 2 * sizeof(struct exact_sum) : 0;
    return launch(run, run->kernel->general, (struct geometry){{(unsigned)blocks, 1, 1}, BLOCK_THREADS, shared_bytes});
}

/* The transposing, merging, direct and segment kernels. */
static struct status launch_items(const struct run *run)
{
    const struct kernel_plan *plan = run->plan;
    struct geometry geometry = {{0, 1, 1}, BLOCK_THREADS, 0};
    int64_t counts[MAX_AXES], in_block = BLOCK_THREADS;
    memcpy(counts, run->arguments->extent, sizeof counts);
    if (plan->shape == SHAPE_TRANSPOSE) {
        counts[plan->axis] = ceil_div(counts[plan->axis], WARP);
        counts[LAST_AXIS] = ceil_div(counts[LAST_AXIS], WARP);
        geometry.shared_bytes = (unsigned)(dtype_size(plan->input_dtype) * WARP * (WARP + 1));
        in_block = 1;
    } else if (plan->shape == SHAPE_BINS) {
        int64_t words = plan->bins->words_out;
        counts[LAST_AXIS] = ceil_div(run->arguments->origin[LAST_AXIS] % words + counts[LAST_AXIS], words);
        counts[plan->axis] = ceil_div(counts[plan->axis], plan->runs);
        in_block /= (bins_have_lanes(plan->bins) ? BIN_LANES : 1);
        FOR_EACH_AXIS (axis)
            run->arguments->bins.size[axis] = (int32_t)plan->bins->size[axis];
    } else if (plan->shape == SHAPE_SEGMENTS) {
        struct halo halo = kernel_halo(plan);
        int64_t before = halo.before[plan->axis], size = before + halo.after[plan->axis] + 1;
        counts[plan->axis] =
            ceil_div(floor_mod(run->arguments->origin[plan->axis] - before, size) + counts[plan->axis], size);
        if (plan->axis == LAST_AXIS) {
            in_block = geometry.threads = WARP;
            geometry.shared_bytes = (unsigned)row_segments_shared_bytes(halo.widest);
        }
    }
    run->arguments->items = items_of(counts);
    geometry.blocks[0] = (unsigned)ceil_div(run->arguments->items.count, in_block);
    return launch(run, run->kernel->general, geometry);
}

/* Halves the axis where that wastes least, until the tile fits and there are enough of them. Gives its cells, with the
 * halo. */
static int64_t choose_tile(const struct run *run, const struct halo *halo, const struct region *box,
                           int32_t tile[MAX_AXES])
{
    int64_t wanted =
        max64(min64(region_cells(box) / (4 * (int64_t)run->gpu->multiprocessors), LARGEST_TILE), BLOCK_THREADS);
    FOR_EACH_AXIS (axis)
        tile[axis] = run->plan->tile_axes & 1U << axis ? (int32_t)min64(region_extent(box, axis), MOST_TILE_CELLS) : 1;
    for (;;) {
        double results = 1, cells = 1, best_ratio = 0;
        int best = -1;
        FOR_EACH_AXIS (axis) {
            double ratio = tile[axis] / (2 * halo->reach[axis] + (axis == LAST_AXIS ? TILE_ROW_COST : 0.25));
            results *= tile[axis];
            cells *= tile[axis] + 2 * halo->reach[axis];
            if (tile[axis] > 1 && ratio > best_ratio) {
                best_ratio = ratio;
                best = axis;
            }
        }
        if (best < 0 || (cells <= (double)halo_most_cells(halo) && (results <= (double)wanted || best_ratio < 1)))
            return (int64_t)cells;
        tile[best] = (int32_t)ceil_div(tile[best], 2);
        if (best == LAST_AXIS && tile[best] > 2 * TILE_ROW_MULTIPLE)
            tile[best] = (int32_t)round_up(tile[best], TILE_ROW_MULTIPLE);
    }
}

static struct status flush_tiles(const struct run *run, struct geometry *geometry)
{
    struct status status = geometry->blocks[0] ? launch(run, run->kernel->general, *geometry) : status_ok();
    *geometry = (struct geometry){{0, 1, 1}, BLOCK_THREADS, 0};
    run->arguments->tiles.count = 0;
    return status;
}

/* Several boxes share a launch. */
static struct status launch_tiles(const struct run *run, const struct region *boxes, int count)
{
    struct launch *arguments = run->arguments;
    struct halo halo = kernel_halo(run->plan);
    struct geometry geometry = {0};
    struct status status = flush_tiles(run, &geometry);
    for (int i = 0; i < count; i++) {
        struct grid chunks = grid_of_chunks(&boxes[i], MOST_CELLS);
        for (struct grid_walk walk = grid_walk_over(&chunks, &boxes[i]); !failed(status) && grid_walk_next(&walk);) {
            struct tiled_box *box = &arguments->tiles.boxes[arguments->tiles.count++];
            int64_t cells = choose_tile(run, &halo, &walk.piece, box->tile), blocks = 1;
            FOR_EACH_AXIS (axis) {
                box->start[axis] = walk.piece.start[axis] - arguments->origin[axis];
                box->extent[axis] = (int32_t)region_extent(&walk.piece, axis);
                blocks *= ceil_div(box->extent[axis], box->tile[axis]);
            }
            box->first_block = geometry.blocks[0];
            geometry.blocks[0] += (unsigned)blocks;
            geometry.shared_bytes = (unsigned)max64(geometry.shared_bytes, cells * halo_shared_bytes(&halo));
            if (arguments->tiles.count == MOST_BOXES || geometry.blocks[0] >= MOST_CELLS)
                status = flush_tiles(run, &geometry);
        }
    }
    return failed(status) ? status : flush_tiles(run, &geometry);
}

static void keep_within(struct region *region, int axis, int64_t start, int64_t stop)
{
    region->start[axis] = max64(region->start[axis], start);
    region->stop[axis] = min64(region->stop[axis], stop);
}

/* The results that no boundary or rim touches, and whose loads all lie in the input. */
static struct region away_from_edges(const struct run *run, const struct region *region)
{
    const struct kernel_plan *plan = run->plan;
    const struct region *held = &run->views->in.region;
    struct region interior = *region;
    FOR_EACH_AXIS (axis) {
        int64_t before = 0, after = 0, extent = run->arguments->array_extent[axis];
        for (const struct op *op = plan->ops.items + plan->ops.count; op-- > plan->ops.items;) {
            const struct stage *stage = &op->stage;
            if (op->is_rim && stage->rim_before[axis] + stage->rim_after[axis] > 0)
                keep_within(&interior, axis, before + stage->rim_before[axis], extent - after - stage->rim_after[axis]);
            if (!op_has_window(op))
                continue;
            before += stage->before[axis];
            after += stage->after[axis];
            if (op_boundary(op, axis) != BOUNDARY_WRAP)
                keep_within(&interior, axis, before, extent - after);
        }
        if (axis == LAST_AXIS)
            before = after = plan->strips.margin;
        keep_within(&interior, axis, held->start[axis] + before, held->stop[axis] - after);
    }
    return interior;
}

/* How many cells lie between the start of a cache line of the output and the region's first. */
static int64_t cells_past_line(const struct run *run, const struct region *region)
{
    return (int64_t)((uintptr_t)view_at(&run->views->out, region->start) % CACHE_LINE) / run->views->out.cell_size;
}

/* What the strips can make of `region`: whole, aligned runs. It may be empty. */
static struct region interior_of(const struct run *run, const struct region *region)
{
    struct region interior = away_from_edges(run, region), none = {0};
    int cells = run->plan->strips.cells;
    if (region_empty(&interior))
        return none;
    interior.start[LAST_AXIS] += floor_mod(-cells_past_line(run, &interior), cells);
    interior.stop[LAST_AXIS] -= floor_mod(region_extent(&interior, LAST_AXIS), cells);
    if (region_extent(&interior, LAST_AXIS) < WARP)
        return none;
    set_region(run, &interior);
    /* The rows of the halo must be aligned too, even where there is one row of results. */
    int64_t extent[MAX_AXES];
    memcpy(extent, run->arguments->extent, sizeof extent);
    extent[run->plan->strips.axis] = 2;
    return all_aligned(run, cells, extent) ? interior : none;
}

/* A tall strip reads few rows twice, but a small array needs short ones to keep the device busy. */
static int64_t strip_height(const struct run *run, const struct region *interior, int64_t block_width)
{
    const struct strip_plan *strips = &run->plan->strips;
    struct halo halo = kernel_halo(run->plan);
    int64_t span = halo.before[strips->axis] + halo.after[strips->axis], lag = span;
    const struct op *first = run->plan->ops.items;
    while (!op_has_window(first))
        first++;
    lag -= stage_size(&first->stage, strips->axis) - 1;
    if (!strips->loops)
        return strips->unroll - lag;
    int64_t blocks = (int64_t)run->gpu->multiprocessors * RESIDENT_WARPS / strips->warps * WAVES_OF_STRIPS;
    int64_t height = min64(max64(region_cells(interior) / block_width / blocks, 2 * span + 1), strips->tallest);
    return round_up(height + lag, strips->unroll) - lag;
}

static struct status launch_strips(const struct run *run, const struct region *interior)
{
    const struct strip_plan *strips = &run->plan->strips;
    struct launch *arguments = run->arguments;
    int64_t block_width = (int64_t)strips->warps * (WARP * strips->cells - (strips->shuffles ? 2 * strips->margin : 0));
    int64_t height = strip_height(run, interior, block_width);
    /* CUDA limits the rows and layers of a grid of blocks. */
    struct region layers = region_with(interior, strips->axis, 0, 1);
    layers = region_with(&layers, LAST_AXIS, 0, 1);
    struct grid chunks = grid_of_chunks(&layers, MOST_ROWS_OF_BLOCKS);
    chunks.whole = *interior;
    chunks.step[strips->axis] = height * MOST_ROWS_OF_BLOCKS;
    chunks.step[LAST_AXIS] = MOST_CELLS;
    struct status status = status_ok();
    for (struct grid_walk walk = grid_walk_over(&chunks, interior); !failed(status) && grid_walk_next(&walk);) {
        set_region(run, &walk.piece);
        int64_t counts[MAX_AXES], skew = cells_past_line(run, &walk.piece);
        FOR_EACH_AXIS (axis)
            counts[axis] = axis == strips->axis || axis == LAST_AXIS ? 1 : arguments->extent[axis];
        arguments->items = items_of(counts);
        arguments->strips.height = (int32_t)height;
        arguments->strips.skew = (int32_t)skew;
        struct geometry geometry = {{(unsigned)ceil_div(skew + arguments->extent[LAST_AXIS], block_width),
                                     (unsigned)ceil_div(arguments->extent[strips->axis], height),
                                     arguments->items.count},
                                    (unsigned)strips->warps * WARP,
                                    0};
        status = launch(run, run->kernel->strips, geometry);
    }
    return status;
}

static struct status launch_general(const struct run *run, const struct region *boxes, int count)
{
    if (run->plan->shape == SHAPE_TILES) {
        set_region(run, boxes);
        return launch_tiles(run, boxes, count);
    }
    struct status status = status_ok();
    for (int i = 0; i < count; i++) {
        struct grid chunks = grid_of_chunks(&boxes[i], MOST_CELLS);
        for (struct grid_walk walk = grid_walk_over(&chunks, &boxes[i]); !failed(status) && grid_walk_next(&walk);) {
            set_region(run, &walk.piece);
            status = run->plan->shape == SHAPE_CELLWISE ? launch_cellwise(run) : launch_items(run);
        }
    }
    return status;
}

struct status kernel_run(struct gpu *gpu, struct kernel *kernel, const struct kernel_views *views,
                         const struct region *region)
{
    struct run run = {gpu, kernel, kernel->plan, views, &kernel->arguments};
    struct region interior = kernel->strips ? interior_of(&run, region) : (struct region){0};
    if (region_empty(&interior))
        return launch_general(&run, region, 1);
    struct region frame[MOST_BOXES], rest = *region;
    int count = 0;
    FOR_EACH_AXIS (axis) {
        if (rest.start[axis] < interior.start[axis])
            frame[count++] = region_with(&rest, axis, rest.start[axis], interior.start[axis]);
        if (interior.stop[axis] < rest.stop[axis])
            frame[count++] = region_with(&rest, axis, interior.stop[axis], rest.stop[axis]);
        rest = region_with(&rest, axis, interior.start[axis], interior.stop[axis]);
    }
    struct status status = launch_strips(&run, &interior);
    return failed(status) || count == 0 ? status : launch_general(&run, frame, count);
}
