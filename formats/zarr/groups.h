/* Plans an export into an existing Zarr hierarchy. It keeps a group's other children, and updates the consolidated
 * metadata of that group and of those above it. */
#ifndef HALOD_FORMATS_ZARR_GROUPS_H
#define HALOD_FORMATS_ZARR_GROUPS_H

#include "formats/publish/publication.h"

/* A child must have its group's Zarr version, so this may change the target's format. */
struct status zarr_fit_target(struct file_ref *target, const json_t *attributes);

struct status zarr_plan_moves(struct publication *publication, const char *path, const struct export_request *request);

#endif
