/* Reads a file in helper processes. HDF5, CFITSIO and GDAL crash, or spin for ever, on some corrupt files; that must
 * fail one job, and not the server or a worker. None of these libraries can run on two threads at once, but several
 * helpers can run in parallel. */
#ifndef HALOD_FORMATS_READ_ISOLATION_H
#define HALOD_FORMATS_READ_ISOLATION_H

#include "formats/format.h"

#define ISOLATED_READER_COMMAND "read-file"

/* What `halod read-file` does. Returns its exit status. */
int isolated_reader_main(void);

/* These run only in a helper, and have just `name` and the functions that read. Nothing closes their files. */
extern const struct format netcdf_reader, fits_reader, gdal_reader;

/* What GDAL is to open, and how. */
struct gdal_request {
    char name[PATH_MAX], drivers[2][16];
    char siblings[4096];         /* The names of the files beside it, each ended by a NUL; none if unknown. */
    char dims[3][DIM_NAME_SIZE]; /* The names for the axes of bands, rows and columns. */
    bool interleaved;            /* If set, bands come last. If not, they come first, and the file has chunks. */
};

/* A format's struct starts with this one. */
struct isolated_file {
    struct array_file base;
    struct isolation *isolation;
};

/* Has a helper open the file with `reader`, and fills in `file->base`. The source must be on a disk, except for GDAL.
 * Close the file even after an error. */
struct status isolated_open(struct isolated_file *file, const struct format *reader, struct byte_source *source,
                            const struct read_options *options);
void isolated_close(struct isolated_file *file);

/* Ends a format's `open`: passes a heap-allocated `file` to `*out`, or frees it if `status` is an error. `file` may be
 * NULL. */
struct status isolated_hand_over(struct isolated_file *file, struct status status, struct array_file **out);

/* `coder_number` picks the helper to wait for if all are busy. */
struct status isolation_read_mask(struct isolation *isolation, int coder_number, const struct view *into);

/* A struct format can use these as its `close`, `read` and `read_chunk`. */
void isolated_free(struct array_file *file);
struct status isolated_read(struct array_file *file, const struct view *into);
struct status isolated_read_chunk(struct array_file *file, struct coder *coder, struct view *chunk);

#endif
