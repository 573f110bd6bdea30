/* A recipe is the job that computed an array. Results depend on the inputs alone, so the recipe keeps the array durable
 * until a copy is on the disk, and restores it if that copy is damaged. These need the server's mutex. */
#ifndef HALOD_SERVER_ARRAYS_RECIPE_H
#define HALOD_SERVER_ARRAYS_RECIPE_H

#include "server/arrays/arrays.h"

/* Increase this whenever the bits of any result change. A release must still be able to replay earlier versions. */
enum { NUMERICS_VERSION = 1 };

/* Takes references to the inputs. DATA_LOSS if there is no recipe, or an input is gone. */
struct status recipe_pin(struct array_table *table, struct array *array);
void recipe_unpin(struct array_table *table, struct array *array);

/* Whether a pinned recipe may stand in for a copy: its inputs are durable, and it is cheap to keep and to replay. */
bool recipe_suffices(const struct array *array);

#endif
