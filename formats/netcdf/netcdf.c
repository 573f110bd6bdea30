/* NetCDF and HDF5: formats/netcdf/reader.c reads them in a helper process, and formats/netcdf/writer.c writes. */
#include <stdlib.h>

#include "formats/netcdf/classic.h"
#include "formats/netcdf/merge.h"
#include "formats/netcdf/writer.h"
#include "formats/read/isolation.h"

static bool recognises_netcdf(const void *head, size_t size)
{
    /* HDF5 may come after a block of the user's own, as in MATLAB's files. */
    for (size_t at = 0; at + 4 <= size; at = at ? 2 * at : 512)
        if (memcmp((const char *)head + at, "\x89HDF", 4) == 0 &&
            (at == 0 || (at + 8 <= size && memcmp((const char *)head + at + 4, "\r\n\x1a\n", 4) == 0)))
            return true;
    return size >= 4 && netcdf_is_classic(head);
}

#ifdef HALOD_READS_NETCDF
static struct status open_netcdf(struct byte_source *source, const struct read_options *options,
                                 struct array_file **out)
{
    struct isolated_file *file = calloc(1, sizeof *file);
    return isolated_hand_over(file, file ? isolated_open(file, &netcdf_reader, source, options) : status_no_memory(),
                              out);
}
#endif

const struct format netcdf_format = {
    .name = "netcdf",
    .extensions = NAMES("nc", "nc4", "cdf", "h5", "hdf5"),
    .recognises = recognises_netcdf,
#ifdef HALOD_READS_NETCDF
    .media_type = "application/x-netcdf",
    .needs_path = true,
    .has_variables = true,
    .has_chunks = true,
    .compressions = NAMES("none", "deflate"),
    .open = open_netcdf,
    .close = isolated_free,
    .read = isolated_read,
    .read_chunk = isolated_read_chunk,
    .check = netcdf_check,
    .write_whole = netcdf_write,
    .merge = netcdf_merge,
#else
    .missing_package = "libnetcdf-dev",
#endif
};
