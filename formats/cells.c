#include "formats/cells.h"

/* GDAL takes a float for the marker if it is within a few parts in ten million of it. */
static const double marker_margin = 0x1p-20;

/* Inlined with a constant type, so that the common cases are tight loops. */
PORTABLE void remark_as(enum dtype dtype, struct conversion marker_conversion, char *cells, int64_t count)
{
    int64_t unmarked = 0, size = dtype_size(dtype);
    bool guards = dtype_is_float(dtype) && marker_conversion.displaces;
    double marker = cell_value(dtype, marker_conversion.to_marker.cell.u64);
    double margin = fmax(fabs(marker) * (dtype == DTYPE_FLOAT16 ? 0x1p-10 : marker_margin), 0x1p-126);
    marker_conversion.from = marker_conversion.to = dtype;
    marker_conversion.displaces &= !guards;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = cell_bits_at(cells, size, i);
        double value = marked_value(dtype, marker_conversion.from_marker, bits);
        bits = guards && fabs(value - marker) < margin ? cell_bits(dtype, marker - copysign(margin, marker))
                                                       : convert_cell(&marker_conversion, bits, &unmarked);
        cell_bits_put(cells, size, i, bits);
    }
}

void remark_cells(const struct conversion *marker_conversion, const struct view *cells)
{
    if (!conversion_changes_cells(marker_conversion))
        return;
    struct row_walk walk;
    row_walk_begin(&walk, cells, cells, &cells->region);
    do {
        if (marker_conversion->to == DTYPE_FLOAT32)
            remark_as(DTYPE_FLOAT32, *marker_conversion, walk.to, walk.length);
        else if (marker_conversion->to == DTYPE_FLOAT64)
            remark_as(DTYPE_FLOAT64, *marker_conversion, walk.to, walk.length);
        else
            remark_as(marker_conversion->to, *marker_conversion, walk.to, walk.length);
    } while (row_walk_next(&walk));
}

void swap_byte_order(void *cells, int64_t count, int64_t cell_size)
{
    for (int64_t i = 0; cell_size == 2 && i < count; i++)
        ((uint16_t *)cells)[i] = __builtin_bswap16(((uint16_t *)cells)[i]);
    for (int64_t i = 0; cell_size == 4 && i < count; i++)
        ((uint32_t *)cells)[i] = __builtin_bswap32(((uint32_t *)cells)[i]);
    for (int64_t i = 0; cell_size == 8 && i < count; i++)
        ((uint64_t *)cells)[i] = __builtin_bswap64(((uint64_t *)cells)[i]);
}

/* Inlined with a constant size, so that the loops become vectors. */
PORTABLE void unshuffle_as(uint8_t *restrict cells, const uint8_t *restrict shuffled, int64_t count, int64_t size)
{
    for (int64_t i = 0; i < count; i++)
        for (int64_t byte = 0; byte < size; byte++)
            cells[i * size + byte] = shuffled[byte * count + i];
}

void unshuffle_bytes(void *cells, const void *shuffled, int64_t count, int64_t size)
{
    if (size == 2)
        unshuffle_as(cells, shuffled, count, 2);
    else if (size == 4)
        unshuffle_as(cells, shuffled, count, 4);
    else if (size == 8)
        unshuffle_as(cells, shuffled, count, 8);
    else
        for (int64_t byte = 0; byte < size && count > 0; byte++)
            for (int64_t i = 0; i < count; i++)
                ((uint8_t *)cells)[i * size + byte] = ((const uint8_t *)shuffled)[byte * count + i];
}
