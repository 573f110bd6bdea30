/* Writes NetCDF-4. */
#ifndef HALOD_FORMATS_NETCDF_WRITER_H
#define HALOD_FORMATS_NETCDF_WRITER_H

#include "formats/netcdf/library.h"

struct status netcdf_check(const struct file_plan *plan);
struct status netcdf_write(const char *path, const struct file_plan *plan, const struct cell_source *cells);

#endif
