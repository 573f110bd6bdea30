/* Exports to the formats whose cells GDAL writes too. */
#ifndef HALOD_FORMATS_GEO_EXPORT_H
#define HALOD_FORMATS_GEO_EXPORT_H

#include "formats/format.h"

/* How GDAL reads and writes a format. */
struct gdal_driver {
    const char *names[2]; /* The drivers that may read it. The first also writes it. */
    const char *const *options;
    bool is_picture; /* It holds grey or RGB, and maybe alpha, interleaved and read row by row. */
    unsigned types;  /* A bit for each dtype that it holds. */
    bool is_opaque;  /* A picture that can have no alpha, palette or marker. */
};

struct status raster_check(const struct file_plan *plan);
struct status raster_export(const char *path, const struct file_plan *plan, const struct cell_source *cells);

#endif
