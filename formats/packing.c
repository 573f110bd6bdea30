#include "formats/packing.h"

#include <float.h>

#include "core/base/text.h"

enum { CELLS_AT_A_TIME = 1024 };

struct packing packing_none(enum dtype stored)
{
    return (struct packing){.stored = stored, .dtype = stored, .scale = 1, .least = -INFINITY, .most = INFINITY};
}

void packing_widen(struct packing *packing)
{
    if (packing->dtype < DTYPE_FLOAT32)
        packing->dtype = dtype_size(packing->stored) <= 2 ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
}

static void add_bits(struct packing *packing, uint64_t bits)
{
    for (int i = 0; i < packing->marker_count; i++)
        if (packing->markers[i] == bits)
            return;
    if (packing->marker_count < MAX_MARKERS)
        packing->markers[packing->marker_count++] = bits;
}

void packing_add_marker(struct packing *packing, const char *number)
{
    struct nodata parsed = {.set = true};
    double value = 0;
    parse_number(number, &value);
    /* A float's extreme is often printed with too few digits, which may also take it past the type's range. */
    double extreme = copysign(fabs(value) > 2.0 * FLT_MAX ? DBL_MAX : FLT_MAX, value);
    bool is_short = packing->stored >= DTYPE_FLOAT32 && fabs(value / extreme - 1) < 1e-3;
    if (failed(nodata_parse(number, packing->stored, &parsed)) &&
        (!is_short || failed(nodata_parse(format_number(extreme, false).text, packing->stored, &parsed))))
        return;
    /* Among scaled values, the stored marker might be a value like any other. */
    if (!packing->nodata.set && !packing_scales(packing))
        packing->nodata = (struct nodata){.origin = parsed.origin, .origin_dtype = parsed.origin_dtype};
    packing->nodata.set = true;
    if (parsed.marker.set)
        add_bits(packing, parsed.marker.cell.u64);
    if (is_short)
        add_bits(packing, cell_bits(packing->stored, extreme));
}

void packing_keep_stored(struct packing *packing)
{
    struct marker marker =
        packing->marker_count ? (struct marker){true, {.u64 = packing->markers[0]}} : packing->nodata.marker;
    bool has_holes = marker.set || (packing->nodata.set && dtype_is_float(packing->stored));
    *packing = packing_none(packing->stored);
    if (has_holes)
        packing->nodata = (struct nodata){true, marker, marker, packing->stored};
}

void packing_settle(struct packing *packing)
{
    if (packing_scales(packing) || packing_has_range(packing) || packing->marker_count > 1)
        packing_widen(packing);
    else
        packing_keep_stored(packing);
}

/* Inlined with a constant type and step, so that the loops become vectors. */
PORTABLE void load_as(enum dtype stored, const struct packing *packing, const char *cells, int64_t step, int64_t count,
                      double *restrict loaded)
{
    for (int64_t i = 0; i < count; i++)
        loaded[i] = cell_load(stored, cells + i * step, 0);
    for (int m = 0; m < packing->marker_count; m++) {
        uint64_t marker = packing->markers[m];
        double value = cell_value(stored, marker);
        for (int64_t i = 0; i < count; i++)
            if (dtype_fits_double(stored) ? loaded[i] == value : cell_bits_at(cells + i * step, 8, 0) == marker)
                loaded[i] = NAN;
    }
}

/* Adding -0 keeps the sign of a zero. */
PORTABLE void store_as(enum dtype dtype, const struct packing *packing, char *values, int64_t step, int64_t count,
                       const double *restrict loaded)
{
    double scale = packing->scale, offset = packing->offset == 0 ? -0.0 : packing->offset;
    for (int64_t i = 0; i < count; i++)
        if (dtype == DTYPE_FLOAT32)
            *(float *)(values + i * step) = (float)loaded[i] * (float)scale + (float)offset;
        else
            *(double *)(values + i * step) = loaded[i] * scale + offset;
}

void packing_unpack(const struct packing *packing, struct line values, struct line stored, int64_t count)
{
    double loaded[CELLS_AT_A_TIME], least = packing->least, most = packing->most;
    for (int64_t done = 0; done < count; done += CELLS_AT_A_TIME) {
        int64_t some = min64(CELLS_AT_A_TIME, count - done);
        char *from = stored.cells + done * stored.step, *to = values.cells + done * values.step;
        if (packing->stored == DTYPE_INT16 && stored.step == 2)
            load_as(DTYPE_INT16, packing, from, 2, some, loaded);
        else if (packing->stored == DTYPE_FLOAT32 && stored.step == 4)
            load_as(DTYPE_FLOAT32, packing, from, 4, some, loaded);
        else if (packing->stored == DTYPE_FLOAT64 && stored.step == 8)
            load_as(DTYPE_FLOAT64, packing, from, 8, some, loaded);
        else if (packing->stored == DTYPE_UINT8)
            load_as(DTYPE_UINT8, packing, from, stored.step, some, loaded);
        else
            load_as(packing->stored, packing, from, stored.step, some, loaded);
        for (int64_t i = packing_has_range(packing) ? 0 : some; i < some; i++)
            loaded[i] = loaded[i] < least || loaded[i] > most ? NAN : loaded[i];
        if (packing->dtype == DTYPE_FLOAT32 && values.step == 4)
            store_as(DTYPE_FLOAT32, packing, to, 4, some, loaded);
        else if (packing->dtype == DTYPE_FLOAT64 && values.step == 8)
            store_as(DTYPE_FLOAT64, packing, to, 8, some, loaded);
        else
            store_as(packing->dtype, packing, to, values.step, some, loaded);
    }
}
