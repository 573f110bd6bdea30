/* Writes a copy of a file with some variables replaced. It runs in a helper, whose end frees what an error leaves. */
#ifndef HALOD_FORMATS_NETCDF_MERGE_H
#define HALOD_FORMATS_NETCDF_MERGE_H

#include "formats/write/merging.h"

struct status netcdf_merge(struct byte_source *source, const struct merge *merge);

struct hdf5_census {
    int64_t datasets; /* Not counting those that only stand for a NetCDF dimension. */
    bool has_dimension_scales;
};

struct status hdf5_take_census(const char *path, struct hdf5_census *census);

/* These two merge into a file that netCDF-C did not write, by copying it to `merged` and changing the copy. `dataset`
 * is a path in the old file, and `made` a name in the export. */
struct status hdf5_copy_target(const struct byte_source *source, const char *path);
struct status hdf5_replace(const struct merge *merge, const char *dataset, const char *made);

#endif
