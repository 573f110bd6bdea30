/* A raster's place on the map, or georeferencing. It has "dims", the names of its row and column axes, and any of:
 *
 *   transform         [a, b, c, d, e, f], where x = a * column + b * row + c and y = d * column + e * row + f, counted
 *                     from the corner of the first cell.
 *   gcps              Control points, each [column, row, x, y, z].
 *   rpc               Rational polynomials, as GDAL's keys and texts.
 *   crs               The coordinate system, as well-known text or an authority's code.
 *   epsg, geographic  Its code, and whether it is one of longitude and latitude.
 *   geokeys           GeoTIFF's own tags of a system for which PROJ has no code, in hexadecimal, by their numbers.
 *   point             The file took a cell for a point, not an area. */
#ifndef HALOD_CORE_MEANING_PLACE_H
#define HALOD_CORE_MEANING_PLACE_H

#include "core/meaning/attributes.h"

/* False if the place is NULL, or the array lacks either axis. */
bool place_axes(const json_t *place, const struct array_info *info, int *row_axis, int *column_axis);

/* False if the place has no transform. */
bool place_transform(const json_t *place, double transform[6]);
void place_set_transform(json_t *place, const double transform[6]);

/* Swaps the rows and the columns. */
void place_transpose(json_t *place);

/* Follows a slice or a merge, or drops the place if either of its axes goes. False if memory ran out. */
bool place_move(json_t *attributes, const struct array_info *before, const struct axis_change *axis_changes);

#endif
