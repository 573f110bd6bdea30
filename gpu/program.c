#include "gpu/program.h"

#include <stdlib.h>

#include "core/grid.h"
#include "core/tiling.h"

enum { MOST_PIECES = 65535, MOST_PARTS = MOST_PIECES / (2 * MAX_AXES), FILL_CELLS = 16 * BLOCK_THREADS };

static void require(struct wave *wave, bool had_memory)
{
    if (!had_memory && !failed(wave->status))
        wave->status = status_no_memory();
}

static struct call *begin_call(struct wave *wave, enum kernel kernel)
{
    /* After an error, callers write to this and nobody reads it. */
    static _Thread_local struct call unused;
    struct program *program = wave->program;
    struct call call = {.kernel = kernel, .first_piece = program->pieces.count};
    call.arguments.source = wave->pass->source;
    FOR_EACH_AXIS (axis) {
        call.arguments.edges.extent[axis] = wave->pass->shape.extent[axis];
        call.arguments.edges.boundary[axis] = BOUNDARY_WRAP;
    }
    require(wave, LIST_APPEND(program->calls, call));
    unused = call;
    return failed(wave->status) ? &unused : &program->calls.items[program->calls.count - 1];
}

static void add_piece(struct wave *wave, struct call *call, struct piece piece)
{
    require(wave, LIST_APPEND(wave->program->pieces, piece));
    call->geometry.pieces += !failed(wave->status);
}

static struct span span_of(const struct wave *wave, struct plane plane, size_t part)
{
    if (plane.kind == PLANE_INPUTS || plane.kind == PLANE_OPERANDS)
        return plane.kind == PLANE_INPUTS ? wave->parts.items[part].inputs : wave->parts.items[part].operands;
    return (struct span){plane.first_view + (uint32_t)part, 1, true};
}

static void let_go(struct wave *wave, struct plane plane)
{
    if (plane.kind == PLANE_SCRATCH && !plane.borrowed)
        wave->busy_lanes &= ~(1U << plane.lane);
}

static int take_lane(struct wave *wave)
{
    struct gpu *gpu = wave->gpu;
    int lane = __builtin_ctz(~wave->busy_lanes);
    wave->busy_lanes |= 1U << lane;
    wave->wants_scratch = true;
    if (wave->may_use_scratch && !gpu->scratch[lane] && !failed(wave->status))
        wave->status = memory_pool_take(&gpu->own, (size_t)gpu->lane_bytes, (void **)&gpu->scratch[lane]);
    return lane;
}

static struct region region_of(const struct part *part, const struct target *target)
{
    struct region region = part->trace.made[target->level];
    FOR_EACH_AXIS (axis) {
        if (target->halo_axes & 1U << axis) {
            region.start[axis] -= target->halo_of->before[axis];
            region.stop[axis] += target->halo_of->after[axis];
        }
    }
    return region;
}

struct call *wave_add_call(struct wave *wave, enum kernel kernel, struct plane in, struct target target,
                           struct plane *out)
{
    struct program *program = wave->program;
    bool to_output = target.is_level && target.level == wave->pass->stage_count && wave->parts.items->task->output.data;
    *out = (struct plane){to_output ? PLANE_OUTPUT : PLANE_SCRATCH, to_output ? 0 : take_lane(wave),
                          (uint32_t)program->views.count, target.halo_axes != 0, false};
    struct call *call = begin_call(wave, kernel);
    for (size_t i = 0; i < wave->parts.count && !failed(wave->status); i++) {
        const struct part *part = &wave->parts.items[i];
        struct region region = region_of(part, &target);
        char *scratch = wave->may_use_scratch ? wave->gpu->scratch[out->lane] : NULL;
        struct view cells = to_output ? view_part(&part->task->output, &region)
                                      : view_pitched(scratch ? scratch + part->scratch_offset : NULL, &region,
                                                     dtype_size(target.dtype));
        require(wave, LIST_APPEND(program->views, cells));
        add_piece(wave, call, (struct piece){.out = cells, .in = span_of(wave, in, i)});
    }
    let_go(wave, in);
    return call;
}

void call_set_operand(struct wave *wave, struct call *call, struct plane operand)
{
    for (size_t i = 0; i < call->geometry.pieces; i++)
        wave->program->pieces.items[call->first_piece + i].operand = span_of(wave, operand, i);
    let_go(wave, operand);
}

struct call *wave_add_reduction(struct wave *wave, enum kernel kernel, struct plane in)
{
    struct call *call = begin_call(wave, kernel);
    for (size_t i = 0; i < wave->parts.count; i++) {
        struct view cells = {.region = wave->parts.items[i].trace.made[wave->pass->stage_count]};
        add_piece(wave, call, (struct piece){.out = cells, .in = span_of(wave, in, i)});
    }
    return call;
}

void wave_paint_rim(struct wave *wave, const struct stage *stage, struct plane plane)
{
    struct call *call = begin_call(wave, KERNEL_fill_cells);
    call->arguments.source = (struct source){.dtype = stage->dtype, .fill = stage->rim};
    for (size_t i = 0; i < wave->parts.count && !failed(wave->status); i++) {
        struct view cells = wave->program->views.items[plane.first_view + i];
        for (int end = 0; end < 2 * MAX_AXES && cells.data; end++) {
            struct region rim = stage_rim(stage, &wave->pass->shape, &cells.region, end / 2, end % 2);
            if (!region_empty(&rim))
                add_piece(wave, call, (struct piece){.out = view_part(&cells, &rim)});
        }
    }
    call_set_row_tiles(wave, call, FILL_CELLS, LAST_AXIS, 0);
}

