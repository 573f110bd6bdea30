/* What every use of netCDF-C needs. */
#ifndef HALOD_FORMATS_NETCDF_LIBRARY_H
#define HALOD_FORMATS_NETCDF_LIBRARY_H

#include "formats/format.h"

/* A variable, or with NC_GLOBAL a group. */
struct netcdf_variable {
    int group, id;
};

#if defined(HALOD_HAS_NETCDF) && defined(HALOD_HAS_HDF5)
#define HALOD_READS_NETCDF
#include <netcdf.h>

/* Call it once in each thread, before any other call. */
void netcdf_prepare(void);

/* A process with threads holds this lock around its calls, since neither netCDF-C nor HDF5 is thread-safe. Locking also
 * calls netcdf_prepare. */
void netcdf_lock(void);
void netcdf_unlock(void);

struct status netcdf_read_status(int code);

/* False for text and for user-defined types. */
bool netcdf_dtype(nc_type type, enum dtype *dtype);

/* NetCDF has no bool or float16, so they become bytes and floats. */
nc_type netcdf_type(enum dtype dtype);

#endif
#endif
