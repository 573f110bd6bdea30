#include "cpu/tile.h"

#include <stdlib.h>

#include "core/array/nodata.h"
#include "core/plan/tiling.h"
#include "cpu/copy.h"
#include "cpu/stages/stages.h"

enum {
    CACHED_TILE_BYTES = 288 << 10, /* Two or three of these share an L2 cache. */
    LARGEST_TILE_BYTES = 4 << 20,
    MOST_TILE_WORK = 1 << 30,
};

static bool reads_in_place(const struct arrangement *arrangement)
{
    const struct source *source = &arrangement->pass->source;
    return source->kind == SOURCE_CELLS && !source->remap.active && !source->bins.active && !arrangement->interleaved;
}

/* Whether the pass is one 3 x 3 mean, perhaps repeated, from memory to memory. */
static bool bypasses_scratch(const struct arrangement *arrangement)
{
    const struct pass *pass = arrangement->pass;
    return reads_in_place(arrangement) && pass->reduction == REDUCTION_NONE && pass->stage_count > 0 &&
           pass_mean3x3_repeats(pass, 0, MOST_MEANS) == pass->stage_count;
}

/* Counts the runs of adjacent taps. Only their ends change when a window slides. */
static int64_t count_runs(const struct tap *taps, int64_t count)
{
    int64_t runs = 1;
    for (int64_t t = 1; t < count; t++) {
        int distance = 0;
        FOR_EACH_AXIS (axis)
            distance += abs(taps[t].offset[axis] - taps[t - 1].offset[axis]);
        runs += distance != 1;
    }
    return runs;
}

int64_t tile_cost(const struct pass *pass)
{
    enum { SORTING_COST = 32 * NETWORK_MOST, RUN_COST = 16 };
    int64_t cost = pass_cost(pass);
    for (const struct stage *stage = pass->stages; stage < pass->stages + pass->stage_count; stage++)
        if (stage->kind == STAGE_RANK && stage->taps.count > NETWORK_MOST)
            cost += SORTING_COST + RUN_COST * count_runs(pass->taps + stage->taps.first, stage->taps.count) -
                    stage_cost(stage);
    return cost;
}

struct grid tiles_of_task(const struct arrangement *arrangement, const struct task *task, int64_t fair_cells)
{
    const struct pass *pass = arrangement->folded;
    /* Without scratch, tiles need not fit the cache. They only divide the work among the threads. */
    if (bypasses_scratch(arrangement) && pass->stage_count == 1)
        return grid_of_chunks(&task->region, max64(fair_cells, CACHED_TILE_BYTES / dtype_size(pass->source.dtype)));
    if (bypasses_scratch(arrangement)) {
        int64_t bytes = max64(fair_cells * dtype_size(pass->source.dtype), CACHED_TILE_BYTES);
        return pass_tiles(pass, &task->region, bytes, bytes);
    }
    /* Folded and interleaved axes are never cut. So tiles are chosen for one layer of those, with that layer's share of
     * the bytes. */
    unsigned whole = arrangement->folded_axes | ((1U << arrangement->rotation) - 1);
    struct region layer = task->region;
    double share = 1;
    for (unsigned axes = whole; axes; axes &= axes - 1) {
        int axis = __builtin_ctz(axes);
        int64_t halo = 2 * pass_reach(pass, axis);
        share *= (double)(1 + halo) / (double)(region_extent(&layer, axis) + halo);
        layer.stop[axis] = layer.start[axis] + 1;
    }
    struct grid tiles =
        pass_tiles(pass, &layer, (int64_t)(share * CACHED_TILE_BYTES), (int64_t)(share * LARGEST_TILE_BYTES));
    /* A costly pass is cut finer, so that all threads get some and a cancel takes effect soon. */
    struct region tile = grid_box(&tiles, 0);
    int64_t layers = region_cells(&task->region) / region_cells(&layer);
    struct grid finer = grid_of_chunks(&tile, max64(MOST_TILE_WORK / tile_cost(arrangement->pass) / layers, 1));
    tiles.whole = task->region;
    FOR_EACH_AXIS (axis)
        tiles.step[axis] = whole >> axis & 1 ? region_extent(&task->region, axis) : finer.step[axis];
    return tiles;
}

