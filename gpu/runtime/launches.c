#include "gpu/runtime/launches.h"

#include "core/array/grid.h"
#include "gpu/codegen/shapes.h"
#include "gpu/runtime/interior.h"

enum {
    RESIDENT_BLOCKS = 8,  /* On a multiprocessor. */
    LARGEST_TILE = 4096,  /* Without its halo. */
    TILE_ROW_COST = WARP, /* A short row wastes about this many cells of its cache lines. */
    TILE_ROW_MULTIPLE = 16,
};

static bool needs_indices(const struct kernel_plan *plan)
{
    for (size_t i = 0; i < plan->ops.count; i++)
        if (plan->ops.items[i].is_rim || plan->ops.items[i].stage.code.indexed_axes)
            return true;
    return false;
}

/* Makes rows that follow each other in all memory one long row. */
static void merge_rows(const struct kernel_launcher *launcher)
{
    struct launch *arguments = launcher->arguments;
    bool numbered = launcher->plan->source == SOURCE_RANDOM || launcher->plan->reduction == REDUCTION_CHECKSUM;
    const int64_t *strides[3 + MOST_OPERANDS] = {arguments->in.stride, arguments->out.stride};
    int count = 2;
    for (int i = 0; i < launcher->plan->operand_count; i++)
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

static struct status launch_cellwise(const struct kernel_launcher *launcher)
{
    struct launch *arguments = launcher->arguments;
    const struct kernel_plan *plan = launcher->plan;
    arguments->cellwise.first_number = 0;
    for (int64_t axis = LAST_AXIS, stride = 1; axis >= 0; stride *= arguments->array_extent[axis--]) {
        arguments->cellwise.number_stride[axis] = stride;
        arguments->cellwise.first_number += arguments->origin[axis] * stride;
    }
    if (!needs_indices(plan))
        merge_rows(launcher);
    arguments->cellwise.aligned = launcher_is_aligned(launcher, plan->run_cells, arguments->extent);
    int64_t counts[MAX_AXES], in_item = (int64_t)plan->run_cells * plan->runs, spacing = 1;
    memcpy(counts, arguments->extent, sizeof counts);
    while (spacing < WARP && spacing * in_item < counts[LAST_AXIS])
        spacing *= 2;
    counts[LAST_AXIS] = ceil_div(counts[LAST_AXIS], spacing * in_item) * spacing;
    arguments->cellwise.spacing = (uint32_t)spacing;
    arguments->items = items_of(counts);
    int64_t blocks = ceil_div(arguments->items.count, BLOCK_THREADS);
    /* A reduction uses as few blocks as it can, since each ends with atomics on the same few words. */
    if (plan->reduction != REDUCTION_NONE)
        blocks = max64(min64(blocks, (int64_t)launcher->gpu->multiprocessors * RESIDENT_BLOCKS),
                       ceil_div(blocks, (1 << SUMMED_CELLS_BITS) / in_item));
    unsigned shared_bytes = plan->reduction == REDUCTION_STATS ? 2 * sizeof(struct exact_sum) : 0;
    return launcher_launch(launcher, (struct geometry){{(unsigned)blocks, 1, 1}, BLOCK_THREADS, shared_bytes});
}

/* For the kernels that give each thread or block a numbered item, other than the cellwise one. */
static struct status launch_items(const struct kernel_launcher *launcher)
{
    const struct kernel_plan *plan = launcher->plan;
    struct geometry geometry = {{0, 1, 1}, BLOCK_THREADS, 0};
    int64_t counts[MAX_AXES], in_block = BLOCK_THREADS;
    memcpy(counts, launcher->arguments->extent, sizeof counts);
    if (plan->shape == SHAPE_TRANSPOSE) {
        counts[plan->axis] = ceil_div(counts[plan->axis], TRANSPOSE_SIDE);
        counts[LAST_AXIS] = ceil_div(counts[LAST_AXIS], TRANSPOSE_SIDE);
        geometry.shared_bytes = (unsigned)(kernel_input_size(plan) * TRANSPOSE_SIDE * (TRANSPOSE_SIDE + 1));
        in_block = 1;
    } else if (plan->shape == SHAPE_BINS) {
        int64_t words = plan->bins->words_out;
        counts[LAST_AXIS] = ceil_div(launcher->arguments->origin[LAST_AXIS] % words + counts[LAST_AXIS], words);
        counts[plan->axis] = ceil_div(counts[plan->axis], plan->runs);
        in_block /= (bins_have_lanes(plan->bins) ? BIN_LANES : 1);
        FOR_EACH_AXIS (axis)
            launcher->arguments->bins.size[axis] = (int32_t)plan->bins->size[axis];
    } else if (plan->shape == SHAPE_SEGMENTS) {
        struct halo halo = kernel_halo(plan);
        int64_t before = halo.before[plan->axis], size = before + halo.after[plan->axis] + 1;
        counts[plan->axis] =
            ceil_div(floor_mod(launcher->arguments->origin[plan->axis] - before, size) + counts[plan->axis], size);
        in_block = SEGMENTS_IN_BLOCK(halo.widest);
        geometry.shared_bytes = (unsigned)segments_shared_bytes(halo.widest, size);
    } else if (plan->shape == SHAPE_WIDE) {
        counts[plan->axis] = ceil_div(counts[plan->axis], WIDE_RESULTS);
        in_block = SEGMENTS_IN_BLOCK(kernel_halo(plan).widest);
        geometry.shared_bytes = WIDE_SHARED_BYTES;
    } else if (plan->shape == SHAPE_LINES) {
        counts[plan->axis] = 1;
    }
    launcher->arguments->items = items_of(counts);
    geometry.blocks[0] = (unsigned)ceil_div(launcher->arguments->items.count, in_block);
    return launcher_launch(launcher, geometry);
}

/* Halves the axis where that wastes least, until the tile fits and there are enough of them. Gives its cells, with the
 * halo. */
static int64_t choose_tile(const struct kernel_launcher *launcher, const struct halo *halo, int64_t most_cells,
                           int64_t wanted, const struct region *box, int32_t tile[MAX_AXES])
{
    FOR_EACH_AXIS (axis)
        tile[axis] =
            launcher->plan->tile_axes & 1U << axis ? (int32_t)min64(region_extent(box, axis), MOST_TILE_CELLS) : 1;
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
        if (best < 0 || (cells <= (double)most_cells && (results <= (double)wanted || best_ratio < 1)))
            return (int64_t)cells;
        tile[best] = (int32_t)ceil_div(tile[best], 2);
        if (best == LAST_AXIS && tile[best] > 2 * TILE_ROW_MULTIPLE)
            tile[best] = (int32_t)round_up(tile[best], TILE_ROW_MULTIPLE);
    }
}

