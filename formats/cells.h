/* What all formats do with cells in host memory. */
#ifndef HALOD_FORMATS_CELLS_H
#define HALOD_FORMATS_CELLS_H

#include "core/array/nodata.h"
#include "core/array/view.h"

/* Changes the marker of the missing cells. `remarking` is between one type and itself. */
void remark_cells(const struct conversion *remarking, const struct view *cells);

#endif
