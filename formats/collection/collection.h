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
    char *name;   /* As it was found, by which it is put in order. */
    char *path;   /* As in struct file_ref, */
    size_t reach; /* and so is this. */
};

struct file_list {
    LIST(struct listed_file) files;
    bool is_chosen; /* Someone has put them in this order, and not a pattern or a shell. */
};

/* From two files or more, sets the plan's `result`, `attributes`, `manifest` and `companions`. The `import` says how
 * to read each, and becomes the collection's. Heeds the cancel token. */
struct status collection_survey(const struct file_list *list, struct plan *plan);

/* `ref` and the manifest outlive the reader. */
struct status collection_open(const struct file_ref *ref, const void *manifest, int64_t budget, struct reader **out);

#endif
