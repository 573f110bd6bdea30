/* Rasters that GDAL reads and writes for halod. */
#ifndef HALOD_FORMATS_GEO_RASTER_H
#define HALOD_FORMATS_GEO_RASTER_H

#include "formats/read/isolation.h"

#define RASTER_WRITER_COMMAND "write-raster"

/* What `halod write-raster` does. Gives its exit status. */
int raster_writer_main(void);

/* `request` has all but its name and siblings, which may be NULL. Close the file even after an error. */
struct status raster_open(struct isolated_file *file, struct byte_source *source, const struct read_options *options,
                          struct gdal_request *request, const json_t *siblings);

/* What GDAL is to write of a plan whose rows lie along `row_axis`, and its columns along the next. An object with any
 * of "place", "tags", "palette", and "bands", each with its "name", "unit", "colour", "scale", "offset" and "tags".
 * `band_axis` is -1 for one band. */
json_t *raster_describe(const struct file_plan *plan, int row_axis, int band_axis);

/* The role of a band, such as "red"; or an empty text. */
const char *raster_colour(const json_t *raster, size_t band);

/* Has GDAL write `path`. `raster` also has "driver", "options", "rows", "columns" and "type", and may have "nodata" and
 * "in_order". `cells` names a file of them beside `path`, with interleaved bands; without one they are 0. */
struct status raster_write(json_t *raster, const char *cells, const char *path);

#endif
