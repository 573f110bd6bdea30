/* A worker process: it owns one device, joins a server, and does what that says. */
#ifndef HALOD_EXECUTOR_WORKER_H
#define HALOD_EXECUTOR_WORKER_H

#include "core/device.h"
#include "os/socket.h"

struct worker_options {
    struct endpoint server;
    const char *secret;
    int slot;
    const char *cpus, *adapter, *device_id; /* The last two may be empty. */
};

/* Returns when the server has gone. The process should then exit: threads that use the device may remain. */
struct status worker_run(const struct worker_options *options, struct device *device);

#endif
