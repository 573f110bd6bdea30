/* What a worker needs to read a collection. It is plain data, and the paths follow the members. */
#ifndef HALOD_FORMATS_COLLECTION_MANIFEST_H
#define HALOD_FORMATS_COLLECTION_MANIFEST_H

#include "core/array/file_ref.h"

struct manifest_entry {
    struct region region; /* Its cells in the array. */
    size_t path;          /* The offset of that in the manifest. */
    size_t reach;
    size_t priority; /* Where members overlap, the highest that has no hole shows. */
    char format[16];
    enum dtype dtype;
    struct marker marker;
    bool needs_meaning;
};

struct manifest {
    struct array_info info;
    int64_t chunk[MAX_AXES];
    bool is_remote;
    int sorted_axis; /* The members are in the order of their starts along it, */
    int64_t longest; /* and none is longer than this. */
    size_t count;
    struct manifest_entry entries[];
};

/* The import of one member. */
static inline void entry_ref(const struct file_ref *collection, const char *path, size_t reach, struct file_ref *ref)
{
    *ref = *collection;
    text_copy(ref->path, sizeof ref->path, path);
    ref->reach = reach;
}

/* Puts a file's name before an error's message, unless that has it. */
struct status status_in_file(const char *path, struct status status);

#endif
