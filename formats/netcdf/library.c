#include "formats/netcdf/library.h"

#ifdef HALOD_READS_NETCDF
#include <hdf5.h>
#include <pthread.h>

static pthread_mutex_t library = PTHREAD_MUTEX_INITIALIZER;

static const nc_type types[DTYPE_COUNT] = {NC_BYTE, NC_BYTE,  NC_UBYTE,  NC_SHORT, NC_USHORT, NC_INT,
                                           NC_UINT, NC_INT64, NC_UINT64, NC_FLOAT, NC_FLOAT,  NC_DOUBLE};

void netcdf_prepare(void)
{
    static bool started;
    /* HDF5's own clean-up at exit crashes on a file that it could not close, as on a full disk. */
    if (!started)
        H5dont_atexit();
    started = true;
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL); /* Each thread has its own setting. */
}

void netcdf_lock(void)
{
    pthread_mutex_lock(&library);
    netcdf_prepare();
}

void netcdf_unlock(void)
{
    H5Eclear2(H5E_DEFAULT); /* A thread's error stack would leak when the thread ends. */
    pthread_mutex_unlock(&library);
}

struct status netcdf_read_status(int code)
{
    if (code == NC_NOERR)
        return status_ok();
    if (code == NC_EATTMETA)
        return status_error(STATUS_INVALID_ARGUMENT,
                            "an attribute in the HDF5 file is corrupt, or has two or more axes, which netCDF-C cannot "
                            "read; flatten or delete it");
    return status_error(STATUS_INVALID_ARGUMENT, "the file is corrupt, or uses what netCDF-C cannot read (%s)",
                        nc_strerror(code));
}

bool netcdf_dtype(nc_type type, enum dtype *dtype)
{
    for (*dtype = DTYPE_FLOAT64; *dtype > DTYPE_BOOL; --*dtype)
        if (types[*dtype] == type)
            return true;
    return false;
}

nc_type netcdf_type(enum dtype dtype)
{
    return types[dtype];
}
#endif
