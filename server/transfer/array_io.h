/* Reads and writes an array's cells on the workers, for downloads and uploads. */
#ifndef HALOD_SERVER_TRANSFER_ARRAY_IO_H
#define HALOD_SERVER_TRANSFER_ARRAY_IO_H

#include "server/arrays/data_connections.h"
#include "server/state.h"

/* All zero means closed. */
struct array_reader {
    struct server *server;
    struct array *array;
    struct data_connections connections;
};

/* These two need the server's mutex. Opening waits, if it must, for workers and for a replay. */
struct status array_reader_open(struct array_reader *reader, struct server *server, struct array *array);
void array_reader_close(struct array_reader *reader);

/* As data_connections_read; call it without the mutex. After a lost worker or a damaged block it tries again, if the
 * array can fall back on its copy or its recipe. */
struct status array_reader_read(struct array_reader *reader, const struct selection *selection,
                                const struct view *into);

/* Has the workers make room for a reserved array, or take its cells from a client's `buffer` if that is not 0. Without
 * the mutex. */
struct status array_writer_open(struct server *server, struct array *array, uint64_t buffer,
                                struct data_connections *connections);

/* Returns once the cells have arrived, and if the array is durable, are on the disk. Without the mutex. */
struct status array_writer_finish(struct server *server, struct array *array, struct data_connections *connections);

#endif
