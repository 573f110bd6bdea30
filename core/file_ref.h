#ifndef HALOD_CORE_FILE_REF_H
#define HALOD_CORE_FILE_REF_H

#include <limits.h>

#include "core/numerics/missing.h"

/* A file that a job imports or exports. */
struct file_ref {
    char path[PATH_MAX]; /* Absolute, without links, and already checked against the files root. */
    char format[16];
    bool overwrite;
    struct conversion remarking; /* Of an export's missing cells, if its two markers differ. */
};

#endif