void call_set_stage(struct call *call, const struct stage *stage, struct plane in)
{
    call->arguments.stage = *stage;
    call->arguments.edges.pad = stage->pad;
    FOR_EACH_AXIS (axis)
        if (stage_size(stage, axis) > 1 && !in.extended)
            call->arguments.edges.boundary[axis] = stage->boundary[axis];
}

struct region call_extent(const struct wave *wave, const struct call *call)
{
    struct region extent = {.stop = {1, 1, 1, 1, 1}};
    for (size_t i = 0; i < call->geometry.pieces; i++)
        FOR_EACH_AXIS (axis)
            extent.stop[axis] = max64(
                extent.stop[axis], region_extent(&wave->program->pieces.items[call->first_piece + i].out.region, axis));
    return extent;
}

void call_set_tiles(const struct wave *wave, struct call *call, const int64_t tile[MAX_AXES])
{
    struct grid tiles;
    FOR_EACH_AXIS (axis)
        tiles.step[axis] = call->arguments.tile[axis] = (int32_t)tile[axis];
    call->geometry.blocks = 0;
    for (size_t i = 0; i < call->geometry.pieces; i++) {
        tiles.whole = wave->program->pieces.items[call->first_piece + i].out.region;
        call->geometry.blocks = (unsigned)max64(call->geometry.blocks, grid_count(&tiles));
    }
}

void call_set_row_tiles(const struct wave *wave, struct call *call, int64_t cells, int axis, int64_t length)
{
    struct region extent = call_extent(wave, call);
    if (axis != LAST_AXIS)
        extent.stop[axis] = 1;
    struct grid tiles = grid_of_chunks(&extent, cells);
    if (axis != LAST_AXIS)
        tiles.step[axis] = length;
    call_set_tiles(wave, call, tiles.step);
    /* Short rows share a warp. */
    unsigned across = 1;
    while (across < tiles.step[LAST_AXIS] && across < BLOCK_THREADS)
        across *= 2;
    call->geometry.threads_x = across;
    call->geometry.threads_y = BLOCK_THREADS / across;
}

/* Most lookups are for the largest view, so it goes first. */
static struct span add_views(struct wave *wave, const struct view *given, size_t count)
{
    struct span span = {(uint32_t)wave->program->views.count, (uint32_t)count & INT32_MAX, false};
    require(wave, LIST_RESERVE(wave->program->views, count));
    if (failed(wave->status) || count == 0)
        return span;
    struct view *views = wave->program->views.items + span.first;
    size_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        views[i] = given[i];
        largest = region_cells(&views[i].region) > region_cells(&views[largest].region) ? i : largest;
    }
    views[largest] = views[0];
    views[0] = given[largest];
    wave->program->views.count += count;
    return span;
}

static void flush(struct wave *wave)
{
    wave->busy_lanes = 0;
    if (wave->parts.count > 0 && !failed(wave->status))
        wave_lower(wave);
    wave->parts.count = 0;
}

/* Room for any level of a part in the widest cells, with a little more for the pitch of rows in narrower ones. */
static int64_t scratch_bytes(const struct pass *pass, const struct pass_trace *trace)
{
    int64_t bytes = 0;
    for (int level = 0; level <= pass->stage_count; level++) {
        struct view widest = view_pitched(NULL, &trace->held[level], pass_widest_cell(pass));
        bytes = max64(bytes, view_bytes(&widest));
    }
    return round_up(bytes + bytes / 8, POOL_ALIGNMENT);
}

static void add_part(struct wave *wave, struct part *part, const struct region *region, int64_t *scratch_used)
{
    require(wave, LIST_RESERVE(wave->parts, 1));
    if (failed(wave->status))
        return;
    pass_trace(wave->pass, region, &part->trace);
    int64_t bytes = wave->may_use_scratch ? scratch_bytes(wave->pass, &part->trace) : 0;
    if (wave->parts.count == MOST_PARTS || *scratch_used + bytes > wave->gpu->lane_bytes) {
        flush(wave);
        *scratch_used = 0;
    }
    if (bytes > wave->gpu->lane_bytes)
        wave->status = status_error(STATUS_RESOURCE_EXHAUSTED, "the window is too large for this device's scratch "
                                                               "memory; raise --device-memory-limit");
    part->scratch_offset = *scratch_used;
    wave->parts.items[wave->parts.count++] = *part;
    *scratch_used += bytes;
}

static void add_tasks(struct wave *wave, const struct task *tasks, size_t count)
{
    int64_t scratch_used = 0;
    for (const struct task *task = tasks; task < tasks + count; task++) {
        struct part part;
        part.task = task;
        part.inputs = add_views(wave, task->inputs, task->input_count);
        part.operands = add_views(wave, task->operands, task->operand_count);
        int64_t most = wave->may_use_scratch ? wave->gpu->lane_bytes / 2 : INT64_MAX;
        struct grid parts = pass_tiles(wave->pass, &task->region, most, most);
        for (struct grid_walk walk = grid_walk_over(&parts, &parts.whole); grid_walk_next(&walk);)
            add_part(wave, &part, &walk.piece, &scratch_used);
    }
    flush(wave);
}

struct status program_build(struct gpu *gpu, const struct batch *batch, struct program *program)
{
    *program = (struct program){0};
    struct wave wave = {.gpu = gpu, .pass = batch->pass, .program = program};
    /* A dry run on one task shows whether the pass needs scratch. */
    add_tasks(&wave, batch->tasks, 1);
    program->calls.count = program->pieces.count = program->views.count = 0;
    wave.may_use_scratch = wave.wants_scratch;
    add_tasks(&wave, batch->tasks, batch->task_count);
    free(wave.parts.items);
    return wave.status;
}

void program_free(struct program *program)
{
    free(program->calls.items);
    free(program->pieces.items);
    free(program->views.items);
}
