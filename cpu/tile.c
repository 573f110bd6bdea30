#include "cpu/tile.h"

#include "core/tiling.h"
#include "cpu/stages.h"

enum {
    CACHED_TILE_BYTES = 288 << 10, /* Two or three of these share an L2 cache. */
    LARGEST_TILE_BYTES = 4 << 20,
};

static bool (*const run_stage[STAGE_KINDS])(struct workspace *, const struct stage *, const struct view *,
                                            const struct view *) = {
    [STAGE_CONVERT] = stage_convert,
    [STAGE_BOX] = stage_box,
};

static bool bypasses_scratch(const struct pass *pass)
{
    return pass->source.kind == SOURCE_CELLS && pass->reduction == REDUCTION_NONE && pass->stage_count == 1 &&
           stage_is_mean3x3(&pass->stages[0]);
}

struct grid tiles_of_task(const struct pass *pass, const struct task *task, int64_t fair_cells)
{
    /* Where nothing goes through scratch, tiles only share the work out. */
    if (bypasses_scratch(pass))
        return grid_of_chunks(&task->region, max64(fair_cells, CACHED_TILE_BYTES / dtype_size(pass->source.dtype)));
    return pass_tiles(pass, &task->region, CACHED_TILE_BYTES, LARGEST_TILE_BYTES);
}

struct tile {
    struct workspace *workspace;
    const struct pass *pass;
    const struct task *task;
    struct pass_trace trace;
};

/* Where a level's cells go: the task's output for the last, if it has one. */
static bool level_buffer(const struct tile *tile, int level, struct view *buffer)
{
    const struct pass *pass = tile->pass;
    if (level == pass->stage_count && tile->task->output.data) {
        *buffer = view_part(&tile->task->output, &tile->trace.held[level]);
        return true;
    }
    enum dtype dtype = level ? pass->stages[level - 1].dtype : pass->source.dtype;
    return workspace_view(tile->workspace, level % 2 ? SCRATCH_ODD_LEVEL : SCRATCH_EVEN_LEVEL, &tile->trace.held[level],
                          dtype_size(dtype), buffer);
}

/* Reads level 0 in place if one input holds it all, which also means that no boundary has to be added to it. */
static bool load_source(const struct tile *tile, struct view *cells)
{
    const struct task *task = tile->task;
    bool copied_out = tile->pass->stage_count == 0 && task->output.data;
    for (size_t i = 0; i < task->input_count && !copied_out; i++) {
        if (region_contains(&task->inputs[i].region, &tile->trace.held[0])) {
            *cells = view_part(&task->inputs[i], &tile->trace.held[0]);
            return true;
        }
    }
    if (!level_buffer(tile, 0, cells))
        return false;
    struct view made = view_part(cells, &tile->trace.made[0]);
    source_fill(tile->workspace, tile->pass, task, &made);
    return true;
}

/* `in` is NULL for a stage that reads the task's inputs where they lie. */
static bool apply_stage(const struct tile *tile, int s, const struct view *in, const struct view *out, bool stream)
{
    const struct stage *stage = &tile->pass->stages[s];
    const struct shape *shape = &tile->pass->shape;
    if (!in) {
        struct scattered_cells cells = {tile->task->inputs, tile->task->input_count, shape, false};
        return stage_mean3x3(tile->workspace, stage, &cells, out, stream);
    }
    if (stage_is_mean3x3(stage)) {
        struct view made = view_part(in, &tile->trace.made[s]);
        return stage_mean3x3(tile->workspace, stage, &(struct scattered_cells){&made, 1, shape, true}, out, stream);
    }
    struct region windows = stage_windows(stage, &out->region);
    extend_by_boundary(stage, shape, in, &windows);
    return run_stage[stage->kind](tile->workspace, stage, in, out);
}

bool tile_run(struct workspace *workspace, const struct pass *pass, const struct task *task,
              const struct region *region, bool stream)
{
    struct tile tile;
    tile.workspace = workspace;
    tile.pass = pass;
    tile.task = task;
    pass_trace(pass, region, &tile.trace);
    bool in_place = pass->source.kind == SOURCE_CELLS && pass->stage_count > 0 && stage_is_mean3x3(&pass->stages[0]);
    struct view cells = {0};
    if (!in_place && !load_source(&tile, &cells))
        return false;
    for (int s = 0; s < pass->stage_count; s++) {
        struct view next;
        if (!level_buffer(&tile, s + 1, &next))
            return false;
        struct view made = view_part(&next, &tile.trace.made[s + 1]);
        bool leaves_cache = stream && s + 1 == pass->stage_count && pass->reduction == REDUCTION_NONE;
        if (!apply_stage(&tile, s, s == 0 && in_place ? NULL : &cells, &made, leaves_cache))
            return false;
        paint_rim(&pass->stages[s], &pass->shape, &made);
        cells = next;
    }
    if (pass->reduction != REDUCTION_NONE)
        reduce_cells(workspace, pass, &cells);
    return true;
}
