/* Cells as CSV or as nested JSON lists. */
#ifndef HALOD_FORMATS_TEXT_WRITER_H
#define HALOD_FORMATS_TEXT_WRITER_H

#include "formats/format.h"

/* One cell, in the fewest digits that read back the same. JSON has NaN and the infinities as strings. */
struct short_text text_of_cell(enum dtype dtype, uint64_t bits, bool as_csv);

/* Neither form has a place for `nodata`, so missing cells are written as NaN. */
struct status text_write_file(const char *path, const struct array_info *info, bool as_csv,
                              const struct cell_source *cells);

#endif
