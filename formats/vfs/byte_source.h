/* The bytes of a local file, or of an object in a bucket. */
#ifndef HALOD_FORMATS_VFS_BYTE_SOURCE_H
#define HALOD_FORMATS_VFS_BYTE_SOURCE_H

#include "os/files/file.h"

struct byte_source {
    char name[PATH_MAX]; /* The path or the URI. */
    int64_t size;
    struct file file; /* Open, with its path, if the bytes are on a disk. Otherwise `fd` is -1. */
    struct remote_object *object;
    bool temporary; /* Whether `file` is removed when the source is closed. */
};

/* `name` is an absolute path without links, or a URI. Close the source even after an error. */
struct status byte_source_open(const char *name, struct byte_source *source);
void byte_source_close(struct byte_source *source);

/* Reads exactly `size` bytes, and refuses a range that leaves the file. Any thread may call it. Small reads of an
 * object are served from a cache. */
struct status byte_source_read(struct byte_source *source, void *buffer, size_t size, int64_t offset);

/* Downloads an object to the scratch directory, so that `file` is open. Does nothing for a local file. */
struct status byte_source_localise(struct byte_source *source);

#endif
