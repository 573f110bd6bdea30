#include "formats/cells.h"

/* GDAL takes a float for the marker if it is within a few parts in ten million of it. */
static const double marker_margin = 0x1p-20;

/* Inlined with a constant type, so that the common cases are tight loops. */
PORTABLE void remark_as(enum dtype dtype, struct conversion remarking, char *cells, int64_t count)
{
    int64_t unmarked = 0, size = dtype_size(dtype);
    bool guards = dtype_is_float(dtype) && remarking.displaces;
    double marker = cell_value(dtype, remarking.to_marker.cell.u64);
    double margin = fmax(fabs(marker) * (dtype == DTYPE_FLOAT16 ? 0x1p-10 : marker_margin), 0x1p-126);
    remarking.from = remarking.to = dtype;
    remarking.displaces &= !guards;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = cell_bits_at(cells, size, i);
        double value = marked_value(dtype, remarking.from_marker, bits);
        bits = guards && fabs(value - marker) < margin ? cell_bits(dtype, marker - copysign(margin, marker))
                                                       : convert_cell(&remarking, bits, &unmarked);
        cell_bits_put(cells, size, i, bits);
    }
}

void remark_cells(const struct conversion *remarking, const struct view *cells)
{
    if (!conversion_changes_cells(remarking))
        return;
    struct row_walk walk;
    row_walk_begin(&walk, cells, cells, &cells->region);
    do {
        if (remarking->to == DTYPE_FLOAT32)
            remark_as(DTYPE_FLOAT32, *remarking, walk.to, walk.length);
        else if (remarking->to == DTYPE_FLOAT64)
            remark_as(DTYPE_FLOAT64, *remarking, walk.to, walk.length);
        else
            remark_as(remarking->to, *remarking, walk.to, walk.length);
    } while (row_walk_next(&walk));
}
