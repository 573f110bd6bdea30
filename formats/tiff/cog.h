/* Writing a cloud-optimized GeoTIFF. Each level is first a separate TIFF draft, beside the file. Completing it copies
 * their tiles, still compressed, into the order that GDAL's COG driver has: the directories, and then the tiles row by
 * row from the coarsest level to the finest, each between its size and a copy of its last four bytes. */
#ifndef HALOD_FORMATS_TIFF_COG_H
#define HALOD_FORMATS_TIFF_COG_H

#include "formats/format.h"

struct pyramid cog_pyramid(const struct file_plan *plan);
struct status cog_create(const char *path, const struct file_plan *plan);
struct status cog_complete(const char *path, const struct file_plan *plan);

/* The path of the draft of the plan's level. */
struct status cog_level_path(const char *path, const struct file_plan *plan, char level_path[PATH_MAX]);

#endif
