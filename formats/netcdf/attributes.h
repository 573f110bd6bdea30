/* NetCDF's attributes and coordinates, to and from the JSON of core/attributes.h. Functions that return an int give
 * netCDF-C's code. */
#ifndef HALOD_FORMATS_NETCDF_ATTRIBUTES_H
#define HALOD_FORMATS_NETCDF_ATTRIBUTES_H

#include "formats/netcdf/library.h"
#include "formats/packing.h"

/* The words of a text attribute, as the keys of a new object. */
json_t *netcdf_names_in(struct netcdf_variable owner, const char *attribute);

/* A variable's attributes, less those that make up its packing. The caller releases `*attrs`, even after an error. */
struct status netcdf_read_packing(struct netcdf_variable variable, struct packing *packing, json_t **attrs);

/* The whole of an array's `attributes`. */
json_t *netcdf_describe(int root, struct netcdf_variable variable, const struct array_info *info, json_t *attrs);

/* Leaves out those whose names NetCDF forbids or keeps for itself. */
int netcdf_put_attributes(struct netcdf_variable owner, const json_t *attrs);

/* Defines and writes a coordinate along `dimension`, or with -1 one of a single value. */
int netcdf_put_coordinate(int group, const char *name, const json_t *coordinate, int dimension);

#endif
