/* A computed array is a pure function of its inputs, so the record of its job keeps it until a copy is on the disk, and
 * mends it if that copy is damaged. Needs the server's mutex. */
#ifndef HALOD_SERVER_ARRAYS_RECIPE_H
#define HALOD_SERVER_ARRAYS_RECIPE_H

#include "server/arrays/arrays.h"

/* Moves on with any change to the bits of a result. A release keeps the means to replay the earlier ones. */
enum { NUMERICS_VERSION = 1 };

/* Holds on to the inputs. DATA_LOSS if there is no recipe, or one of them is gone. */
struct status recipe_pin(struct array_table *table, struct array *array);
void recipe_unpin(struct array_table *table, struct array *array);

/* Whether a pinned recipe may stand in for a copy: its inputs are durable, and it is cheap to keep and to replay. */
bool recipe_suffices(const struct array *array);

#endif
