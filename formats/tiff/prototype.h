/* The tiles of a mosaic differ in where they lie, and seldom in more. So GDAL describes one of them, the model, and
 * that serves all others with the same tags, which takes a hundredth of the time. */
#ifndef HALOD_FORMATS_TIFF_PROTOTYPE_H
#define HALOD_FORMATS_TIFF_PROTOTYPE_H

#include "formats/read/open_cache.h"
#include "formats/tiff/pages.h"

/* Reads all but the attributes and the packing, for a file without masks or sidecars. False if GDAL must look at it
 * all the same. Free `metadata` either way. */
bool tiff_prototype_read(const struct tiff_handle *handle, const struct tiff_pages *pages,
                         const struct array_info *info, struct raster_prototype *own);

/* What GDAL would say of the file. NULL if out of memory. */
json_t *tiff_prototype_attributes(const struct raster_prototype *prototype, const struct raster_prototype *own);

#endif
