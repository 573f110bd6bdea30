/* When an array's placement is lost, out of date or damaged, the array falls back on its copy, and then on its recipe.
 * These need the server's mutex. */
#ifndef HALOD_SERVER_ARRAYS_FALLBACK_H
#define HALOD_SERVER_ARRAYS_FALLBACK_H

#include "server/arrays/arrays.h"

/* Releases a placement that a lost worker has left incomplete, if there is no copy. Fails if the array cannot be read:
 * DATA_LOSS is final, and other errors may pass. */
struct status array_check_available(struct array_table *table, struct array *array);

/* As array_check_available, and places a stored array on the present membership, which must not be empty. */
struct status array_place(struct array_table *table, struct array *array);

/* `damage` is a worker's DATA_LOSS. If its `damaged_key` is this array's, releases the placement and the copy, so that
 * the recipe is replayed. Fails, with the array's name, if there is no recipe to fall back on. */
struct status array_recover_from_damage(struct array_table *table, struct array *array, struct status damage);

static inline bool array_needs_replay(const struct array *array)
{
    return array->state == ARRAY_WHOLE && array->recipe.pinned && !array->placement && !array->copy;
}

#endif
