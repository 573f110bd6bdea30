/* Calls HDF5 directly, beneath netCDF-C: to check that a file refers to no other, and to read chunks while they are
 * still compressed. */
#ifndef HALOD_FORMATS_NETCDF_HDF5_H
#define HALOD_FORMATS_NETCDF_HDF5_H

#include "formats/netcdf/library.h"

/* Refuses a file that is cut short, that refers to another file, or whose groups contain themselves. Counts the
 * groups and datasets. */
struct status hdf5_check(const char *path, int64_t *objects);

struct hdf5_chunks;

/* Opens a dataset that is cut into `chunk`s, for halod to decode. It leaves `*chunks` NULL if only HDF5 can decode
 * them, and fails if HDF5 cannot either. `*chunks` lasts as long as the process. */
struct status hdf5_chunks_open(const char *path, const char *dataset, const struct shape *shape, enum dtype dtype,
                               const int64_t chunk[MAX_AXES], struct hdf5_chunks **chunks);

/* Uses the coder's buffers 1 and 2. */
struct status hdf5_chunks_read(const struct hdf5_chunks *chunks, struct coder *coder, const struct view *chunk);

#endif
