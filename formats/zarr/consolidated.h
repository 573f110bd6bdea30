/* Updates consolidated metadata. A group may keep a copy of the metadata of all that lies below it, and readers then
 * look at nothing else. */
#ifndef HALOD_FORMATS_ZARR_CONSOLIDATED_H
#define HALOD_FORMATS_ZARR_CONSOLIDATED_H

#include "formats/objectstore/bucket.h"
#include "formats/publish/publication.h"

/* What an export changes at its target. The names are of the target's children; the empty name is the target itself. */
struct metadata_change {
    int version;
    const char *made; /* The store in the draft. */
    bool in_group;    /* The target is a group that stays. */
    struct name_list replaced, removed;
    /* These two update the attributes of a group that stays. Either may be NULL. */
    json_t *image; /* The export's multiscale image, if it has a pyramid. */
    const char *history;
};

/* Cuts `path` to its parent, and sets `*version` to that group's Zarr version; or to 0, if there is no such group
 * within the job's reach. */
struct status zarr_group_above(const struct file_ref *target, char path[PATH_MAX], int *version);

/* Adds the moves that bring the copies up to date. */
struct status zarr_plan_consolidated(struct publication *publication, const struct file_ref *target,
                                     const struct metadata_change *change);

#endif
