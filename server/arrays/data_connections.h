/* Carries one array's cells between the server and the workers that hold them, on connections of its own. It blocks,
 * which is its back-pressure, so only relay_prepare and relay_close are called with the server's mutex. */
#ifndef HALOD_SERVER_ARRAYS_DATA_CONNECTIONS_H
#define HALOD_SERVER_ARRAYS_DATA_CONNECTIONS_H

#include "server/arrays/placement.h"

/* Small enough to stay in cache on its way through, and large enough that a round trip does not show. */
enum { RELAY_BYTES = 1 << 20 };

/* All zero is a closed relay. */
struct relay {
    struct placements *placements;
    struct placement *cells;
    struct membership *membership; /* The placement's, when the relay was prepared. */
    struct data_subject about;
    double timeout; /* For one answer from a worker that is not lost. */
    int *fds;       /* By rank. */
    char *packed;
};

struct status relay_prepare(struct relay *relay, struct placements *placements, struct placement *cells);
void relay_close(struct relay *relay);

/* Has the workers make room for the array. */
struct status relay_create(struct relay *relay);

/* Has the workers list a stored array, which they otherwise do only when they first read it. */
struct status relay_open(struct relay *relay);

/* Sends a view of at most RELAY_BYTES. relay_sync says whether the workers took it. */
struct status relay_write(struct relay *relay, const struct view *cells);
struct status relay_sync(struct relay *relay);

/* Has the workers write their slabs to the placement's copy for a moment. `done` says that all of it is on the disk. */
struct status relay_store(struct relay *relay, bool *done);

/* Fetches the selected cells, at most RELAY_BYTES, into a view that is indexed as `selection->cells` is. */
struct status relay_read(struct relay *relay, const struct selection *selection, const struct view *into);

#endif
