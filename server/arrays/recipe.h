/* A computed array is a pure function of its inputs, so the record of its job keeps it until a copy is on the disk, and
 * mends it if that copy is damaged. Needs the server's mutex. */
#ifndef HALOD_SERVER_ARRAYS_RECIPE_H
#define HALOD_SERVER_ARRAYS_RECIPE_H

#include "server/arrays/arrays.h"

struct job;

/* Moves on with any change to the bits of a result. A release keeps the means to replay the earlier ones. */
enum { NUMERICS_VERSION = 1 };

/* Gives the job's output its recipe, unless the job imports. */
struct status recipe_write(const struct job *job, double seconds);

/* Holds on to the inputs. DATA_LOSS if there is no recipe, or one of them is gone. */
struct status recipe_pin(struct array_table *table, struct array *array);
void recipe_unpin(struct array_table *table, struct array *array);

/* Whether a pinned recipe may stand in for a copy: its inputs are durable, and it is cheap to keep and to replay. */
bool recipe_suffices(const struct array *array);

static inline bool array_needs_replay(const struct array *array)
{
    return array->state == ARRAY_WHOLE && array->recipe.pinned && !array->cells && !array->copy;
}

/* Takes a worker's DATA_LOSS, whose field is a key. If that is the array's, its cells and copy are given up for its
 * recipe. An error, with the array's name, if there is none to fall back on. */
struct status array_mend(struct array_table *table, struct array *array, struct status damage);

#endif
