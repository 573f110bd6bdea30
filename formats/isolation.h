/* Reading a file in helper processes. HDF5 and CFITSIO crash, or spin for ever, on some corrupt files; that must fail
 * one job, and not the server or a worker. Neither library runs on two threads at once, but several helpers do. */
#ifndef HALOD_FORMATS_ISOLATION_H
#define HALOD_FORMATS_ISOLATION_H

#include "formats/format.h"

#define ISOLATED_READER_COMMAND "read-file"

/* What `halod read-file` does. Gives its exit status. */
int isolated_reader_main(void);

/* These run only in a helper, and have just `name`, `open`, `read` and `read_chunk`. Nothing closes their files. */
extern const struct format netcdf_reader, fits_reader;

/* In a helper, before it looks at a file of this size. */
void isolated_begin(int64_t file_bytes);

/* In a helper, while it opens a file. Two seconds of CPU time in one place are taken for a loop, so a reader calls this
 * when it has come further, with the seconds that its next step may need beyond those. */
void isolated_progress(double seconds);

/* A format's struct starts with this one. */
struct isolated_file {
    struct array_file base;
    struct isolation *isolation;
};

/* Sets `file->base` as `reader` does. The source must be on a disk. Close the file even after an error. */
struct status isolated_open(struct isolated_file *file, const struct format *reader, struct byte_source *source,
                            const struct read_options *options);
void isolated_close(struct isolated_file *file);

/* For a struct format. */
struct status isolated_read(struct array_file *file, const struct view *into);
struct status isolated_read_chunk(struct array_file *file, struct coder *coder, struct view *chunk);

#endif
