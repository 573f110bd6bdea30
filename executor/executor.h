/* What the threads of a worker share. */
#ifndef HALOD_EXECUTOR_EXECUTOR_H
#define HALOD_EXECUTOR_EXECUTOR_H

#include "executor/shard.h"
#include "protocol/messages.h"
#include "transport/transport.h"

struct executor {
    struct device *device;
    struct memory memory;
    struct shard_table shards;
    int rank;
    char secret[SECRET_SIZE];

    /* Between the control thread and the command thread. */
    int wake_fd;
    atomic_bool aborted;
    _Atomic double progress;

    /* The command thread's alone. */
    struct transport *transport;
    int ranks;
    struct view_list quarantine; /* Buffers of an exchange that was cut short, which a peer may still touch. */
};

/* Sleeps until the device, the transport or the control thread has news. */
void executor_wait(struct executor *executor);

/* CANCELLED once the server has aborted the command. */
struct status executor_check_abort(struct executor *executor);

struct status executor_run(struct executor *executor, const struct run_command *command, struct reply *reply);

/* Takes the body of CONNECT_LINKS, and tries the links to both neighbours. */
struct status executor_connect(struct executor *executor, const void *body, size_t size, struct reply *reply);

/* Starts the thread that accepts data connections. */
struct status executor_serve_regions(struct executor *executor, int listener);

#endif
