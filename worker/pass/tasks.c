/* Cuts a sweep's slab into tasks: zones into sections, sections into blocks, and costly blocks into smaller parts. */
#include "core/plan/tiling.h"
#include "worker/pass/sweep_state.h"

enum {
    BLOCKS_READ_AHEAD = 4,
    TASK_ALIGNMENT = 128, /* A GPU's kernels make up to this many results at once along an axis. */
};

static void read_ahead(struct sweep *sweep)
{
    int blocks = sweep->blocks_ahead.started ? 1 : 1 + BLOCKS_READ_AHEAD;
    while (blocks-- > 0 && grid_walk_next(&sweep->blocks_ahead)) {
        if (!sweep->pass->source.bins.active)
            exchange_read_ahead(sweep->worker, &sweep->exchange, &sweep->blocks_ahead.part);
        for (int i = 0; i < sweep->operand_count; i++)
            exchange_read_ahead(sweep->worker, &sweep->operand_exchanges[i], &sweep->blocks_ahead.part);
    }
}

bool sweep_takes_whole_slabs(const struct sweep *sweep)
{
    int64_t ghost_bytes = sweep->zone > 0 ? sweep->exchange.bytes_expected : 0;
    for (int i = 0; i < sweep->operand_count; i++)
        ghost_bytes += sweep->operand_exchanges[i].bytes_expected;
    return !sweep->by_blocks && ghost_bytes <= (int64_t)sweep->worker->device->batch_bytes;
}

/* Results that are not stored need not follow the array's blocks, which would cut a file's sections into slivers. */
static struct grid blocks_of_section(const struct sweep *sweep, const struct region *section)
{
    struct layout layout = *sweep->results;
    if (sweep_takes_whole_slabs(sweep))
        return grid_of_chunks(section, INT64_MAX);
    if (sweep->run->output || !sweep->sections.cache)
        return layout_blocks(&layout);
    FOR_EACH_AXIS (axis)
        layout.shape.extent[axis] = region_extent(section, axis);
    struct grid blocks = layout_blocks(&layout);
    blocks.whole = *section;
    return blocks;
}

void sweep_begin_zone(struct sweep *sweep, int zone)
{
    sweep->zone = zone;
    sweep->sections = section_walk_over(&sweep->zones[zone], sweep->pass, sweep->run->import, sweep->run->export);
}

/* Moves to the next block that can be worked on now. */
static bool next_block(struct sweep *sweep)
{
    while (!grid_walk_next(&sweep->blocks)) {
        struct region section;
        bool is_leftover = sweep->leftovers.count > 0;
        if (is_leftover)
            section = sweep->leftovers.items[--sweep->leftovers.count];
        while (!is_leftover && !section_walk_next(&sweep->sections, &section)) {
            if (sweep->zone + 1 == ZONES || !exchange_done(&sweep->exchange))
                return false;
            sweep_begin_zone(sweep, sweep->zone + 1);
        }
        struct grid blocks = blocks_of_section(sweep, &section);
        sweep->blocks = sweep->blocks_ahead = grid_walk_over(&blocks, &section);
    }
    read_ahead(sweep);
    return true;
}

bool sweep_next_task(struct sweep *sweep)
{
    if (!sweep_has_operands(sweep))
        return false;
    while (!grid_walk_next(&sweep->tasks)) {
        if (!next_block(sweep))
            return false;
        struct grid tasks = grid_of_chunks(&sweep->blocks.part, sweep->most_cells);
        int64_t room = memory_room(&sweep->worker->memory) / max64(sweep->operand_count, 1);
        if (!sweep_takes_whole_slabs(sweep))
            pass_shrink_boxes(sweep->pass, &tasks, room / 6, room / 2);
        FOR_EACH_AXIS (axis)
            if (sweep_takes_whole_slabs(sweep) && tasks.step[axis] > TASK_ALIGNMENT &&
                tasks.step[axis] < region_extent(&tasks.whole, axis))
                tasks.step[axis] -= tasks.step[axis] % TASK_ALIGNMENT;
        sweep->tasks = grid_walk_over(&tasks, &tasks.whole);
    }
    return true;
}

struct status sweep_recut_tasks(struct sweep *sweep)
{
    if (sweep->tasks.ended)
        return status_ok();
    FOR_EACH_AXIS (axis) {
        struct region rest = grid_walk_rest(&sweep->tasks, axis);
        if (!region_empty(&rest) && !LIST_APPEND(sweep->leftovers, rest))
            return status_no_memory();
    }
    sweep->tasks.ended = true;
    return status_ok();
}
