/* Moves buffers between workers. One thread owns a transport, and nothing moves unless that thread calls `progress`:
 * also after its own messages are done, since a peer may still need an answer from it. */
#ifndef HALOD_TRANSPORT_TRANSPORT_H
#define HALOD_TRANSPORT_TRANSPORT_H

#include <stddef.h>

#include "core/device.h"

struct transport_options {
    bool wants_tcp; /* Even between the workers of one server. */
    struct device *device;
    char interface[64];  /* Where TCP may listen; empty for everywhere. */
    const char *adapter; /* The RDMA adapter nearest the device, or empty. */
};

struct link_address {
    const void *bytes;
    size_t size;
};

/* Between two workers, the nth send matches the nth receive. */
struct link_message {
    void *data;
    size_t size;
    enum memory_kind memory_kind;
    int peer;
    bool incoming;
};

struct transport;

struct transport_ops {
    /* Gives the address at which peers reach this worker, which is valid until `close`. */
    struct status (*open)(struct transport *transport, int rank, int ranks, struct link_address *address);
    /* Takes every rank's address. The links are up once `progress` says that it is done. */
    struct status (*connect)(struct transport *transport, const struct link_address *addresses);
    /* Starts messages, once those before them are done. Their memory is the transport's until `progress` says that they
     * are done; if it never does, until every worker has been through `close`. */
    struct status (*start)(struct transport *transport, const struct link_message *messages, size_t count);
    /* As `start`: replaces 64-bit integers on the device by their sums over all ranks. NULL if it cannot. */
    struct status (*start_sum)(struct transport *transport, void *integers, size_t count);
    /* After an error, only `close` and `open` make the transport useful again. */
    struct status (*progress)(struct transport *transport, bool *done);
    /* Sleeps until the transport may have work, or one of at most three descriptors is readable. It may wake early. */
    void (*wait)(struct transport *transport, const int *fds, int count);
    /* The names, separated by commas, of what carries data on the links made so far. */
    void (*describe)(struct transport *transport, char *names, size_t size);
    /* Drops all links, with whatever was in flight on them. */
    void (*close)(struct transport *transport);
    void (*destroy)(struct transport *transport);
};

/* Each transport's own struct starts with this one. */
struct transport {
    const struct transport_ops *ops;
};

/* Undoes what UCX does to signals as it is loaded, and sets its defaults for this process and its children. Call it
 * before any thread starts. */
void ucx_prepare_process(void);

struct status ucx_transport_create(const struct transport_options *options, struct transport **out);

/* Call it while the links are closed. Workers that one server started need no TCP port. */
void ucx_expect_peers(struct transport *transport, bool all_local);

/* Asks UCX whether it was built to send from the device's memory, and can here. */
bool ucx_takes_device_memory(struct transport *transport);

/* The transports that UCX finds on this host, separated by commas. */
struct status ucx_list_transports(char *names, size_t size);

/* FAILED_PRECONDITION, with the reason, if NCCL cannot be had. */
struct status nccl_transport_create(const struct transport_options *options, struct transport **out);

#endif
