/* What a slice or a transposition makes of an array's description. */
#ifndef HALOD_CORE_MEANING_ARRAY_REMAP_H
#define HALOD_CORE_MEANING_ARRAY_REMAP_H

#include "core/array/selection.h"
#include "core/meaning/attributes.h"

/* Starts the remap that takes a selection, and returns the number of axes that are left. */
int remap_of_selection(const struct selection *selection, const struct shape *shape, struct remap *remap);

/* `remap->axis` comes with the result's last `ndim` axes; those that are left over are put before them. `extents` are
 * the result's, by the input's axis. False if memory ran out. */
bool array_remap(struct array_info *array, json_t *attributes, struct remap *remap, int ndim,
                 const int64_t extents[MAX_AXES]);

#endif