struct tile {
    struct workspace *workspace;
    const struct pass *pass;
    const struct task *task;
    struct pass_trace trace;
};

/* Finds room for a level's cells. The last level goes straight to the task's output, if there is one and its cells are
 * adjacent. */
static bool level_buffer(const struct tile *tile, int level, struct view *buffer)
{
    const struct pass *pass = tile->pass;
    if (level == pass->stage_count && tile->task->output.data && !tile->workspace->arrangement->interleaved) {
        *buffer = view_part(&tile->task->output, &tile->trace.held[level]);
        return true;
    }
    enum dtype dtype = level ? pass->stages[level - 1].dtype : pass->source.dtype;
    return workspace_view(tile->workspace, level % 2 ? SCRATCH_ODD_LEVEL : SCRATCH_EVEN_LEVEL, &tile->trace.held[level],
                          dtype_size(dtype), buffer);
}

static bool find_whole(const struct view *views, size_t count, const struct region *region, struct view *cells)
{
    for (size_t i = 0; i < count; i++) {
        if (region_contains(&views[i].region, region)) {
            *cells = view_part(&views[i], region);
            return true;
        }
    }
    return false;
}

/* Gives the cells that stage `s` reads of its operand number `i`, in the stage's own type. */
static bool load_operand(const struct tile *tile, int s, int i, const struct region *results, struct view *cells)
{
    struct workspace *workspace = tile->workspace;
    const struct stage *stage = &tile->pass->stages[s];
    const struct operand *operand = &stage->operands[i];
    struct view_set from = tile->task->operands[pass_operand_count(tile->pass, s) + i];
    const struct region *held = operand->has_halo ? &tile->trace.held[s] : results,
                        *made = operand->has_halo ? &tile->trace.made[s] : results;
    struct stage converting = {
        .kind = STAGE_CONVERT,
        .input_dtype = operand->dtype,
        .dtype = stage->dtype,
        .conversion = {.from = operand->dtype, .to = stage->dtype, .from_marker = operand->marker}};
    bool converts = conversion_changes_cells(&converting.conversion);
    struct view raw;
    bool in_place =
        find_whole(from.views, from.count, converts ? made : held, &raw) && raw.stride[LAST_AXIS] == raw.cell_size;
    if (in_place && !converts) {
        *cells = raw;
        return true;
    }
    if (!workspace_view(workspace, SCRATCH_OPERANDS + i, held, dtype_size(stage->dtype), cells))
        return false;
    struct view inside = view_part(cells, made);
    if (converts && !in_place && !workspace_view(workspace, SCRATCH_A, made, dtype_size(operand->dtype), &raw))
        return false;
    if (!in_place)
        gather_wrapped(workspace, &tile->pass->shape, from, converts ? &raw : &inside);
    if (converts) {
        bool streaming = workspace->streaming;
        workspace->streaming = false;
        run_cellwise(workspace, &converting, &raw, NULL, &inside);
        workspace->streaming = streaming;
    }
    struct region windows = stage_windows(stage, results);
    if (operand->has_halo)
        extend_by_boundary(stage, &tile->pass->shape, cells, &windows);
    return true;
}

/* Reads level 0 in place if one input holds it all, which also means that no boundary has to be added to it. */
static bool load_source(const struct tile *tile, struct view *cells)
{
    const struct task *task = tile->task;
    bool copied_out = tile->pass->stage_count == 0 && task->output.data;
    if (!copied_out && reads_in_place(tile->workspace->arrangement) &&
        find_whole(task->inputs, task->input_count, &tile->trace.held[0], cells))
        return true;
    if (!level_buffer(tile, 0, cells))
        return false;
    struct view made = view_part(cells, &tile->trace.made[0]);
    if (tile->pass->source.bins.active)
        return merge_bins(tile->workspace, &tile->pass->source.bins, task, &made);
    return source_fill(tile->workspace, task, &made);
}

