/* Puts a finished export in its place, on a disk or in a bucket, so that a failure or a crash loses nothing.
 *
 * A publication is a list of moves, which a journal in the draft holds. The journal's name is the state:
 *
 *   staged     The target is as it was. What a bucket has got so far can be taken back.
 *   committed  The moves have begun, and can be made again and again until they are all done.
 *   published  Only the draft is left to remove. */
#ifndef HALOD_FORMATS_PUBLISH_PUBLICATION_H
#define HALOD_FORMATS_PUBLISH_PUBLICATION_H

#include "core/base/list.h"
#include "formats/io/cancel_token.h"
#include "formats/write/draft.h"

enum publication_state { PUBLICATION_STAGED, PUBLICATION_COMMITTED, PUBLICATION_PUBLISHED };

enum move_kind { MOVE_FILE, MOVE_STORE, MOVE_REMOVE_FILE, MOVE_REMOVE_STORE };

struct move {
    enum move_kind kind;
    char from[PATH_MAX], to[PATH_MAX]; /* The first is in the draft. */
    bool overwrite;
    int64_t inode;   /* On a disk: of `from`, by which a move that was made is told. */
    bool swaps;      /* In a bucket: there is an old store, so the new one is uploaded aside first. */
    size_t uploaded; /* Of a store's keys, at most. */
};

/* A file that the export's contents were worked out from. */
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
struct status publish_check(const struct file_ref *target);

/* Does all that leaves the target as it is, for the finished file at `path`. Heeds the cancel token. Whatever comes of
 * it, `*out` is the caller's, and may be NULL. */
struct status publication_stage(const char *draft, const char *path, const struct export_request *request,
                                struct publication **out);

struct status publication_commit(struct publication *publication);

/* Makes the moves that are left. After an error the state is PUBLICATION_STAGED if the target is as it was. The
 * thread's cancel token is heeded for as long as that holds, and `late`, which may be NULL, from then on. */
struct status publication_apply(struct publication *publication, struct cancel_token *late);

/* NULL if the draft has no journal, or is not this user's. */
struct status publication_load(const char *draft, struct publication **out);

/* Removes the draft, and what it has left in a bucket. */
void publication_discard(struct publication *publication);

void publication_free(struct publication *publication); /* Takes NULL too. */

/* Where the whole new copy lies while the moves are not done. */
struct long_text publication_whereabouts(const struct publication *publication);

/* For formats, as they work out the moves. `name` is relative to `from` and `to`, and may be empty. */
struct status publication_add(struct publication *publication, enum move_kind kind, const char *from, const char *to,
                              const char *name, bool overwrite);

/* Call it before the file is read. The publication fails if the file has changed by its commit. */
struct status publication_add_precondition(struct publication *publication, const char *path);

#endif
