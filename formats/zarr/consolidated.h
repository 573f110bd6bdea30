/* A group may keep a copy of the metadata of all that lies below it, and readers then look at nothing else. */
#ifndef HALOD_FORMATS_ZARR_CONSOLIDATED_H
#define HALOD_FORMATS_ZARR_CONSOLIDATED_H

#include "formats/objectstore/bucket.h"
#include "formats/publish/publication.h"

/* What an export does at its target. Names are of members, and the empty one is the target itself. */
struct metadata_change {
    int version;
    const char *made; /* The store in the draft. */
    bool in_group;    /* The target is a group that stays. */
    struct name_list replaced, removed;
    /* For the attributes of a group that stays. Either may be NULL. */
    json_t *image; /* The export's own, if it has a pyramid. */
    const char *history;
};

/* Moves `path` up to the group that has it, and gives that one's version; or 0, if there is none within the job's
 * reach. */
struct status zarr_group_above(const struct file_ref *target, char path[PATH_MAX], int *version);

/* Adds the moves that bring the copies up to date. */
struct status zarr_plan_consolidated(struct publication *publication, const struct file_ref *target,
                                     const struct metadata_change *change);

#endif
