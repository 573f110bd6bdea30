/* A durable array as the catalog keeps it. Needs the server's mutex. The record is a JSON object:
 *
 *   id, etag, attributes, split_axis, create_time
 *                    As in the API, with the time in microseconds since 1970.
 *   labels, ttl      As in the API; ttl is 0 for none. Records before format 4 have neither.
 *   cells            shape, dtype and dims.
 *   nodata           Whether it is `set`, and in hexadecimal the bits of its `marker` and of its source's (`origin`,
 *                    `origin_dtype`).
 *   order, producer  Its place among the writers of its name, and its job's number.
 *   copy             Null, or its files: `name`, the number of `slabs`, and a `block`'s extents, padded in front to
 *                    five axes.
 *   recipe           Null, or the `job`, the etags of its `inputs`, the `seconds` that it took, and the version of the
 *                    `numerics` (1). */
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
