/* Writes durable arrays to the block directory, and removes the copies and records that are no longer needed. These
 * need the server's mutex, and release it while they wait for a disk. */
#ifndef HALOD_SERVER_ARRAYS_WRITE_BACK_H
#define HALOD_SERVER_ARRAYS_WRITE_BACK_H

#include "server/state.h"

/* The write-back thread. Its argument is the server. */
void *write_back_run(void *argument);

/* Stores an array that is not yet published. Gives up once `*stop` is an error; `stop` may be NULL. */
struct status write_back_store_now(struct server *server, struct array *array, const struct status *stop);

/* Stores the arrays that only their recipes keep, until `deadline`. */
void write_back_flush(struct server *server, double deadline);

#endif
