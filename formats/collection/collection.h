/* Many files as one array: a mosaic of tiles, a series along a coordinate, or a stack of slices.
 *
 * The server *surveys* the files once, which gives the array's description and a *manifest* of where each file lies in
 * it. Workers get the manifest, and open a file only when they need its cells. */
#ifndef HALOD_FORMATS_COLLECTION_COLLECTION_H
#define HALOD_FORMATS_COLLECTION_COLLECTION_H

#include "core/plan/plan.h"
#include "formats/read/reader.h"

enum { MOST_COLLECTION_FILES = 100000 };

struct listed_file {
    char *name;   /* The name as it was found, which decides the order. */
    char *path;   /* As in struct file_ref. */
    size_t reach; /* As in struct file_ref. */
};

struct file_list {
    LIST(struct listed_file) files;
    bool is_chosen; /* The user chose this order, not a pattern or a shell. */
};

/* Surveys two files or more, and sets the plan's `result`, `attributes`, `manifest` and `companions`. The plan's
 * `import` says how to read each file, and is changed to describe the collection. It can be cancelled. */
struct status collection_survey(const struct file_list *list, struct plan *plan);

/* `ref` and the manifest outlive the reader. */
struct status collection_open(const struct file_ref *ref, const void *manifest, int64_t budget, struct reader **out);

#endif