/* A tile takes long to set up, so they are as large as leaves enough of them to fill the device. */
static int64_t results_for_tile(const struct kernel_launcher *launcher, const struct region *boxes, int count)
{
    struct ops ops = kernel_ops(launcher->plan);
    int64_t cells = 0, largest = LARGEST_TILE;
    for (int i = 0; i < count; i++)
        cells += region_cells(&boxes[i]);
    /* The more cells a tile of ranks has, the longer each takes to sort, and the longer is a walk along them. */
    if (launcher->plan->shape == SHAPE_RANKS)
        largest = max64(4 * (int64_t)op_tap_count(first_window(&ops)), LARGEST_TILE / 2);
    return max64(min64(cells / (4 * (int64_t)launcher->gpu->multiprocessors), largest), BLOCK_THREADS);
}

static struct status flush_tiles(const struct kernel_launcher *launcher, struct geometry *geometry)
{
    struct status status = geometry->blocks[0] ? launcher_launch(launcher, *geometry) : status_ok();
    *geometry = (struct geometry){{0, 1, 1}, BLOCK_THREADS, 0};
    launcher->arguments->tiles.count = 0;
    return status;
}

/* Several boxes share a launch. */
static struct status launch_tiles(const struct kernel_launcher *launcher, const struct region *boxes, int count)
{
    struct launch *arguments = launcher->arguments;
    struct halo halo = kernel_halo(launcher->plan);
    struct tile_room room = tile_room(launcher->plan->shape, &halo, launcher->gpu->shared_bytes);
    int64_t wanted = results_for_tile(launcher, boxes, count);
    struct geometry geometry = {0};
    struct status status = flush_tiles(launcher, &geometry);
    for (int i = 0; i < count; i++) {
        struct grid chunks = grid_of_chunks(&boxes[i], MOST_CELLS);
        for (struct grid_walk walk = grid_walk_over(&chunks, &boxes[i]); !failed(status) && grid_walk_next(&walk);) {
            struct tiled_box *box = &arguments->tiles.boxes[arguments->tiles.count++];
            int64_t cells = choose_tile(launcher, &halo, room.most_cells, wanted, &walk.part, box->tile), blocks = 1;
            FOR_EACH_AXIS (axis) {
                box->start[axis] = walk.part.start[axis] - arguments->origin[axis];
                box->extent[axis] = (int32_t)region_extent(&walk.part, axis);
                blocks *= ceil_div(box->extent[axis], box->tile[axis]);
            }
            box->first_block = geometry.blocks[0];
            geometry.blocks[0] += (unsigned)blocks;
            geometry.shared_bytes = (unsigned)max64(geometry.shared_bytes, cells * room.for_cell + room.spare);
            if (arguments->tiles.count == MOST_BOXES || geometry.blocks[0] >= MOST_CELLS)
                status = flush_tiles(launcher, &geometry);
        }
    }
    return failed(status) ? status : flush_tiles(launcher, &geometry);
}

