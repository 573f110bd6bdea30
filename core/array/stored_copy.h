#ifndef HALOD_CORE_ARRAY_STORED_COPY_H
#define HALOD_CORE_ARRAY_STORED_COPY_H

#include "core/array/layout.h"

enum { COPY_NAME_SIZE = 17 };

/* Names an array's copy in the block directory, which has one file for each slab of the workers that wrote it. */
struct stored_copy {
    char name[COPY_NAME_SIZE]; /* Random, so no two attempts share one. Empty for no copy. */
    struct layout layout;
    int64_t block[MAX_AXES]; /* A block's extent, which a later release may choose differently. */
};

#endif
