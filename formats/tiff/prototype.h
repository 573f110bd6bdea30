/* The tiles of a mosaic differ in where they lie, and seldom in more. So GDAL describes only one of them, the
 * prototype. Its description serves all others with the same tags, in a hundredth of the time. */
#ifndef HALOD_FORMATS_TIFF_PROTOTYPE_H
#define HALOD_FORMATS_TIFF_PROTOTYPE_H

#include "formats/read/open_cache.h"
#include "formats/tiff/pages.h"

/* Fills in `own`, except its attributes and packing, from a file without masks or sidecars. False if GDAL must read the
 * file anyway. Free `own->metadata` either way. */
bool tiff_prototype_read(const struct tiff_handle *handle, const struct tiff_pages *pages,
                         const struct array_info *info, struct raster_prototype *own);

/* What GDAL would say of the file. NULL if out of memory. */
json_t *tiff_prototype_attributes(const struct raster_prototype *prototype, const struct raster_prototype *own);

#endif
