/* GDAL knows CF's projections only in its NetCDF driver. This makes a tiny NetCDF file for that driver to read. */
#ifndef HALOD_FORMATS_NETCDF_GRID_MAPPING_H
#define HALOD_FORMATS_NETCDF_GRID_MAPPING_H

#include <jansson.h>
#include <stddef.h>

/* The bytes of a file whose only raster has the grid mapping with these attributes, or NULL. */
void *netcdf_file_of_mapping(const json_t *mapping, size_t *size);

#endif
