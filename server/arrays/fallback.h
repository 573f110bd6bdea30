/* When an array's placement is lost, out of date or damaged, the array falls back on its copy, and then on its recipe.
 * These need the server's mutex. */
#ifndef HALOD_SERVER_ARRAYS_FALLBACK_H
#define HALOD_SERVER_ARRAYS_FALLBACK_H

#include "server/arrays/arrays.h"

/* Lets go of cells that a lost worker has left incomplete. An error if the array cannot be had: DATA_LOSS for ever, and
 * any other for now. */
struct status array_check_available(struct array_table *table, struct array *array);

/* As array_review, and gives a stored array cells with the present membership, which is not empty. */
struct status array_place(struct array_table *table, struct array *array);

/* Takes a worker's DATA_LOSS, whose field is a key. If that is the array's, its cells and copy are given up for its
 * recipe. An error, with the array's name, if there is none to fall back on. */
struct status array_recover_from_damage(struct array_table *table, struct array *array, struct status damage);

static inline bool array_needs_replay(const struct array *array)
{
    return array->state == ARRAY_WHOLE && array->recipe.pinned && !array->placement && !array->copy;
}

#endif
