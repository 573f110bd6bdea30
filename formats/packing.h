/* Packing is how a file's stored cells stand for values: by a scale and an offset, with markers for missing cells. */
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
    struct nodata nodata; /* Describes the values, not the stored cells. */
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

/* Adds a marker, unless no cell can equal it. Call it once `scale` and `offset` are set. */
void packing_add_marker(struct packing *packing, const char *number);

/* Leaves the cells as they are stored, with the first marker as their nodata. */
void packing_keep_stored(struct packing *packing);

/* Calls packing_keep_stored if the packing is at most one marker, and otherwise packing_widen. */
void packing_settle(struct packing *packing);

/* Cells that lie `step` bytes apart. */
struct line {
    char *cells;
    int64_t step;
};

void packing_unpack(const struct packing *packing, struct line values, struct line stored, int64_t count);

#endif
