/* An export while it grows. A draft is a directory, which holds the file and whatever it is being made from. The
 * server creates it, the workers each write their regions, and the server completes it. */
#ifndef HALOD_FORMATS_WRITE_DRAFT_H
#define HALOD_FORMATS_WRITE_DRAFT_H

#include "formats/chunks/chunk_writer.h"

enum { HISTORY_SIZE = 1024 };

/* What is exported, and how. The path in `target` is not used. */
struct export_request {
    const struct file_ref *target;
    const struct array_info *info;
    const json_t *attributes; /* May be NULL. */
    const char *history;      /* A line for the dataset's. May be NULL. */
    const struct export_request
        *next; /* The next variable of the same file, or NULL. A writer writes only the first. */
};

/* Fills in what the request has left to the format and to the array's meaning. Call it before draft_check. */
struct status draft_choose(struct file_ref *target, const struct array_info *info, const json_t *attributes);

/* Refuses options that the format lacks, and arrays that it cannot hold. */
struct status draft_check(const struct export_request *request);

/* The directory is there, and empty. */
struct status draft_create(const char *draft, const struct export_request *request);

/* Leaves the finished file, or directory, at `path`, which is inside the draft. It is not synced. Heeds the cancel
 * token. */
struct status draft_complete(const char *draft, const struct export_request *request, char path[PATH_MAX]);

/* For one thread at a time. */
struct writer {
    const struct format *format;
    struct array_file *file, *coarser[MOST_LEVELS]; /* The pyramid's other levels are ended by NULL. */
    struct chunk_writer *chunks;                    /* For a chunked file. */
    int64_t budget;
    struct conversion remarking;
    struct coder spare; /* For its buffers. */
};

struct status writer_open(const char *draft, const struct export_request *request, int64_t budget, struct writer **out);
void writer_close(struct writer *writer); /* Takes NULL too. */

/* The cells have the array's marker, and stay as they are. */
struct status writer_write(struct writer *writer, const struct view *cells);

/* After the last write. */
struct status writer_finish(struct writer *writer);

#endif
