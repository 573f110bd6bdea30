/* What xarray and OME-Zarr say of an array: the names of its axes, its marker, and its coordinates. */
#ifndef HALOD_FORMATS_ZARR_ATTRIBUTES_H
#define HALOD_FORMATS_ZARR_ATTRIBUTES_H

#include "formats/zarr/node.h"

/* The attribute that keeps what other formats said of an array, such as a GeoTIFF's place. */
extern const char zarr_foreign_attribute[];
extern const char *const zarr_foreign_keys[]; /* Ended by NULL. */

/* Sets `dims` and `nodata`. */
void zarr_describe_cells(const struct zarr_node *group, const struct zarr_node *node, const struct zarr_array *array,
                         struct array_info *info);

/* As core/attributes.h has them. The nodes' own are changed. */
struct status zarr_attributes(const struct zarr_store *store, const struct zarr_node *group,
                              const struct zarr_node *node, const struct array_info *info, json_t **attributes);

/* A marker as xarray writes _FillValue in version 3: a float is the Base64 of its bits as a double. */
json_t *zarr_marker_attribute(enum dtype dtype, uint64_t bits);

#endif
