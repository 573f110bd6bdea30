/* GeoTIFF's and GDAL's tags, to and from the "geotiff" attribute. It has any of:
 *
 *   transform             From a cell's corner to its place, also where the file's tags speak of its centre.
 *   keys, doubles, ascii  The coordinate system: GeoKeyDirectory, GeoDoubleParams and GeoAsciiParams.
 *   epsg                  Its code, if the keys give one.
 *   geographic            true if it is one of longitude and latitude.
 *   tiepoints, rpc        Ground control points and rational polynomials, in place of a transform.
 *   gdal_metadata         GDAL's XML of band names, units and scales, without the statistics. */
#ifndef HALOD_FORMATS_TIFF_GEO_H
#define HALOD_FORMATS_TIFF_GEO_H

#include "formats/format.h"
#include "formats/tiff/directory.h"

enum { TAG_GDAL_NODATA = 42113 };

/* Of the handle's page. NULL if it has none of the tags. */
json_t *tiff_geo_read(const struct tiff_handle *handle);

/* What to write for a page whose rows are along `row_axis`, and its columns along the next: from the attribute, or else
 * from evenly spaced coordinates. NULL if neither places such a page. The caller releases it. */
json_t *tiff_geo_for(const struct file_plan *plan, int row_axis);

void tiff_geo_write(const json_t *geo, struct tiff_directory *directory);

#endif
