/* OME-Zarr's description of an image, to and from an array's attributes. */
#ifndef HALOD_FORMATS_ZARR_OME_H
#define HALOD_FORMATS_ZARR_OME_H

#include "formats/format.h"

/* The first image in a group's attributes, or NULL. */
json_t *zarr_multiscale(const json_t *attrs);

/* Moves what "global_attrs" says of the variable's level to "ome", "tiff" and the channels' coordinates. */
void zarr_ome_take(json_t *attributes, const struct array_info *info);

/* Adds to a group's attributes an image with the plan's levels, as version 0.4 has it for Zarr 2, and 0.5 for Zarr 3.
 * `dims` are the array's names in the store. It adds nothing if OME does not allow such axes. */
void zarr_ome_put(json_t *attrs, int version, const struct file_plan *plan, const json_t *dims);

#endif
