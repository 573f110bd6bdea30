/* The process that runs GDAL can open nothing. It asks its parent for every file, and the parent's broker serves those
 * that the job may touch. */
#ifndef HALOD_FORMATS_READ_BROKER_H
#define HALOD_FORMATS_READ_BROKER_H

#include <jansson.h>

#include "core/array/file_ref.h"
#include "formats/vfs/byte_source.h"

enum { BROKER_STEP_BYTES = 1 << 20, BROKER_SOURCES = 4 };

/* A request from the helper. The bytes to write follow it. The reply is the file's size or -1, as an int64_t, and then
 * the bytes that were read. */
struct file_request {
    enum { FILE_NO_MORE, FILE_READ, FILE_CREATE, FILE_WRITE, FILE_RESIZE, FILE_REMOVE } kind;
    int64_t offset, size;
    char path[PATH_MAX];
};

/* The caller sets the first four fields, and the rest start as zero. */
struct broker {
    const struct file_ref *ref; /* What may be read. NULL for nothing but `source`. */
    struct byte_source *source;
    const char *draft; /* The folder in which files may be read and written, or NULL. */
    json_t *touched;   /* Gets, as keys, the other files that were found. May be NULL. */
    struct byte_source *others[BROKER_SOURCES];
    unsigned opened;
    struct status failure; /* The first refusal or fault, which GDAL itself would take for an absent file. */
};

/* Serves the helper's requests until it sends FILE_NO_MORE, which its own reply follows. False if the helper has gone,
 * or on a cancel. */
bool broker_serve(struct broker *broker, int socket);
void broker_close(struct broker *broker);

/* GDAL's name for a path or an object. */
void broker_name(const char *path, char name[PATH_MAX]);

#endif
