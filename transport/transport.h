/* Moves buffers between workers. One thread owns a transport, and nothing moves unless that thread calls
 * transport_progress: also after its own messages are done, since a peer may still need an answer from it. */
#ifndef HALOD_TRANSPORT_TRANSPORT_H
#define HALOD_TRANSPORT_TRANSPORT_H

#include <stddef.h>

#include "core/status.h"

struct transport_options {
    bool loopback_only;
};

struct link_address {
    const void *bytes;
    size_t size;
};

/* Between two workers, the nth send matches the nth receive. */
struct parcel {
    void *data;
    size_t size;
    int peer;
    bool incoming;
};

struct transport;

/* Undoes what UCX does to signals as it is loaded, and sets its defaults for this process and its children. Call it
 * before any thread starts. */
void transport_prepare_process(void);

struct status transport_create(const struct transport_options *options, struct transport **out);
void transport_destroy(struct transport *transport);

/* Drops all links, with whatever was in flight on them, and gives the address at which peers reach this worker. It is
 * valid until the next call. */
struct status transport_open(struct transport *transport, int rank, int ranks, struct link_address *address);

/* Takes every rank's address. A link is made when it is first used. */
struct status transport_connect(struct transport *transport, const struct link_address *addresses);

/* Starts parcels, once those before them are done. Their memory is the transport's until transport_progress says that
 * they are done; if it never does, until every worker has been through transport_open. */
struct status transport_start(struct transport *transport, const struct parcel *parcels, size_t count);

/* After an error, only transport_open makes the transport useful again. */
struct status transport_progress(struct transport *transport, bool *done);

/* Sleeps until the transport may have work, or one of at most three descriptors is readable. It may wake early. */
void transport_wait(struct transport *transport, const int *fds, int count);

/* The names, separated by commas, of the transports that carry data on the links made so far. */
void transport_describe(struct transport *transport, char *names, size_t size);

#endif
