/* An export to a Zarr store, among the groups that are there. It keeps a group's other members, and brings the
 * consolidated metadata of that group, and of those above it, up to date. */
#ifndef HALOD_FORMATS_ZARR_GROUPS_H
#define HALOD_FORMATS_ZARR_GROUPS_H

#include "formats/publish/publication.h"

/* A member has the version of its group, so this may change the target's format. */
struct status zarr_fit_target(struct file_ref *target, const json_t *attributes);

struct status zarr_plan_moves(struct publication *publication, const char *path, const struct export_request *request);

#endif
