/* Choosing the variable to read. */
#ifndef HALOD_FORMATS_NETCDF_VARIABLES_H
#define HALOD_FORMATS_NETCDF_VARIABLES_H

#include "formats/netcdf/library.h"

/* Finds the variable that `wanted` names, as in "forecast/sst", or if that is NULL the file's only one that holds data
 * rather than coordinates. `path` is its name from the root, without the first slash. */
struct status netcdf_choose_variable(int root, const char *wanted, struct netcdf_variable *variable,
                                     char path[VARIABLE_SIZE]);

#endif