/* `in` is NULL for a stage that reads the task's inputs where they lie. */
static bool compute_stage(const struct tile *tile, int s, const struct view *in, const struct view *operands,
                          const struct view *out)
{
    const struct stage *stage = &tile->pass->stages[s];
    const struct shape *shape = &tile->pass->shape;
    if (!in) {
        struct scattered_cells cells = {tile->task->inputs, tile->task->input_count, shape, false};
        return run_mean3x3(tile->workspace, stage, &cells, out);
    }
    if (stage_is_mean3x3(stage)) {
        struct view made = view_part(in, &tile->trace.made[s]);
        return run_mean3x3(tile->workspace, stage, &(struct scattered_cells){&made, 1, shape, true}, out);
    }
    if (!stage_has_window(stage) && !stage_is_map(stage)) {
        run_cellwise(tile->workspace, stage, in, stage->operand_count ? operands : NULL, out);
        return true;
    }
    const struct stage *folded = folded_stage(tile->workspace->arrangement, stage);
    struct region windows = stage_windows(folded, &out->region);
    extend_by_boundary(folded, shape, in, &windows);
    return stage_is_map(stage) ? run_map(tile->workspace, stage, in, operands, out)
                               : run_windowed(tile->workspace, stage, in, out);
}

/* A rim that keeps its values takes them from `kept`, or with NULL from the task's inputs. */
static void paint_rim(const struct tile *tile, const struct stage *stage, const struct view *kept,
                      const struct view *out)
{
    FOR_EACH_AXIS (axis) {
        for (int side = 0; side < 2 && stage->rim_before[axis] + stage->rim_after[axis] > 0; side++) {
            struct region rim = stage_rim(stage, &tile->pass->shape, &out->region, axis, side);
            if (!stage->keeps_rim) {
                view_fill(out, &rim, &stage->rim);
            } else if (kept) {
                view_copy(out, kept, &rim);
            } else if (!region_empty(&rim)) {
                struct view part = view_part(out, &rim);
                gather_wrapped(tile->workspace, &tile->pass->shape,
                               (struct view_set){tile->task->inputs, tile->task->input_count}, &part);
            }
        }
    }
}

static bool apply_stage(const struct tile *tile, int s, const struct view *in, const struct view *out)
{
    const struct stage *stage = &tile->pass->stages[s];
    struct view operands[MOST_OPERANDS];
    for (int i = 0; i < stage->operand_count; i++)
        if (!load_operand(tile, s, i, &out->region, &operands[i]))
            return false;
    if (!compute_stage(tile, s, in, operands, out))
        return false;
    paint_rim(tile, stage, stage->kind == STAGE_MASK ? operands : in, out);
    return true;
}

/* A first stage without a window or an operand takes each input where it lies, which saves gathering them. */
static bool apply_to_inputs(const struct tile *tile, const struct view *out)
{
    for (struct wrap_walk walk = wrap_walk_over(&tile->pass->shape, &out->region); wrap_walk_next(&walk);) {
        struct view part = wrapped_part(out, &walk);
        for (size_t i = 0; i < tile->task->input_count; i++) {
            struct region shared = region_intersect(&tile->task->inputs[i].region, &part.region);
            if (region_empty(&shared))
                continue;
            struct view results = view_part(&part, &shared);
            if (!compute_stage(tile, 0, &tile->task->inputs[i], NULL, &results))
                return false;
        }
    }
    paint_rim(tile, tile->pass->stages, NULL, out);
    return true;
}

