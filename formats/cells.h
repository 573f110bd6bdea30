/* Operations on cells in host memory that several formats need. */
#ifndef HALOD_FORMATS_CELLS_H
#define HALOD_FORMATS_CELLS_H

#include "core/array/nodata.h"
#include "core/array/view.h"

/* Replaces the marker of the missing cells, in place. `marker_conversion` must not change the type. */
void remark_cells(const struct conversion *marker_conversion, const struct view *cells);

void swap_byte_order(void *cells, int64_t count, int64_t cell_size);

/* Undoes the shuffle filter of HDF5 and Zarr, which stores the first bytes of all `count` cells, then the second bytes,
 * and so on. The buffers do not overlap. */
void unshuffle_bytes(void *cells, const void *shuffled, int64_t count, int64_t size);

#endif
