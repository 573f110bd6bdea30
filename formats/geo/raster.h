/* Rasters that GDAL reads and writes for halod. */
#ifndef HALOD_FORMATS_GEO_RASTER_H
#define HALOD_FORMATS_GEO_RASTER_H

#include "formats/read/isolation.h"

#define RASTER_WRITER_COMMAND "write-raster"

/* What `halod write-raster` does. Returns its exit status. */
int raster_writer_main(void);

/* Opens a raster in a helper. The caller fills in `request`, except its name and siblings. `siblings` may be NULL.
 * Close the file even after an error. */
struct status raster_open(struct isolated_file *file, struct byte_source *source, const struct read_options *options,
                          struct gdal_request *request, const json_t *siblings);

/* Describes for GDAL a plan whose rows lie along `row_axis`, and its columns along the next axis. `band_axis` is -1 for
 * one band. The result is an object with any of "place", "tags", "palette" and "bands"; each band may have "name",
 * "unit", "colour", "scale", "offset" and "tags". */
json_t *raster_describe(const struct file_plan *plan, int row_axis, int band_axis);

/* The role of a band, such as "red"; or an empty text. */
const char *raster_colour(const json_t *raster, size_t band);

/* Has GDAL write `path`. `raster` also has "driver", "options", "rows", "columns" and "type", and may have "nodata" and
 * "in_order". `cells` names a raw file beside `path`, with interleaved bands; if it is NULL, all cells are 0. */
struct status raster_write(json_t *raster, const char *cells, const char *path);

#endif
