/* NetCDF's attributes and coordinates, to and from the JSON of core/meaning/attributes.h. Functions that return an int
 * give netCDF-C's code. */
#ifndef HALOD_FORMATS_NETCDF_ATTRIBUTES_H
#define HALOD_FORMATS_NETCDF_ATTRIBUTES_H

#include "formats/cf/cf.h"
#include "formats/netcdf/library.h"

/* Calls cf_add_auxiliaries with the attributes of `owner`. */
void netcdf_add_auxiliaries(struct netcdf_variable owner, json_t *names);

/* A variable's attributes, less those that make up its packing. The caller releases `*attrs`, even after an error. */
struct status netcdf_read_packing(struct netcdf_variable variable, struct packing *packing, json_t **attrs);

/* Builds an array's whole `attributes`, with its coordinates. */
struct status netcdf_describe(int root, struct netcdf_variable variable, const struct array_info *info, json_t *attrs,
                              json_t **attributes);

/* Writes attributes, except those whose names NetCDF forbids or reserves. */
int netcdf_put_attributes(struct netcdf_variable owner, const json_t *attrs);

int netcdf_add_history(int root, const char *line);
/* Defines and writes a coordinate, and those of its dimensions that the group lacks. */
int netcdf_put_coordinate(int group, const char *name, const struct coordinate *coordinate);

#endif
