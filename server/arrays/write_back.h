/* Gets durable arrays onto the disk, and takes what nobody needs any more off it. Needs the server's mutex, and lets go
 * of it while it waits for a disk. */
#ifndef HALOD_SERVER_ARRAYS_WRITE_BACK_H
#define HALOD_SERVER_ARRAYS_WRITE_BACK_H

#include "server/state.h"

/* The thread that writes behind. Its argument is the server. */
void *write_back_run(void *argument);

/* Writes the cells of an array that is not yet published. It gives up once `*stop`, which may be NULL, fails. */
struct status write_back_store_now(struct server *server, struct array *array, const struct status *stop);

/* Writes what only recipes keep, until `deadline`. */
void write_back_flush(struct server *server, double deadline);

#endif
