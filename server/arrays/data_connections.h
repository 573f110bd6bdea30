/* Carries one array's cells between the server and the workers that hold them, on connections of its own. It blocks,
 * which is its back-pressure, so only relay_prepare and relay_close are called with the server's mutex. */
#ifndef HALOD_SERVER_ARRAYS_DATA_CONNECTIONS_H
#define HALOD_SERVER_ARRAYS_DATA_CONNECTIONS_H

#include "server/arrays/placement.h"

/* Small enough to stay in cache on its way through, and large enough that a round trip does not show. */
enum { DATA_CHUNK_BYTES = 1 << 20 };

/* All zero is a closed relay. */
struct data_connections {
    struct placements *placements;
    struct placement *placement;
    struct membership *membership; /* The placement's, when the relay was prepared. */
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

/* Has the workers list a stored array, which they otherwise do only when they first read it. */
struct status data_connections_open_array(struct data_connections *connections);

/* Sends a view of at most RELAY_BYTES. relay_sync says whether the workers took it. */
struct status data_connections_write(struct data_connections *connections, const struct view *cells);
struct status data_connections_sync(struct data_connections *connections);

/* Has the workers write their slabs to the placement's copy for a moment. `done` says that all of it is on the disk. */
struct status data_connections_store(struct data_connections *connections, bool *done);

/* Fetches the selected cells, at most RELAY_BYTES, into a view that is indexed as `selection->cells` is. */
struct status data_connections_read(struct data_connections *connections, const struct selection *selection,
                                    const struct view *into);

#endif
