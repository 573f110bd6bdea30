/* Updates an array's description for a slice or a transposition. */
#ifndef HALOD_CORE_MEANING_ARRAY_REMAP_H
#define HALOD_CORE_MEANING_ARRAY_REMAP_H

#include "core/array/selection.h"
#include "core/meaning/attributes.h"

/* Starts the remap of a selection, for array_remap to finish. Returns the number of axes that are left. */
int remap_of_selection(const struct selection *selection, const struct shape *shape, struct remap *remap);

/* The caller fills the last `ndim` entries of `remap->axis`; this puts the unused axes before them. `extents` are the
 * result's, by the input's axis. False if memory ran out. */
bool array_remap(struct array_info *array, json_t *attributes, struct remap *remap, int ndim,
                 const int64_t extents[MAX_AXES]);

#endif
