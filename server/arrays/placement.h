/* Tracks where arrays' cells are: on the workers, and in the block directory. These need the server's mutex. */
#ifndef HALOD_SERVER_ARRAYS_PLACEMENT_H
#define HALOD_SERVER_ARRAYS_PLACEMENT_H

#include "server/cluster/cluster.h"

/* An array's files in the block directory. They are removed once the last reference is released. */
struct copy_record {
    int references;
    struct stored_copy files;
    bool stored; /* The files are complete, and the catalog lists them. */
};

static inline int64_t copy_stored_bytes(const struct copy_record *copy)
{
    return copy->stored ? layout_bytes(&copy->files.layout) : 0;
}

/* One array's cells, divided among the workers of one membership. */
struct placement {
    int references;
    uint64_t key;
    struct layout layout;
    struct membership *membership;
    struct copy_record *copy; /* Where the cells are to be stored, or are read from. May be NULL. */
    bool touched;             /* The workers may know its key, and so must be told to drop it. */
};

struct placements {
    struct cluster *cluster;
    uint64_t last_key;
    int64_t unstored_bytes;            /* Of placements without a stored copy, which need memory or spill. */
    LIST(struct copy_record) unwanted; /* Copies that write-back is to remove. */
    int64_t unwanted_bytes;            /* Of those copies, until their files are gone. */
};

/* A placement that the present membership is about to fill; `layout.ranks` is set here. NULL if out of memory. */
struct placement *placement_new(struct placements *placements, struct layout layout, bool durable);

/* A placement whose workers read the cells from a stored copy as they need them. */
struct placement *placement_of_copy(struct placements *placements, struct copy_record *copy);

struct placement *placement_share(struct placement *placement);

/* Releases `*placement`, if it is set, and clears it. */
void placement_release(struct placements *placements, struct placement **placement);

void copy_release(struct placements *placements, struct copy_record **copy);

/* Records that the placement's copy is whole. */
void placement_mark_stored(struct placements *placements, struct placement *placement);

/* Names the placement in a message to the workers. All zero for NULL. */
struct shard_ref placement_ref(struct placement *placement);

/* A worker that was lost with a part of the cells, or NULL. */
const struct member *placement_lost_member(const struct placement *placement);

/* Moves the placement to the present membership, if no cell has to travel for that: each remaining worker has kept its
 * rank, and the new ones can read their part from the disk. False otherwise. */
bool placement_adopt_membership(struct placements *placements, struct placement *placement);

/* The slowest tier that holds any of that rank's slab: "device", "host", "disk" or "lost". */
const char *placement_residence(const struct placement *placement, int rank);

/* RESOURCE_EXHAUSTED if `bytes` do not fit the workers' memory and spill space. With `now`, only the free part of those
 * counts. */
struct status placements_check_room(const struct placements *placements, int64_t bytes, bool now);

#endif
