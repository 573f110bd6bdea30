#include "formats/write/cell_source.h"

#include <stdlib.h>

struct status cell_source_boxes(const struct cell_source *source, const struct grid *boxes, int64_t cell_size,
                                struct status (*take)(void *context, const struct view *box), void *context)
{
    if (region_empty(&boxes->whole))
        return status_ok();
    struct region largest = grid_box(boxes, 0);
    void *cells = malloc((size_t)(region_cells(&largest) * cell_size));
    struct status status = cells ? status_ok() : status_no_memory();
    for (struct grid_walk walk = grid_walk_over(boxes, &boxes->whole); !failed(status) && grid_walk_next(&walk);) {
        struct view box = view_dense(cells, &walk.part, cell_size);
        status = source->read(source, &box);
        if (!failed(status))
            status = take(context, &box);
    }
    free(cells);
    return status;
}

struct status cell_source_in_order(const struct cell_source *source, const struct array_info *info, int64_t most_cells,
                                   struct status (*take)(void *context, const struct view *box), void *context)
{
    struct region whole = shape_region(&info->shape);
    if (region_empty(&whole))
        return status_ok();
    struct grid boxes = grid_of_chunks(&whole, most_cells);
    return cell_source_boxes(source, &boxes, dtype_size(info->dtype), take, context);
}
