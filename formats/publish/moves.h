/* How a publication's moves are made: one struct mover for disks, and one for buckets. */
#ifndef HALOD_FORMATS_PUBLISH_MOVES_H
#define HALOD_FORMATS_PUBLISH_MOVES_H

#include "formats/objectstore/bucket.h"
#include "formats/publish/publication.h"
#include "formats/vfs/stores.h"

struct mover {
    /* Finds what would make the move fail, without changing the target. The journal is written next. */
    struct status (*prepare)(const struct publication *publication, struct move *move);
    struct status (*stage)(const struct publication *publication, struct move *move); /* May be NULL. */
    /* Sets `begun` before it changes the target, and clears it if it has undone all that the publication did. */
    struct status (*apply)(struct publication *publication, struct move *move, struct cancel_token *late);
    void (*clean)(const struct publication *publication, const struct move *move); /* May be NULL. */
};

extern const struct mover disk_mover, bucket_mover;

/* Refuses to replace anything but a file with a file, or a Zarr store with a store. */
struct status disk_check_kind(const char *path, bool as_store);

/* The hidden folder to which a store is uploaded before it replaces an old one. */
struct status bucket_staging_uri(const struct publication *publication, const struct move *move, char uri[PATH_MAX]);

/* Lists the files under `root`, relative to it. With `directories_too`, each directory follows its files. */
struct status tree_list(const char *root, bool directories_too, struct name_list *entries);

/* Syncs a file, or a directory and all in it. It first gives them the owner and rights of `replaced`, unless that is
 * NULL. */
struct status tree_sync(const char *root, const char *replaced);

#endif
