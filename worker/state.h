/* What the threads of a worker share. */
#ifndef HALOD_WORKER_STATE_H
#define HALOD_WORKER_STATE_H

#include "protocol/messages.h"
#include "transport/transport.h"
#include "worker/lending/lender.h"
#include "worker/memory/shard.h"
#include "worker/pass/pause.h"

struct worker {
    struct device *device;
    struct memory memory;
    struct shard_table shards;
    struct lender lender;
    char secret[SECRET_SIZE];
    int64_t least_memory; /* The lowest limit among the linked workers. */
    char block_dir[PATH_MAX];
    atomic_int_fast64_t spill_free;
    int64_t serial; /* The server's number for this worker. */

    /* Between the control thread and the command thread. */
    int wake_fd;
    atomic_bool aborted;
    struct pause pause;
    _Atomic double progress;
    _Atomic double stalled_since; /* 0 unless the command can only wait for other workers. */

    /* The command thread's alone. */
    struct transport *ucx, *nccl; /* `nccl` is NULL where it cannot be had. */
    struct transport *transport;  /* The one in use. */
    enum memory_place link_place; /* Where its buffers must be. */
    int rank, ranks;
    struct run *paused;  /* The first of the runs that wait for their next turn. */
    double shared_until; /* On clock_seconds. Until then, new passes make short batches. */
    /* Buffers of an exchange that was cut short, which a peer may still touch, indexed by memory_place. */
    struct view_list quarantine[2];
};

/* Sleeps until the device, the transport or the control thread has an event. */
void worker_wait(struct worker *worker);

/* CANCELLED once the server has aborted the command. */
struct status worker_check_abort(struct worker *worker);

/* Both of those, for a wait outside an exchange. It keeps the transport moving too. */
struct status worker_await_event(struct worker *worker);

struct worker_load worker_measure_load(const struct worker *worker);

#endif
