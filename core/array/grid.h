/* A region cut into equal boxes: the blocks of an array, the tiles of a task, the chunks of a stream. */
#ifndef HALOD_CORE_ARRAY_GRID_H
#define HALOD_CORE_ARRAY_GRID_H

#include "core/array/region.h"

struct grid {
    struct region whole;
    int64_t step[MAX_AXES]; /* A box's extent. The last box along an axis may be shorter. */
};

enum { BLOCK_BYTES = 8 << 20 };

/* An array's blocks, which depend on its shape and cell size alone. They are compact in every direction, so that a
 * deep window or a transpose needs few at a time, but longest along the last axis. */
struct grid grid_of_blocks(const struct shape *shape, int64_t cell_size);

/* Boxes of at most `most_cells` that, taken in order, go through `whole` in C order. */
struct grid grid_of_chunks(const struct region *whole, int64_t most_cells);

/* The greatest common divisor: the largest step of a grid from 0 that has a line at both numbers. */
int64_t greatest_common_divisor(int64_t a, int64_t b);

/* The positions, counted in boxes, of the boxes that meet `region`. */
struct region grid_positions(const struct grid *grid, const struct region *region);

int64_t grid_count(const struct grid *grid);

/* Box `number`, counting in C order. */
struct region grid_box(const struct grid *grid, int64_t number);

/* Visits the intersections of a region with the boxes of a grid, in C order. */
struct grid_walk {
    struct region part;
    int64_t position[MAX_AXES]; /* The position of the box that holds `part`. */
    struct grid grid;
    struct region region, positions;
    bool started, ended;
};

struct grid_walk grid_walk_over(const struct grid *grid, const struct region *region);

/* Moves to the next part; the first call moves to the first. */
bool grid_walk_next(struct grid_walk *walk);

/* The parts after the present one whose position first differs from it along `axis`. Together, those of all axes are
 * the rest of the walk. */
struct region grid_walk_rest(const struct grid_walk *walk, int axis);

#endif
