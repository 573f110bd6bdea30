/* How a TIFF page holds its cells, and how an array's axes fall on pages. A segment is a strip or a tile. */
#ifndef HALOD_FORMATS_TIFF_LAYOUT_H
#define HALOD_FORMATS_TIFF_LAYOUT_H

#include "core/array/array_info.h"

enum tiff_role { TIFF_PLANE, TIFF_ROW, TIFF_COLUMN, TIFF_SAMPLE, TIFF_ROLES };

/* The struct has no padding, so that two can be compared as bytes. Samples are either in planes or interleaved, so at
 * least one of those two extents is 1. The 16-bit fields are the values of the tags. */
struct tiff_layout {
    int64_t extent[TIFF_ROLES];
    int64_t segment_rows, segment_columns;
    uint16_t bits, sample_format, compression, predictor, photometric, fill_order, tiled, swapped;
};

/* The internal axis that plays each role, or -1 where the extent is 1. The other axes count pages, in C order. */
struct tiff_axes {
    int of[TIFF_ROLES];
};

/* Where a cell lies: its page, its index in each role, and its segment within the page. */
struct tiff_position {
    int64_t page, at[TIFF_ROLES], segment;
};

struct tiff_segment {
    uint64_t offset, size;
};

static inline int64_t tiff_row_bytes(const struct tiff_layout *layout)
{
    return ceil_div(layout->segment_columns * layout->extent[TIFF_SAMPLE] * layout->bits, 8);
}

int64_t tiff_segments_per_page(const struct tiff_layout *layout);

/* Fewer than `segment_rows` only in a plane's last strip. */
int64_t tiff_rows_in_segment(const struct tiff_layout *layout, int64_t segment);

/* Finds the axes that play each role. False unless the last of the `count` extents are the page's, ignoring those that
 * are 1. Positions in `axes` count from the first extent. */
bool tiff_match_axes(const struct tiff_layout *layout, const int64_t *extents, int count, struct tiff_axes *axes);

struct tiff_position tiff_locate(const struct tiff_layout *layout, const struct tiff_axes *axes,
                                 const struct shape *shape, const int64_t index[MAX_AXES]);

/* Sets `chunk` to `rows` rows of one segment's columns, cut to the page. */
void tiff_set_chunk(const struct tiff_layout *layout, const struct tiff_axes *axes, int64_t rows,
                    int64_t chunk[MAX_AXES]);

#endif
