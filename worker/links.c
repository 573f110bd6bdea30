/* The command thread's dealings with the transport, outside a pass. */
#include <stdlib.h>

#include "core/base/text.h"
#include "os/thread.h"
#include "worker/state.h"

void executor_wait(struct executor *executor)
{
    int fds[] = {executor->wake_fd, executor->device->wake_fd};
    executor->transport->ops->wait(executor->transport, fds, 2);
    event_clear(fds[0]);
    event_clear(fds[1]);
}

struct status executor_check_abort(struct executor *executor)
{
    return executor->aborted ? status_error(STATUS_CANCELLED, "the command was aborted") : status_ok();
}

struct parcel executor_parcel(const struct executor *executor, const struct view *buffer, int peer, bool incoming)
{
    enum memory_kind kind = executor->link_place == IN_PINNED ? MEMORY_HOST : executor->device->memory_kind;
    return (struct parcel){buffer->data, (size_t)view_bytes(buffer), kind, peer, incoming};
}

struct status executor_create_links(struct executor *executor, const struct transport_options *options,
                                    struct link_abilities *abilities)
{
    executor->quarantine[IN_PINNED].place = IN_PINNED;
    struct status status = ucx_transport_create(options, &executor->ucx);
    abilities->ucx_takes_device_memory = !failed(status) && ucx_takes_device_memory(executor->ucx);
    executor->transport = executor->ucx;
    struct status nccl = nccl_transport_create(options, &executor->nccl);
    text_copy(abilities->nccl_obstacle, sizeof abilities->nccl_obstacle, nccl.message);
    const char *host = getenv("NCCL_HOSTID");
    text_copy(abilities->nccl_host, sizeof abilities->nccl_host, host ? host : "");
    return status;
}

void executor_destroy_links(struct executor *executor)
{
    executor->ucx->ops->destroy(executor->ucx);
    if (executor->nccl)
        executor->nccl->ops->destroy(executor->nccl);
}

struct status executor_open_links(struct executor *executor, const struct open_links *command,
                                  struct link_address *address)
{
    executor->transport->ops->close(executor->transport);
    executor->transport = command->way == LINK_NCCL && executor->nccl ? executor->nccl : executor->ucx;
    executor->link_place = command->way == LINK_UCX_PINNED ? IN_PINNED : IN_DEVICE;
    ucx_expect_peers(executor->ucx, command->all_local);
    executor->ranks = command->ranks;
    executor->least_memory = command->least_memory;
    executor->rank = 0;
    while (executor->rank < command->ranks - 1 && command->serials[executor->rank] != executor->serial)
        executor->rank++;
    return executor->transport->ops->open(executor->transport, executor->rank, command->ranks, address);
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
    struct status status = found == executor->ranks ? executor->transport->ops->connect(executor->transport, addresses)
                                                    : status_error(STATUS_INTERNAL, "link addresses are missing");
    free(addresses);
    return status;
}

static struct status await_transport(struct executor *executor, struct status status)
{
    for (bool done = false; !failed(status);) {
        status = executor_progress(executor, &done);
        if (done || failed(status))
            break;
        executor_wait(executor);
        status = executor_check_abort(executor);
    }
    return status;
}

static struct status take_word(struct executor *executor, struct view *word)
{
    *word = view_dense(NULL, &(struct region){.stop = {1, 1, 1, 1, 1}}, sizeof(uint64_t));
    return memory_take_listed(&executor->memory, &executor->quarantine[executor->link_place], word);
}

/* Trades a few bytes with each neighbour, so that a broken network shows now and the first job finds its links up. */
static struct status greet_neighbours(struct executor *executor)
{
    struct parcel parcels[4];
    for (int i = 0; i < 4; i++) {
        struct view word;
        struct status status = take_word(executor, &word);
        if (failed(status))
            return status;
        parcels[i] =
            executor_parcel(executor, &word, (int)floor_mod(executor->rank + (i % 2 ? 1 : -1), executor->ranks), i < 2);
    }
    return await_transport(executor, executor->transport->ops->start(executor->transport, parcels, 4));
}

/* An all-reduce shows that every worker is in this one communicator, and that cells come through it unharmed. */
static struct status call_roll(struct executor *executor)
{
    struct device *device = executor->device;
    uint64_t number = (uint64_t)executor->rank + 1, ranks = (uint64_t)executor->ranks;
    struct view word;
    struct status status = take_word(executor, &word);
    struct view on_host = view_dense(&number, &word.region, sizeof number);
    if (!failed(status))
        status = device->ops->copy(device, COPY_TO_DEVICE, &(struct copy){word, on_host}, 1);
    if (!failed(status))
        status = await_transport(executor, executor->transport->ops->start_sum(executor->transport, word.data, 1));
    if (!failed(status))
        status = device->ops->copy(device, COPY_TO_HOST, &(struct copy){on_host, word}, 1);
    if (!failed(status) && number != ranks * (ranks + 1) / 2)
        return status_error(STATUS_UNAVAILABLE, "an all-reduce on %s gave a wrong sum", device->name);
    return status;
}

static void empty_quarantine(struct executor *executor)
{
    for (size_t place = 0; place < COUNT_OF(executor->quarantine); place++)
        memory_give_back_list(&executor->memory, &executor->quarantine[place]);
}

struct status executor_connect(struct executor *executor, const void *body, size_t size, struct reply *reply)
{
    /* Every worker has dropped its old links by now. */
    empty_quarantine(executor);
    if (executor->ranks == 1)
        return status_ok();
    struct status status = await_transport(executor, take_addresses(executor, body, size));
    if (!failed(status))
        status = greet_neighbours(executor);
    if (!failed(status) && executor->transport->ops->start_sum)
        status = call_roll(executor);
    if (failed(status))
        return status;
    empty_quarantine(executor);
    executor->transport->ops->describe(executor->transport, reply->transports, sizeof reply->transports);
    return status;
}
