#ifndef HALOD_CORE_FILE_REF_H
#define HALOD_CORE_FILE_REF_H

#include <limits.h>

#include "core/array_info.h"

enum { VARIABLE_SIZE = 256 };

/* A file that a job imports or exports. */
struct file_ref {
    /* Absolute, without links, and already checked against the files root; or an object's allowed URI. */
    char path[PATH_MAX];
    char format[16];
    char variable[VARIABLE_SIZE];       /* Empty if the request names none. */
    bool follow_links;                  /* Whether a file inside a directory may be a link. */
    char dims[MAX_AXES][DIM_NAME_SIZE]; /* The file's, or an exported array's, which may decide the file's layout. */
    /* For imports. */
    uint64_t version;  /* Of the file, when it was planned: see formats/version.h. */
    char folder[1024]; /* In a store, the array's own. */
    /* The rest is for exports. */
    bool overwrite;
    bool keeps_others;            /* It replaces one variable of the file, and not the whole. */
    char replaced[VARIABLE_SIZE]; /* That one, as an import would name it. */
    size_t reach;                 /* The length of the shortest start of `path` that the job may touch. */
    char compression[16];         /* Empty for the format's own choice. */
    int64_t chunks[MAX_AXES];     /* By internal axis; all 0 for the format's own choice. */
    struct nodata nodata;         /* Of the file. */
    struct conversion remarking;  /* Of the missing cells, if the file's marker is not the array's. */
};

/* Sets an export's `dims`, `nodata` and `remarking`. Where none is `given`, the file gets the marker of the array's
 * source. */
void file_ref_describe(struct file_ref *target, const struct array_info *array, const struct nodata *given);

#endif
