/* A draft is an export in progress: a directory that holds the new file and whatever it is being made from. The server
 * creates it, the workers each write their regions, and the server completes it. */
#ifndef HALOD_FORMATS_WRITE_DRAFT_H
#define HALOD_FORMATS_WRITE_DRAFT_H

#include "formats/chunks/chunk_writer.h"

enum { HISTORY_SIZE = 1024 };

/* What is exported, and how. The path in `target` is not used. */
struct export_request {
    const struct file_ref *target;
    const struct array_info *info;
    const json_t *attributes; /* May be NULL. */
    const char *history;      /* A line for the dataset's history. May be NULL. */
    /* The next variable of the same file, or NULL. A writer writes only the first. */
    const struct export_request *next;
};

/* Fills in what the request has left to the format and to the array's meaning. Call it before draft_check. */
struct status draft_choose(struct file_ref *target, const struct array_info *info, const json_t *attributes);

/* Refuses options that the format lacks, and arrays that it cannot hold. */
struct status draft_check(const struct export_request *request);

/* The directory `draft` must exist, and be empty. */
struct status draft_create(const char *draft, const struct export_request *request);

/* Sets `path` to the finished file or directory, which is inside the draft and is not synced. It can be cancelled. */
struct status draft_complete(const char *draft, const struct export_request *request, char path[PATH_MAX]);

/* Writes one variable's cells into a draft. For one thread at a time. */
struct writer {
    const struct format *format;
    struct array_file *file, *coarser[MOST_LEVELS]; /* `coarser` has the other levels, ended by NULL. */
    struct chunk_writer *chunks;                    /* For a chunked file. */
    int64_t budget;
    struct conversion marker_conversion;
    struct coder spare; /* Used only for its buffers. */
};

struct status writer_open(const char *draft, const struct export_request *request, int64_t budget, struct writer **out);
void writer_close(struct writer *writer); /* Accepts NULL. */

/* Missing cells have the array's marker. The cells are not changed. */
struct status writer_write(struct writer *writer, const struct view *cells);

/* Call it after the last write. */
struct status writer_finish(struct writer *writer);

#endif
