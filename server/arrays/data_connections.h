/* The server's connections to the workers that hold one array, over which it reads, writes and stores the cells. The
 * calls block, which gives back-pressure. Only prepare and close are called with the server's mutex. */
#ifndef HALOD_SERVER_ARRAYS_DATA_CONNECTIONS_H
#define HALOD_SERVER_ARRAYS_DATA_CONNECTIONS_H

#include "server/arrays/placement.h"

/* Cells travel in chunks that are small enough to stay in cache, and large enough to hide a round trip. */
enum { DATA_CHUNK_BYTES = 1 << 20 };

/* All zero means closed. Each connection is opened when it is first used. */
struct data_connections {
    struct placements *placements;
    struct placement *placement;
    struct membership *membership; /* The placement's, at the time of data_connections_prepare. */
    struct data_subject subject;
    double timeout; /* For one answer from a worker that is not lost. */
    int *fds;       /* By rank. */
    char *packed;
};

struct status data_connections_prepare(struct data_connections *connections, struct placements *placements,
                                       struct placement *placement);
void data_connections_close(struct data_connections *connections);

/* Has the workers make room for the array. */
struct status data_connections_create_array(struct data_connections *connections);

/* Makes a stored array known to the workers by its key, which otherwise happens when they first read it. */
struct status data_connections_open_array(struct data_connections *connections);

/* Sends a view of at most DATA_CHUNK_BYTES. data_connections_sync reports whether the workers took it. */
struct status data_connections_write(struct data_connections *connections, const struct view *cells);
struct status data_connections_sync(struct data_connections *connections);

/* Has the workers write some more of their slabs to the placement's copy. Sets `*done` once all is on the disk. */
struct status data_connections_store(struct data_connections *connections, bool *done);

/* Fetches the selected cells, at most DATA_CHUNK_BYTES, into a view that is indexed as `selection->cells` is. */
struct status data_connections_read(struct data_connections *connections, const struct selection *selection,
                                    const struct view *into);

#endif
