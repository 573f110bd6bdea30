/* A worker process: it owns one device, joins a server, and does what that says. */
#ifndef HALOD_WORKER_WORKER_H
#define HALOD_WORKER_WORKER_H

#include "core/device.h"
#include "os/net/socket.h"

struct worker_options {
    struct endpoint server;
    const char *secret;
    int slot, threads;
    bool remote, wants_tcp;
    int64_t host_limit;
    const char *spill_dir;
    const char *block_dir;                  /* NULL if the server's path for it holds here too. */
    const char *interface;                  /* NULL for the one that leads to the server. */
    const char *joined_file;                /* Made once the worker has joined; may be NULL. */
    const char *cpus, *adapter, *device_id; /* The last two may be empty. */
};

/* Returns when the server has gone. The process should then exit: threads that use the device may remain.
 * INVALID_ARGUMENT means that a new process would fare no better. */
struct status worker_run(const struct worker_options *options, struct device *device);

#endif
