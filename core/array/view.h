/* A strided window on cells that someone else owns, in host or device memory. */
#ifndef HALOD_CORE_ARRAY_VIEW_H
#define HALOD_CORE_ARRAY_VIEW_H

#include "core/array/region.h"

struct view {
    char *data; /* The cell at region.start. */
    struct region region;
    int64_t stride[MAX_AXES]; /* In bytes. */
    int64_t cell_size;
};

PORTABLE int64_t view_offset(const struct view *view, const int64_t index[MAX_AXES])
{
    int64_t offset = 0;
    FOR_EACH_AXIS (axis)
        offset += (index[axis] - view->region.start[axis]) * view->stride[axis];
    return offset;
}

PORTABLE char *view_at(const struct view *view, const int64_t index[MAX_AXES])
{
    return view->data + view_offset(view, index);
}

/* Cells in C order, without gaps. */
struct view view_dense(void *data, const struct region *region, int64_t cell_size);

/* Cells in C order, where long rows start on cache lines and are not a power of two apart. */
struct view view_pitched(void *data, const struct region *region, int64_t cell_size);

/* A view without memory, whose offsets count an array's cells in C order. For a row walk's `from`. */
struct view view_of_offsets(const struct shape *shape);

/* The bytes that a dense or pitched view takes. */
int64_t view_bytes(const struct view *view);

/* The part of `view` in `region`, which it contains. */
struct view view_part(const struct view *view, const struct region *region);

/* The same cells with two axes swapped. */
struct view view_swap_axes(const struct view *view, int a, int b);

/* The same cells with the last `ndim` axes in the opposite order. */
struct view view_reversed(const struct view *view, int ndim);

/* The axis other than the last along which `view` has adjacent cells in `region`, or -1. */
int view_transposed_axis(const struct view *view, const struct region *region);

/* The functions below touch the cells, so they are for host memory only. */

/* Copies `region`, which both views contain. Strides may be negative or, in `from`, zero. */
void view_copy(const struct view *to, const struct view *from, const struct region *region);

void view_fill(const struct view *to, const struct region *region, const void *cell);

/* Walks a region of two views row by row. Axes that follow each other in the memory of both are merged, so rows are
 * as long as they can be. */
struct row_walk {
    char *to;
    int64_t from_offset; /* In bytes, from the `data` of the view `from`. */
    int64_t length;      /* Cells in each row. */
    int64_t extent[MAX_AXES], index[MAX_AXES], to_stride[MAX_AXES], from_stride[MAX_AXES];
};

/* Puts the walk on the first row of `region`, which is not empty. */
void row_walk_begin(struct row_walk *walk, const struct view *to, const struct view *from, const struct region *region);

/* Begins two walks that stay in step: `walk` from `from`, and `beside` from `other`. */
void row_walk_begin_pair(struct row_walk *walk, struct row_walk *beside, const struct view *to, const struct view *from,
                         const struct view *other, const struct region *region);

static inline bool row_walk_next(struct row_walk *walk)
{
    for (int axis = ROW_AXIS; axis >= 0; axis--) {
        int64_t step = ++walk->index[axis] < walk->extent[axis] ? 1 : 1 - walk->extent[axis];
        walk->to += step * walk->to_stride[axis];
        walk->from_offset += step * walk->from_stride[axis];
        if (step == 1)
            return true;
        walk->index[axis] = 0;
    }
    return false;
}

#endif
