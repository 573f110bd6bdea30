/* Writes and reads the catalog's records of durable arrays. These need the server's mutex. */
#ifndef HALOD_SERVER_ARRAYS_RECORD_H
#define HALOD_SERVER_ARRAYS_RECORD_H

#include "server/arrays/arrays.h"

struct status array_record_write(struct array_table *table, struct array *array);

/* Writes what array_publish is about to do, within a transaction of the caller's. */
struct status array_record_publication(struct array_table *table, struct array *array);

/* Loads every recorded array, without a placement. Each has one reference for the caller, who releases those once the
 * unfinished jobs have taken theirs. */
struct status array_records_load(struct array_table *table);

#endif
