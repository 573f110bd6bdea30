/* Part of an array, in NumPy's slice notation. Along each axis, selected cell i is the array's start + i * step. */
#ifndef HALOD_CORE_ARRAY_SELECTION_H
#define HALOD_CORE_ARRAY_SELECTION_H

#include "core/array/view.h"
#include "core/base/status.h"

struct selection {
    int64_t start[MAX_AXES], step[MAX_AXES];
    struct region cells;    /* The values of i. */
    bool dropped[MAX_AXES]; /* Picked by a plain index, so not an axis of the result. */
};

struct selection selection_of_all(const struct shape *shape);

/* The cells of a region, under their own indices. */
struct selection selection_of_region(const struct region *region);

/* Parses text such as "0:100,5:20", "::-2" or "3,...,-5:". Axes that are not mentioned are taken whole. */
struct status selection_parse(const char *text, const struct shape *shape, struct selection *selection);

/* The shape that NumPy would give the result; it may have no axes. */
struct shape selection_shape(const struct selection *selection, int ndim);

/* The least region of the array that holds the selected cells. */
struct region selection_bounds(const struct selection *selection);

/* The selected cells that lie in a region of the array. */
struct region selection_within(const struct selection *selection, const struct region *region);

/* The selected cells of a view of the array, indexed by i. The view must hold at least one. */
struct view selection_view(const struct selection *selection, const struct view *view);

#endif
