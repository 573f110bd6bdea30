/* What the threads of a worker share. */
#ifndef HALOD_WORKER_STATE_H
#define HALOD_WORKER_STATE_H

#include "protocol/messages.h"
#include "transport/transport.h"
#include "worker/lending/lender.h"
#include "worker/memory/shard.h"
#include "worker/pass/pause.h"

struct executor {
    struct device *device;
    struct memory memory;
    struct shard_table shards;
    struct lender lender;
    char secret[SECRET_SIZE];
    int64_t least_memory; /* Among the linked workers. */
    char block_dir[PATH_MAX];
    atomic_int_fast64_t spill_free;
    int64_t serial; /* By which the server knows this worker. */

    /* Between the control thread and the command thread. */
    int wake_fd;
    atomic_bool aborted;
    struct pause pause;
    _Atomic double progress;
    _Atomic double stalled_since; /* 0 unless the command can only wait for other workers. */

    /* The command thread's alone. */
    struct transport *ucx, *nccl; /* `nccl` is NULL where it cannot be had. */
    struct transport *transport;  /* The one in use. */
    enum memory_place link_place; /* Of the buffers that it takes. */
    int rank, ranks;
    struct run *paused;  /* The first of the passes that wait for their next turn. */
    double shared_until; /* On clock_seconds. Until then, new passes make short batches. */
    /* Buffers of an exchange that was cut short, which a peer may still touch; by place. */
    struct view_list quarantine[2];
};

static inline struct status executor_progress(struct executor *executor, bool *done)
{
    return executor->transport->ops->progress(executor->transport, done);
}

/* A parcel for a dense buffer in `link_place`. */
struct parcel executor_parcel(const struct executor *executor, const struct view *buffer, int peer, bool incoming);

/* Sleeps until the device, the transport or the control thread has news. */
void executor_wait(struct executor *executor);

/* CANCELLED once the server has aborted the command. */
struct status executor_check_abort(struct executor *executor);

/* Has a GPU compile a pass, and waits for that as for any work of the device's: heartbeats go on, and an abort is
 * heard. Call executor_forget whatever this returns. */
struct status executor_prepare(struct executor *executor, const struct pass *pass, bool stores,
                               struct program **program);
void executor_forget(struct executor *executor, struct program *program);

/* Takes the command over, which has come from malloc. */
struct status executor_run(struct executor *executor, struct run_command *command, struct reply *reply);
struct status executor_resume(struct executor *executor, uint64_t id, struct reply *reply);

/* Forgets a paused pass, or with id 0 all of them. */
void executor_discard(struct executor *executor, uint64_t id);

/* Waits until no paused pass has work on the device, or pins any of its memory. */
struct status executor_clear_device(struct executor *executor);

/* Makes the transports, and finds out what they can do. */
struct status executor_create_links(struct executor *executor, const struct transport_options *options,
                                    struct link_abilities *abilities);
void executor_destroy_links(struct executor *executor);

struct status executor_open_links(struct executor *executor, const struct open_links *command,
                                  struct link_address *address);

/* Takes the body of CONNECT_LINKS, and tries the links to both neighbours. */
struct status executor_connect(struct executor *executor, const void *body, size_t size, struct reply *reply);

/* Starts the thread that accepts data connections. */
struct status executor_serve_regions(struct executor *executor, int listener);

#endif
