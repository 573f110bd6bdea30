/* Puts a finished export in its place, on a disk or in a bucket, so that a failure or a crash loses nothing.
 *
 * A publication is a list of moves, which a journal in the draft holds. The journal's name is the state:
 *
 *   staged     The target is as it was. What a bucket has got so far can be taken back.
 *   committed  The moves have begun, and can be made again and again until they are all done.
 *   published  Only the draft is left to remove.
 *
 * The journal is JSON, with the `target` and the `moves`. Each move has a `kind` (file, store, remove_file or
 * remove_store), `from`, `to`, `overwrite`, the `inode` that shows whether it has been made, and whether it `swaps`
 * stores in a bucket. The draft is synced and the catalog notes the job's result before the journal is committed, so a
 * restart either runs the job again or finishes its moves, and never both. */
#ifndef HALOD_FORMATS_PUBLISH_PUBLICATION_H
#define HALOD_FORMATS_PUBLISH_PUBLICATION_H

#include "core/base/list.h"
#include "formats/io/cancel_token.h"
#include "formats/write/draft.h"

enum publication_state { PUBLICATION_STAGED, PUBLICATION_COMMITTED, PUBLICATION_PUBLISHED };

enum move_kind { MOVE_FILE, MOVE_STORE, MOVE_REMOVE_FILE, MOVE_REMOVE_STORE };

struct move {
    enum move_kind kind;
    char from[PATH_MAX], to[PATH_MAX]; /* `from` is in the draft. */
    bool overwrite;
    int64_t inode;   /* On a disk: the inode of `from`, which shows whether the move has been made. */
    bool swaps;      /* In a bucket: there is an old store, so the new one is staged first. */
    size_t uploaded; /* An upper bound on how many of a store's keys have been uploaded. */
};

/* A file that the export was derived from, and that must not change before the commit. */
struct precondition {
    char path[PATH_MAX];
    uint64_t version;
};

struct publication {
    char draft[PATH_MAX], target[PATH_MAX];
    enum publication_state state;
    bool begun; /* Some move may have been made. */
    LIST(struct move) moves;
    LIST(struct precondition) preconditions;
};

/* Refuses a target that exists, unless it may be overwritten and is of the same kind: a file, or a Zarr store. */
struct status publication_check_target(const struct file_ref *target);

/* Prepares to publish the finished file at `path`, and leaves the target as it is. It can be cancelled. The caller
 * frees `*out`, which may be NULL, even after an error. */
struct status publication_stage(const char *draft, const char *path, const struct export_request *request,
                                struct publication **out);

struct status publication_commit(struct publication *publication);

/* Makes the moves that are left. After an error, the state is PUBLICATION_STAGED if the target is unchanged. The
 * thread's cancel token applies until the target first changes, and then `late`, which may be NULL. */
struct status publication_apply(struct publication *publication, struct cancel_token *late);

/* Sets `*out` to NULL if the draft has no journal, or is not this user's. */
struct status publication_load(const char *draft, struct publication **out);

/* Removes the draft, and what it has left in a bucket. */
void publication_discard(struct publication *publication);

void publication_free(struct publication *publication); /* Accepts NULL. */

/* Where the whole new copy lies while the moves are not done. */
struct long_text publication_copy_location(const struct publication *publication);

/* Adds a move; for a format's plan_moves. `name` is relative to `from` and `to`, and may be empty. */
struct status publication_add(struct publication *publication, enum move_kind kind, const char *from, const char *to,
                              const char *name, bool overwrite);

/* Makes the commit fail if the file changes from now on. Call it before the file is read. */
struct status publication_add_precondition(struct publication *publication, const char *path);

#endif