static struct status launch_general(const struct kernel_launcher *launcher, const struct region *boxes, int count)
{
    if (launcher->plan->shape == SHAPE_TILES || launcher->plan->shape == SHAPE_RANKS) {
        launcher_set_region(launcher, boxes);
        return launch_tiles(launcher, boxes, count);
    }
    struct status status = status_ok();
    for (int i = 0; i < count; i++) {
        struct grid chunks = grid_of_chunks(&boxes[i], MOST_CELLS);
        for (struct grid_walk walk = grid_walk_over(&chunks, &boxes[i]); !failed(status) && grid_walk_next(&walk);) {
            launcher_set_region(launcher, &walk.part);
            status = launcher->plan->shape == SHAPE_CELLWISE ? launch_cellwise(launcher) : launch_items(launcher);
        }
    }
    return status;
}

static struct status launch_frame(const struct kernel_launcher *launcher, struct region rest,
                                  const struct region *interior)
{
    struct region frame[MOST_BOXES];
    int count = 0;
    FOR_EACH_AXIS (axis) {
        if (rest.start[axis] < interior->start[axis])
            frame[count++] = region_with(&rest, axis, rest.start[axis], interior->start[axis]);
        if (interior->stop[axis] < rest.stop[axis])
            frame[count++] = region_with(&rest, axis, interior->stop[axis], rest.stop[axis]);
        rest = region_with(&rest, axis, interior->start[axis], interior->stop[axis]);
    }
    return count > 0 ? launch_general(launcher, frame, count) : status_ok();
}

struct status kernel_run(struct gpu *gpu, struct kernel *kernel, const struct kernel_views *views,
                         const struct region *region)
{
    struct kernel_launcher launcher = {gpu, kernel->plan, kernel->general.module, &kernel->general.arguments, views};
    struct kernel_launcher fast = {gpu, kernel->plan, kernel->interior.module, &kernel->interior.arguments, views};
    struct region interior = {0};
    struct status status = fast.module ? interior_run(fast, region, &interior) : status_ok();
    if (failed(status))
        return status;
    return region_empty(&interior) ? launch_general(&launcher, region, 1) : launch_frame(&launcher, *region, &interior);
}
