#include "formats/tiff/layout.h"

static int64_t segments_across(const struct tiff_layout *layout)
{
    return ceil_div(layout->extent[TIFF_COLUMN], layout->segment_columns);
}

static int64_t segments_down(const struct tiff_layout *layout)
{
    return ceil_div(layout->extent[TIFF_ROW], layout->segment_rows);
}

int64_t tiff_segments_per_page(const struct tiff_layout *layout)
{
    return layout->extent[TIFF_PLANE] * segments_down(layout) * segments_across(layout);
}

int64_t tiff_rows_in_segment(const struct tiff_layout *layout, int64_t segment)
{
    if (layout->tiled)
        return layout->segment_rows;
    return min64(layout->segment_rows,
                 layout->extent[TIFF_ROW] - segment % segments_down(layout) * layout->segment_rows);
}

bool tiff_match_axes(const struct tiff_layout *layout, const int64_t *extents, int count, struct tiff_axes *axes)
{
    int axis = count - 1;
    for (int role = TIFF_ROLES - 1; role >= 0; role--) {
        axes->of[role] = -1;
        if (layout->extent[role] == 1)
            continue;
        while (axis >= 0 && extents[axis] == 1)
            axis--;
        if (axis < 0 || extents[axis] != layout->extent[role])
            return false;
        axes->of[role] = axis--;
    }
    return true;
}

struct tiff_position tiff_locate(const struct tiff_layout *layout, const struct tiff_axes *axes,
                                 const struct shape *shape, const int64_t index[MAX_AXES])
{
    struct tiff_position position = {0};
    FOR_EACH_AXIS (axis) {
        int role = 0;
        while (role < TIFF_ROLES && axes->of[role] != axis)
            role++;
        if (role < TIFF_ROLES)
            position.at[role] = index[axis];
        else
            position.page = position.page * shape->extent[axis] + index[axis];
    }
    int64_t down = position.at[TIFF_PLANE] * segments_down(layout) + position.at[TIFF_ROW] / layout->segment_rows;
    position.segment = down * segments_across(layout) + position.at[TIFF_COLUMN] / layout->segment_columns;
    return position;
}

void tiff_set_chunk(const struct tiff_layout *layout, const struct tiff_axes *axes, int64_t rows,
                    int64_t chunk[MAX_AXES])
{
    const int64_t wanted[TIFF_ROLES] = {1, rows, layout->segment_columns, layout->extent[TIFF_SAMPLE]};
    FOR_EACH_AXIS (axis)
        chunk[axis] = 1;
    for (int role = 0; role < TIFF_ROLES; role++)
        if (axes->of[role] >= 0)
            chunk[axes->of[role]] = min64(wanted[role], layout->extent[role]);
}
