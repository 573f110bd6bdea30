#include "core/array/coverage.h"

/* Moves the boxes that meet the region to the front, and counts them. */
static size_t gather(struct region *boxes, size_t count, const struct region *region)
{
    size_t meeting = 0;
    for (size_t i = 0; i < count; i++) {
        struct region box = boxes[i], shared = region_intersect(&box, region);
        if (!region_empty(&shared)) {
            boxes[i] = boxes[meeting];
            boxes[meeting++] = box;
        }
    }
    return meeting;
}

/* Splits the region at the box edge that halves it most evenly, until each part lies in one box or meets none. */
// NOLINTNEXTLINE(misc-no-recursion): only into the smaller part, so at most 48 deep.
bool boxes_cover(struct region *boxes, size_t count, const struct region *region)
{
    for (struct region rest = *region; !region_empty(&rest);) {
        if ((count = gather(boxes, count, &rest)) == 0)
            return false;
        int cut_axis = 0;
        int64_t cut = 0;
        double evenness = 0;
        for (const struct region *box = boxes; box < boxes + count; box++) {
            if (region_contains(box, &rest))
                return true;
            for (int side = 0; side < 2 * MAX_AXES; side++) {
                int axis = side / 2;
                int64_t edge = side % 2 ? box->stop[axis] : box->start[axis];
                double share =
                    (double)min64(edge - rest.start[axis], rest.stop[axis] - edge) / (double)region_extent(&rest, axis);
                if (share > evenness) {
                    evenness = share;
                    cut_axis = axis;
                    cut = edge;
                }
            }
        }
        struct region parts[] = {region_with(&rest, cut_axis, rest.start[cut_axis], cut),
                                 region_with(&rest, cut_axis, cut, rest.stop[cut_axis])};
        bool larger = region_extent(&parts[1], cut_axis) > region_extent(&parts[0], cut_axis);
        if (!boxes_cover(boxes, count, &parts[!larger]))
            return false;
        rest = parts[larger];
    }
    return true;
}
