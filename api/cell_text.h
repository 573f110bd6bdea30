/* Cells as JSON lists or CSV, in the fewest digits that read back exactly. */
#ifndef HALOD_API_CELL_TEXT_H
#define HALOD_API_CELL_TEXT_H

#include "core/array/region.h"
#include "core/numerics/dtype.h"

/* `cells` are in C order; CSV takes at most two axes. The caller frees the text. NULL if out of memory. */
char *cells_as_text(const void *cells, const struct shape *shape, enum dtype dtype, bool as_csv);

#endif
