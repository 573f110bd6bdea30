/* What xarray and OME-Zarr say of an array: the names of its axes, its packing, and its coordinates. */
#ifndef HALOD_FORMATS_ZARR_ATTRIBUTES_H
#define HALOD_FORMATS_ZARR_ATTRIBUTES_H

#include "formats/zarr/node.h"

/* Sets the file's `info`, `packing` and, if `describe`, `attributes`. The nodes' own attributes are changed. */
struct status zarr_describe(const struct zarr_store *store, const struct zarr_node *group, const struct zarr_node *node,
                            const struct zarr_array *array, bool describe, struct array_file *file);

/* A marker as xarray writes _FillValue in version 3: a float is the Base64 of its bits as a double. */
json_t *zarr_marker_attribute(enum dtype dtype, uint64_t bits);

#endif
