/* What a TIFF's cells mean. GDAL reads and makes the tags of place and bands, and reads masks and sidecars. The
 * colour model is the tag's own, since GDAL would convert CMYK, and takes white-is-zero for a palette. */
#ifndef HALOD_FORMATS_TIFF_MEANING_H
#define HALOD_FORMATS_TIFF_MEANING_H

#include "formats/geo/raster.h"
#include "formats/tiff/directory.h"
#include "formats/tiff/pages.h"

/* Fills in the file's attributes, packing and mask. `handle` is on the array's first page. `gdal` stays open if the
 * file has a mask; close it even after an error. */
struct status tiff_describe(struct tiff_handle *handle, const struct tiff_pages *pages,
                            const struct read_options *options, struct array_file *file, struct isolated_file *gdal);

/* The photometric interpretation for a raster of formats/geo/raster.h, or -1 if it names no colours. */
int tiff_photometric(const json_t *raster);

/* Adds the colour tags, which every page has. */
void tiff_add_colours(struct tiff_directory *directory, const struct tiff_layout *layout, const json_t *raster);

/* Adds the tags that GDAL makes, if any are needed. What no tag can hold goes to a sidecar of `path`. */
struct status tiff_add_gdal_tags(struct tiff_directory *directory, const struct tiff_layout *layout, enum dtype dtype,
                                 json_t *raster, const char *path);

#endif
