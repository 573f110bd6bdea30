/* Cells that a file stores scaled, or with markers in their holes, and the values that they stand for. */
#ifndef HALOD_FORMATS_PACKING_H
#define HALOD_FORMATS_PACKING_H

#include "core/array/nodata.h"
#include "core/array/view.h"

enum { MAX_MARKERS = 8 };

/* A value is stored * scale + offset, each step rounded to `dtype`; or NaN where the cell is one of the markers, or is
 * not within `least` and `most`. `dtype` is float32 or float64, unless nothing changes. */
struct packing {
    enum dtype stored, dtype;
    double scale, offset, least, most;
    int marker_count;
    uint64_t markers[MAX_MARKERS];
    struct nodata nodata; /* Of the values. */
};

struct packing packing_none(enum dtype stored);

static inline bool packing_scales(const struct packing *packing)
{
    return packing->scale != 1 || packing->offset != 0;
}

static inline bool packing_has_range(const struct packing *packing)
{
    return packing->least > -INFINITY || packing->most < INFINITY;
}

static inline bool packing_changes_cells(const struct packing *packing)
{
    return packing->dtype != packing->stored || packing_scales(packing) || packing_has_range(packing) ||
           packing->marker_count;
}

/* Makes the values floats, if they are not yet. */
void packing_widen(struct packing *packing);

/* Leaves out a marker that no cell can equal. Call it once `scale` and `offset` are set. */
void packing_add_marker(struct packing *packing, const char *number);

/* Leaves the cells as they are stored, with the first marker as their nodata. */
void packing_keep_stored(struct packing *packing);

/* The same if there is no more to them than one marker; else it widens them. */
void packing_settle(struct packing *packing);

/* Cells that lie `step` bytes apart. */
struct line {
    char *cells;
    int64_t step;
};

void packing_unpack(const struct packing *packing, struct line values, struct line stored, int64_t count);

#endif
