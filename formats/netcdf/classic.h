/* Checks a NetCDF-3 file before netCDF-C opens it. The library trusts the counts in the header, and reads zeros past
 * the end of a file that was cut short. */
#ifndef HALOD_FORMATS_NETCDF_CLASSIC_H
#define HALOD_FORMATS_NETCDF_CLASSIC_H

#include "formats/vfs/byte_source.h"

bool netcdf_is_classic(const char head[4]);

/* For CDF-1, CDF-2 and CDF-5: checks that the file holds all of its header, and all that the header promises. */
struct status netcdf_classic_check(struct byte_source *source);

#endif
