/* The moves of a publication, on a disk and in a bucket. */
#ifndef HALOD_FORMATS_PUBLISH_MOVES_H
#define HALOD_FORMATS_PUBLISH_MOVES_H

#include "formats/objectstore/bucket.h"
#include "formats/publish/publication.h"
#include "formats/vfs/stores.h"

struct mover {
    /* Changes nothing, and finds what would make the move fail. The journal is written next. */
    struct status (*prepare)(const struct publication *publication, struct move *move);
    struct status (*stage)(const struct publication *publication, struct move *move); /* May be NULL. */
    /* Sets `begun` before it changes the target, and clears it if it has undone all that the publication did. */
    struct status (*apply)(struct publication *publication, struct move *move, struct cancel_token *late);
    void (*clean)(const struct publication *publication, const struct move *move); /* May be NULL. */
};

extern const struct mover disk_mover, bucket_mover;

/* Refuses to replace what is not of the same kind. */
struct status disk_check_kind(const char *path, bool as_store);

/* Where a store that swaps is uploaded. */
struct status bucket_staging_uri(const struct publication *publication, const struct move *move, char uri[PATH_MAX]);

/* The files under `root`, by their names from there; then, with `directories_too`, each directory after its files. */
struct status tree_list(const char *root, bool directories_too, struct name_list *entries);

/* Brings a file, or a directory and all in it, to the disk. It first gets the owner and rights of `replaced`, if there
 * is one. */
struct status tree_sync(const char *root, const char *replaced);

#endif
