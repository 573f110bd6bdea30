#include "core/array/view.h"

#include <stdlib.h>

enum { CACHE_LINE = 64, SHORTEST_PITCHED_ROW = 1024, CACHE_WAY_CONFLICT = 1024, TRANSPOSE_STRIP = 32 };

static struct view view_with_pitch(void *data, const struct region *region, int64_t cell_size, int64_t pitch)
{
    struct view view = {.data = data, .region = *region, .cell_size = cell_size};
    view.stride[LAST_AXIS] = cell_size;
    view.stride[ROW_AXIS] = pitch;
    for (int axis = ROW_AXIS - 1; axis >= 0; axis--)
        view.stride[axis] = view.stride[axis + 1] * region_extent(region, axis + 1);
    return view;
}

struct view view_dense(void *data, const struct region *region, int64_t cell_size)
{
    return view_with_pitch(data, region, cell_size, region_extent(region, LAST_AXIS) * cell_size);
}

struct view view_pitched(void *data, const struct region *region, int64_t cell_size)
{
    int64_t pitch = region_extent(region, LAST_AXIS) * cell_size;
    if (pitch >= SHORTEST_PITCHED_ROW) {
        pitch = round_up(pitch, CACHE_LINE);
        if (pitch % CACHE_WAY_CONFLICT == 0)
            pitch += CACHE_LINE;
    }
    return view_with_pitch(data, region, cell_size, pitch);
}

struct view view_of_offsets(const struct shape *shape)
{
    struct region all = shape_region(shape);
    return view_dense(NULL, &all, 1);
}

int64_t view_bytes(const struct view *view)
{
    return view->stride[0] * region_extent(&view->region, 0);
}

struct view view_part(const struct view *view, const struct region *region)
{
    struct view part = *view;
    part.data = view_at(view, region->start);
    part.region = *region;
    return part;
}

static void swap(int64_t values[MAX_AXES], int a, int b)
{
    int64_t held = values[a];
    values[a] = values[b];
    values[b] = held;
}

struct view view_swap_axes(const struct view *view, int a, int b)
{
    struct view swapped = *view;
    swap(swapped.region.start, a, b);
    swap(swapped.region.stop, a, b);
    swap(swapped.stride, a, b);
    return swapped;
}

struct view view_reversed(const struct view *view, int ndim)
{
    struct view reversed = *view;
    for (int low = MAX_AXES - ndim, high = LAST_AXIS; low < high; low++, high--)
        reversed = view_swap_axes(&reversed, low, high);
    return reversed;
}

/* Axes are merged only if they follow each other in `also` too. */
static void begin_walk(struct row_walk *walk, const struct view *to, const struct view *from, const struct view *also,
                       const struct region *region)
{
    *walk = (struct row_walk){.to = view_at(to, region->start), .from_offset = view_offset(from, region->start)};
    FOR_EACH_AXIS (axis)
        walk->extent[axis] = 1;
    int slot = LAST_AXIS, inner = LAST_AXIS;
    walk->to_stride[slot] = to->stride[LAST_AXIS];
    walk->from_stride[slot] = from->stride[LAST_AXIS];
    walk->extent[slot] = region_extent(region, LAST_AXIS);
    for (int axis = ROW_AXIS; axis >= 0; axis--) {
        int64_t extent = region_extent(region, axis), length = walk->extent[slot];
        bool follows = to->stride[axis] == to->stride[inner] * length &&
                       from->stride[axis] == from->stride[inner] * length &&
                       also->stride[axis] == also->stride[inner] * length;
        if (extent > 1 && !follows) {
            slot--;
            inner = axis;
            walk->to_stride[slot] = to->stride[axis];
            walk->from_stride[slot] = from->stride[axis];
        }
        walk->extent[slot] *= extent;
    }
    walk->length = walk->extent[LAST_AXIS];
}

void row_walk_begin(struct row_walk *walk, const struct view *to, const struct view *from, const struct region *region)
{
    begin_walk(walk, to, from, from, region);
}

void row_walk_begin_pair(struct row_walk *walk, struct row_walk *beside, const struct view *to, const struct view *from,
                         const struct view *other, const struct region *region)
{
    begin_walk(walk, to, from, other, region);
    begin_walk(beside, to, other, from, region);
}

/* Inlined with a constant `size`, so that each memcpy is one move. */
PORTABLE void copy_sized(struct row_walk *walk, const char *data, size_t size)
{
    int64_t length = walk->length, to_stride = walk->to_stride[LAST_AXIS], from_stride = walk->from_stride[LAST_AXIS];
    do {
        char *restrict to = walk->to;
        const char *restrict from = data + walk->from_offset;
        if (length > 1 && to_stride == (int64_t)size && from_stride == to_stride)
            memcpy(to, from, (size_t)length * size);
        else if (to_stride == (int64_t)size && from_stride == 0)
            for (int64_t i = 0; i < length; i++)
                memcpy(to + i * (int64_t)size, from, size);
        else
            for (int64_t i = 0; i < length; i++)
                memcpy(to + i * to_stride, from + i * from_stride, size);
    } while (row_walk_next(walk));
}

static void copy_rows(const struct view *to, const struct view *from, const struct region *region)
{
    struct row_walk walk;
    row_walk_begin(&walk, to, from, region);
    if (to->cell_size == 8)
        copy_sized(&walk, from->data, 8);
    else if (to->cell_size == 4)
        copy_sized(&walk, from->data, 4);
    else if (to->cell_size == 2)
        copy_sized(&walk, from->data, 2);
    else
        copy_sized(&walk, from->data, 1);
}

int view_transposed_axis(const struct view *view, const struct region *region)
{
    for (int axis = 0; axis < LAST_AXIS; axis++)
        if (view->stride[axis] == view->cell_size && region_extent(region, axis) > 1)
            return axis;
    return -1;
}

void view_copy(const struct view *to, const struct view *from, const struct region *region)
{
    if (region_empty(region))
        return;
    int across = llabs(from->stride[LAST_AXIS]) >= CACHE_LINE ? view_transposed_axis(from, region) : -1;
    if (across < 0) {
        copy_rows(to, from, region);
        return;
    }
    /* In narrow strips, each line that is fetched serves several rows before it is evicted. */
    struct view target = view_part(to, region), source = view_swap_axes(from, across, ROW_AXIS);
    target = view_swap_axes(&target, across, ROW_AXIS);
    int64_t stop = region->stop[LAST_AXIS];
    for (int64_t start = region->start[LAST_AXIS]; start < stop; start += TRANSPOSE_STRIP) {
        struct region strip = region_with(&target.region, LAST_AXIS, start, min64(start + TRANSPOSE_STRIP, stop));
        copy_rows(&target, &source, &strip);
    }
}

void view_fill(const struct view *to, const struct region *region, const void *cell)
{
    struct view everywhere = {.data = (char *)cell, .region = *region, .cell_size = to->cell_size};
    view_copy(to, &everywhere, region);
}
