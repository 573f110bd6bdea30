/* The server's account of where cells are: with workers, and in the block directory. Needs the server's mutex. */
#ifndef HALOD_SERVER_ARRAYS_PLACEMENT_H
#define HALOD_SERVER_ARRAYS_PLACEMENT_H

#include "server/cluster/cluster.h"

/* Files that are removed when their last user lets go. */
struct copy_record {
    int references;
    struct stored_copy files;
    bool stored; /* They are whole, and the catalog has them. */
};

static inline int64_t copy_stored_bytes(const struct copy_record *copy)
{
    return copy->stored ? layout_bytes(&copy->files.layout) : 0;
}

/* The cells of one array with the workers of a membership. */
struct placement {
    int references;
    uint64_t key;
    struct layout layout;
    struct membership *membership;
    struct copy_record *copy; /* Where they are to be written, or are read from. May be NULL. */
    bool touched;             /* A worker has been told of it. */
};

struct placements {
    struct cluster *cluster;
    uint64_t last_key;
    int64_t unstored_bytes;            /* That must stay in memory or spill. */
    LIST(struct copy_record) unwanted; /* For write-back to remove. */
    int64_t unwanted_bytes;            /* Until it has. */
};

/* Cells that the present membership is about to be given or to make; `layout.ranks` is set here. NULL if out of memory.
 */
struct placement *placement_new(struct placements *placements, struct layout layout, bool durable);

/* Cells that the present membership will read from a stored copy as it needs them. */
struct placement *placement_of_copy(struct placements *placements, struct copy_record *copy);

struct placement *placement_share(struct placement *placement);

/* Lets go of `*placement`, if it is set, and clears it. */
void placement_release(struct placements *placements, struct placement **placement);

void copy_release(struct placements *placements, struct copy_record **copy);

/* Records that the placement's copy is whole. */
void placement_mark_stored(struct placements *placements, struct placement *placement);

/* All zero for NULL. */
struct shard_ref placement_ref(struct placement *placement);

/* A worker that was lost with a part of the cells, or NULL. */
const struct member *placement_lost_member(const struct placement *placement);

/* Puts the placement on the present membership, if no cell has to move for that: each worker that is left has kept its
 * rank, and the new ones can read their part from the disk. */
bool placement_adopt_membership(struct placements *placements, struct placement *placement);

/* The lowest tier that has any of a slab. */
const char *placement_residence(const struct placement *placement, int rank);

/* RESOURCE_EXHAUSTED, with the sizes, if `bytes` more would not fit memory and spill: now, or even if nothing else were
 * held. */
struct status placements_check_room(const struct placements *placements, int64_t bytes, bool now);

#endif
