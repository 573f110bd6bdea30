/* Carries one array's cells between the server and the workers that hold them, on connections of its own. It blocks,
 * which is its back-pressure, so only relay_prepare is called with the server's mutex. */
#ifndef HALOD_SERVER_RELAY_H
#define HALOD_SERVER_RELAY_H

#include "server/cluster.h"

/* Small enough to stay in cache on its way through, and large enough that a round trip does not show. */
enum { RELAY_BYTES = 1 << 20 };

/* All zero is a closed relay. */
struct relay {
    struct holding cells;
    char secret[SECRET_SIZE];
    struct relay_link {
        struct endpoint endpoint;
        int fd;
    } * links;
    char *packed;
};

struct status relay_prepare(struct relay *relay, const struct cluster *cluster, const struct holding *cells);
void relay_close(struct relay *relay);

/* Has the workers make room for the array. */
struct status relay_create(struct relay *relay);

/* Sends a view of at most RELAY_BYTES. relay_sync says whether the workers took it. */
struct status relay_write(struct relay *relay, const struct view *cells);
struct status relay_sync(struct relay *relay);

/* Fetches the selected cells, at most RELAY_BYTES, into a view that is indexed as `selection->cells` is. */
struct status relay_read(struct relay *relay, const struct selection *selection, const struct view *into);

#endif
