/* The command thread's dealings with the transport, outside a pass. */
#include <stdlib.h>

#include "executor/executor.h"
#include "os/thread.h"

void executor_wait(struct executor *executor)
{
    int fds[] = {executor->wake_fd, executor->device->wake_fd};
    transport_wait(executor->transport, fds, 2);
    event_clear(fds[0]);
    event_clear(fds[1]);
}

struct status executor_check_abort(struct executor *executor)
{
    return executor->aborted ? status_error(STATUS_CANCELLED, "the command was aborted") : status_ok();
}

static struct status take_addresses(struct executor *executor, const char *body, size_t size)
{
    struct link_address *addresses = calloc((size_t)executor->ranks, sizeof *addresses);
    if (!addresses)
        return status_no_memory();
    int found = 0;
    for (uint64_t length; found < executor->ranks && size >= sizeof length; found++) {
        memcpy(&length, body, sizeof length);
        if (length > size - sizeof length)
            break;
        addresses[found] = (struct link_address){body + sizeof length, length};
        body += sizeof length + length;
        size -= sizeof length + length;
    }
    struct status status = found == executor->ranks ? transport_connect(executor->transport, addresses)
                                                    : status_error(STATUS_INTERNAL, "link addresses are missing");
    free(addresses);
    return status;
}

/* Trades a few bytes with each neighbour, so that a broken network shows now and the first job finds its links up. */
static struct status greet_neighbours(struct executor *executor)
{
    struct parcel parcels[4];
    struct region word = {.stop = {1, 1, 1, 1, 1}};
    for (int i = 0; i < 4; i++) {
        struct view buffer = view_dense(NULL, &word, sizeof(uint64_t));
        struct status status = memory_take_listed(&executor->memory, &executor->quarantine, &buffer);
        if (failed(status))
            return status;
        int peer = (int)floor_mod(executor->rank + (i % 2 ? 1 : -1), executor->ranks);
        parcels[i] = (struct parcel){buffer.data, sizeof(uint64_t), peer, i < 2};
    }
    struct status status = transport_start(executor->transport, parcels, 4);
    for (bool done = false; !failed(status);) {
        status = transport_progress(executor->transport, &done);
        if (done || failed(status))
            break;
        executor_wait(executor);
        status = executor_check_abort(executor);
    }
    if (!failed(status))
        memory_give_back_list(&executor->memory, &executor->quarantine);
    return status;
}

struct status executor_connect(struct executor *executor, const void *body, size_t size, struct reply *reply)
{
    /* Every worker has dropped its old links by now. */
    memory_give_back_list(&executor->memory, &executor->quarantine);
    if (executor->ranks == 1)
        return status_ok();
    struct status status = take_addresses(executor, body, size);
    if (!failed(status))
        status = greet_neighbours(executor);
    if (!failed(status))
        transport_describe(executor->transport, reply->transports, sizeof reply->transports);
    return status;
}
