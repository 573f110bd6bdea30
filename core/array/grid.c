#include "core/array/grid.h"

enum { LAST_AXIS_PREFERENCE = 8, ROW_MULTIPLE = 64 };

struct grid grid_of_blocks(const struct shape *shape, int64_t cell_size)
{
    struct grid grid = {.whole = shape_region(shape)};
    FOR_EACH_AXIS (axis)
        grid.step[axis] = max64(shape->extent[axis], 1);
    if (region_empty(&grid.whole))
        return grid;
    for (;;) {
        int64_t bytes = cell_size;
        int longest = 0;
        FOR_EACH_AXIS (axis) {
            bytes *= grid.step[axis];
            if (grid.step[axis] > grid.step[longest] * (axis == LAST_AXIS ? LAST_AXIS_PREFERENCE : 1))
                longest = axis;
        }
        if (bytes <= BLOCK_BYTES)
            return grid;
        grid.step[longest] = ceil_div(grid.step[longest], 2);
        if (longest == LAST_AXIS && grid.step[longest] > 8 * (int64_t)ROW_MULTIPLE)
            grid.step[longest] = round_up(grid.step[longest], ROW_MULTIPLE);
    }
}

struct grid grid_of_chunks(const struct region *whole, int64_t most_cells)
{
    struct grid grid = {.whole = *whole};
    for (int axis = LAST_AXIS; axis >= 0; axis--) {
        grid.step[axis] = max64(min64(region_extent(whole, axis), most_cells), 1);
        most_cells /= grid.step[axis];
    }
    return grid;
}

int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    for (int64_t rest; b != 0; a = b, b = rest)
        rest = a % b;
    return a;
}

struct region grid_positions(const struct grid *grid, const struct region *region)
{
    struct region inside = region_intersect(&grid->whole, region), positions = {0};
    if (region_empty(&inside))
        return positions;
    FOR_EACH_AXIS (axis) {
        positions.start[axis] = (inside.start[axis] - grid->whole.start[axis]) / grid->step[axis];
        positions.stop[axis] = ceil_div(inside.stop[axis] - grid->whole.start[axis], grid->step[axis]);
    }
    return positions;
}

int64_t grid_count(const struct grid *grid)
{
    struct region positions = grid_positions(grid, &grid->whole);
    return region_cells(&positions);
}

static struct region box_at(const struct grid *grid, const int64_t position[MAX_AXES])
{
    struct region box;
    FOR_EACH_AXIS (axis) {
        box.start[axis] = grid->whole.start[axis] + position[axis] * grid->step[axis];
        box.stop[axis] = min64(box.start[axis] + grid->step[axis], grid->whole.stop[axis]);
    }
    return box;
}

struct region grid_box(const struct grid *grid, int64_t number)
{
    int64_t position[MAX_AXES];
    for (int axis = LAST_AXIS; axis >= 0; axis--) {
        int64_t count = max64(ceil_div(region_extent(&grid->whole, axis), grid->step[axis]), 1);
        position[axis] = number % count;
        number /= count;
    }
    return box_at(grid, position);
}

struct grid_walk grid_walk_over(const struct grid *grid, const struct region *region)
{
    struct grid_walk walk = {.grid = *grid, .region = *region, .positions = grid_positions(grid, region)};
    memcpy(walk.position, walk.positions.start, sizeof walk.position);
    walk.ended = region_empty(&walk.positions);
    return walk;
}

bool grid_walk_next(struct grid_walk *walk)
{
    if (walk->started && !walk->ended)
        walk->ended = !region_advance(&walk->positions, MAX_AXES, walk->position);
    walk->started = true;
    if (walk->ended)
        return false;
    struct region box = box_at(&walk->grid, walk->position);
    walk->part = region_intersect(&box, &walk->region);
    return true;
}

struct region grid_walk_rest(const struct grid_walk *walk, int axis)
{
    struct region rest = region_with(&walk->region, axis, walk->part.stop[axis], walk->region.stop[axis]);
    for (int outer = 0; outer < axis; outer++)
        rest = region_with(&rest, outer, walk->part.start[outer], walk->part.stop[outer]);
    return rest;
}