static bool run_stages(struct workspace *workspace, const struct pass *pass, const struct task *task,
                       const struct region *region, bool stream)
{
    struct tile tile;
    tile.workspace = workspace;
    tile.pass = pass;
    tile.task = task;
    const struct arrangement *arrangement = workspace->arrangement;
    pass_trace(arrangement->folded, region, &tile.trace);
    const struct stage *first = pass->stages;
    bool cellwise = !stage_has_window(first) && first->operand_count == 0;
    bool in_place = reads_in_place(arrangement) && pass->stage_count > 0 && (cellwise || stage_is_mean3x3(first));
    struct view cells = {0};
    if (!in_place && !load_source(&tile, &cells))
        return false;
    for (int s = 0; s < pass->stage_count; s++) {
        struct view next;
        if (!level_buffer(&tile, s + 1, &next))
            return false;
        struct view made = view_part(&next, &tile.trace.made[s + 1]);
        workspace->streaming =
            stream && s + 1 == pass->stage_count && pass->reduction == REDUCTION_NONE && !arrangement->interleaved;
        if (pass->stages[s].kind == STAGE_TO_KEYS || s == 0)
            workspace->saw_greatest_key = pass->stages[s].kind != STAGE_TO_KEYS;
        bool reads_inputs = s == 0 && in_place;
        if (!(reads_inputs && cellwise ? apply_to_inputs(&tile, &made)
                                       : apply_stage(&tile, s, reads_inputs ? NULL : &cells, &made)))
            return false;
        cells = next;
    }
    if (arrangement->interleaved && task->output.data)
        copy_cells(workspace->kernels, &workspace->prefetcher, &task->output, &cells, region);
    return pass->reduction == REDUCTION_NONE || reduce_cells(workspace, &cells);
}

/* Repeated 3 x 3 means have a kernel for the cells that no boundary reaches. The frame around those goes stage by
 * stage. */
static bool run_tile_of_means(struct workspace *workspace, const struct pass *pass, const struct task *task,
                              const struct region *region, bool stream)
{
    struct region inner = *region;
    for (int axis = ROW_AXIS; axis < MAX_AXES; axis++) {
        int64_t margin = axis == ROW_AXIS ? pass->stage_count : MOST_MEANS, extent = pass->shape.extent[axis];
        struct region low = region_with(&inner, axis, inner.start[axis], min64(margin, inner.stop[axis]));
        inner.start[axis] = max64(inner.start[axis], margin);
        struct region high = region_with(&inner, axis, max64(inner.start[axis], extent - margin), inner.stop[axis]);
        inner.stop[axis] = min64(inner.stop[axis], extent - margin);
        if ((!region_empty(&low) && !run_stages(workspace, pass, task, &low, false)) ||
            (!region_empty(&high) && !run_stages(workspace, pass, task, &high, false)))
            return false;
    }
    if (region_empty(&inner))
        return true;
    struct view out = view_part(&task->output, &inner);
    workspace->streaming = stream;
    return run_repeated_means(workspace, pass->stages, pass->stage_count,
                              &(struct scattered_cells){task->inputs, task->input_count, &pass->shape, false}, &out);
}

void tile_expect(struct workspace *workspace, const struct task *task, const struct region *region)
{
    const struct arrangement *arrangement = workspace->arrangement;
    const struct pass *pass = arrangement->batch->pass;
    /* The prefetcher takes the axes as they were before the rotation, which is their order in memory. */
    struct prefetch_target inputs = {.region = unarranged_view(arrangement, &(struct view){.region = *region}).region};
    struct prefetch_target operands = inputs;
    for (int s = 0; s < pass->stage_count && task; s++)
        inputs.region = stage_windows(&pass->stages[s], &inputs.region);
    if (task && pass->source.bins.active) {
        struct region positions = bins_of_results(&pass->source.bins, region);
        inputs.region = bins_cells(&pass->source.bins, &positions);
    }
    if (task && !bypasses_scratch(arrangement)) {
        task = arrangement->batch->tasks + (task - arrangement->tasks);
        inputs = (struct prefetch_target){task->inputs, task->input_count, inputs.region};
        operands = (struct prefetch_target){task->operands->views, task->operands->count, operands.region};
    }
    prefetcher_aim(&workspace->prefetcher, inputs, operands);
}

bool tile_run(struct workspace *workspace, const struct task *task, const struct region *region, bool stream)
{
    const struct pass *pass = workspace->arrangement->pass;
    bool repeats_means = bypasses_scratch(workspace->arrangement) && pass->stage_count > 1;
    bool done = (repeats_means ? run_tile_of_means : run_stages)(workspace, pass, task, region, stream);
    workspace->streaming = false;
    workspace->kernels->end_streaming();
    return done;
}
