/* Reads any region of a user's file, whatever its format. For one thread at a time. */
#ifndef HALOD_FORMATS_READ_READER_H
#define HALOD_FORMATS_READ_READER_H

#include "core/array/grid.h"
#include "formats/chunks/chunk_cache.h"

struct reader {
    struct array_file *file;
    const struct format *format;
    struct byte_source source;
    struct chunk_cache *cache; /* For a chunked file. */
    struct open_cache *shared; /* For a file of a collection. */
    /* For a sequential file: a scratch copy of the layers along axis 0 that have been read so far. */
    struct file spool;
    int64_t layers_spooled;
};

/* The memory that a reader or a writer may take where nothing says otherwise. */
enum { FILE_BUDGET_BYTES = 128 << 20 };

/* If `ref` names no format, the file's bytes tell. With `describe`, `file->attributes` is filled in. */
struct status reader_open(const struct file_ref *ref, bool describe, int64_t budget, struct reader **out);

/* Opens a file of a collection, without a chunk cache. If the file has chunks, read them through its format, not with
 * reader_read. */
struct status reader_open_in_collection(const struct file_ref *ref, bool describe, struct open_cache *shared,
                                        struct reader **out);

/* Takes over a file that is open, and has chunks. */
struct status reader_of_chunks(struct array_file *file, bool remote, int64_t budget, struct reader **out);

void reader_close(struct reader *reader); /* Accepts NULL. */

/* Decodes all of a sequential file to the spool now, and then closes the file and its helper. */
struct status reader_spool(struct reader *reader);

struct status reader_read(struct reader *reader, const struct view *into);

/* Cuts the array into boxes of about `bytes` that are cheap to read one after the other: whole chunks, or else runs in
 * C order. */
struct grid reader_sections(const struct reader *reader, int64_t bytes);

#endif
