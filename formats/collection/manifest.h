/* A manifest tells a worker where each file of a collection lies in the array. It is plain data: this struct, an entry
 * for each file, and then the files' paths. */
#ifndef HALOD_FORMATS_COLLECTION_MANIFEST_H
#define HALOD_FORMATS_COLLECTION_MANIFEST_H

#include "core/array/file_ref.h"

struct manifest_entry {
    struct region region; /* The file's cells in the array. */
    size_t path;          /* The offset of the file's path in the manifest. */
    size_t reach;
    size_t priority; /* Where files overlap, a cell comes from the highest that is not missing it. */
    char format[16];
    enum dtype dtype;
    struct marker marker;
    bool needs_meaning;
};

struct manifest {
    struct array_info info;
    int64_t chunk[MAX_AXES];
    bool is_remote;
    int sorted_axis; /* The entries are sorted by their starts along this axis. */
    int64_t longest; /* No entry is longer than this along `sorted_axis`. */
    size_t count;
    struct manifest_entry entries[];
};

/* Sets `ref` to import one file of the collection. */
static inline void entry_ref(const struct file_ref *collection, const char *path, size_t reach, struct file_ref *ref)
{
    *ref = *collection;
    text_copy(ref->path, sizeof ref->path, path);
    ref->reach = reach;
}

/* Puts a file's name before an error's message, unless that has it. */
struct status status_in_file(const char *path, struct status status);

#endif
