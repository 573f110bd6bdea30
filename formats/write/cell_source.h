/* Reads an export's cells box by box, for formats that write a whole file at once. */
#ifndef HALOD_FORMATS_WRITE_CELL_SOURCE_H
#define HALOD_FORMATS_WRITE_CELL_SOURCE_H

#include "core/array/grid.h"
#include "formats/format.h"

enum { CELL_SOURCE_BYTES = 8 << 20 };

/* Hands each box to `take`, in C order. The view is dense, and `take` may change its cells. */
struct status cell_source_boxes(const struct cell_source *source, const struct grid *boxes, int64_t cell_size,
                                struct status (*take)(void *context, const struct view *box), void *context);

/* Like cell_source_boxes, with boxes of at most `most_cells` that follow each other in the array's C order. */
struct status cell_source_in_order(const struct cell_source *source, const struct array_info *info, int64_t most_cells,
                                   struct status (*take)(void *context, const struct view *box), void *context);

#endif
