#include "worker/links.h"

#include <stdlib.h>

#include "core/base/text.h"

struct link_message links_message(const struct worker *worker, const struct view *buffer, int peer, bool incoming)
{
    enum memory_kind kind = worker->link_place == IN_PINNED ? MEMORY_HOST : worker->device->memory_kind;
    return (struct link_message){buffer->data, (size_t)view_bytes(buffer), kind, peer, incoming};
}

struct status links_create(struct worker *worker, const struct transport_options *options,
                           struct link_abilities *abilities)
{
    worker->quarantine[IN_PINNED].place = IN_PINNED;
    struct status status = ucx_transport_create(options, &worker->ucx);
    abilities->ucx_takes_device_memory = !failed(status) && ucx_takes_device_memory(worker->ucx);
    worker->transport = worker->ucx;
    struct status nccl = nccl_transport_create(options, &worker->nccl);
    text_copy(abilities->nccl_obstacle, sizeof abilities->nccl_obstacle, nccl.message);
    const char *host = getenv("NCCL_HOSTID");
    text_copy(abilities->nccl_host, sizeof abilities->nccl_host, host ? host : "");
    return status;
}

void links_destroy(struct worker *worker)
{
    worker->ucx->ops->destroy(worker->ucx);
    if (worker->nccl)
        worker->nccl->ops->destroy(worker->nccl);
}

struct status links_open(struct worker *worker, const struct open_links *command, struct link_address *address)
{
    worker->transport->ops->close(worker->transport);
    worker->transport = command->way == LINK_NCCL && worker->nccl ? worker->nccl : worker->ucx;
    worker->link_place = command->way == LINK_UCX_PINNED ? IN_PINNED : IN_DEVICE;
    ucx_expect_peers(worker->ucx, command->all_local);
    worker->ranks = command->ranks;
    worker->least_memory = command->least_memory;
    worker->rank = 0;
    while (worker->rank < command->ranks - 1 && command->serials[worker->rank] != worker->serial)
        worker->rank++;
    return worker->transport->ops->open(worker->transport, worker->rank, command->ranks, address);
}

static struct status take_addresses(struct worker *worker, const char *body, size_t size)
{
    struct link_address *addresses = calloc((size_t)worker->ranks, sizeof *addresses);
    if (!addresses)
        return status_no_memory();
    int found = 0;
    for (uint64_t length; found < worker->ranks && size >= sizeof length; found++) {
        memcpy(&length, body, sizeof length);
        if (length > size - sizeof length)
            break;
        addresses[found] = (struct link_address){body + sizeof length, length};
        body += sizeof length + length;
        size -= sizeof length + length;
    }
    struct status status = found == worker->ranks ? worker->transport->ops->connect(worker->transport, addresses)
                                                  : status_error(STATUS_INTERNAL, "link addresses are missing");
    free(addresses);
    return status;
}

static struct status await_transport(struct worker *worker, struct status status)
{
    for (bool done = false; !failed(status);) {
        status = links_progress(worker, &done);
        if (done || failed(status))
            break;
        worker_wait(worker);
        status = worker_check_abort(worker);
    }
    return status;
}

static struct status take_word(struct worker *worker, struct view *word)
{
    *word = view_dense(NULL, &(struct region){.stop = {1, 1, 1, 1, 1}}, sizeof(uint64_t));
    return memory_take_listed(&worker->memory, &worker->quarantine[worker->link_place], word);
}

/* Sends a few bytes to each neighbour and back, so that a broken network shows now and the first job finds its links
 * up. */
static struct status greet_neighbours(struct worker *worker)
{
    struct link_message messages[4];
    for (int i = 0; i < 4; i++) {
        struct view word;
        struct status status = take_word(worker, &word);
        if (failed(status))
            return status;
        messages[i] =
            links_message(worker, &word, (int)floor_mod(worker->rank + (i % 2 ? 1 : -1), worker->ranks), i < 2);
    }
    return await_transport(worker, worker->transport->ops->start(worker->transport, messages, 4));
}

/* An all-reduce shows that every worker is in this one communicator, and that cells come through it unharmed. */
static struct status check_all_reduce(struct worker *worker)
{
    struct device *device = worker->device;
    uint64_t number = (uint64_t)worker->rank + 1, ranks = (uint64_t)worker->ranks;
    struct view word;
    struct status status = take_word(worker, &word);
    struct view on_host = view_dense(&number, &word.region, sizeof number);
    if (!failed(status))
        status = device->ops->copy(device, COPY_TO_DEVICE, &(struct copy){word, on_host}, 1);
    if (!failed(status))
        status = await_transport(worker, worker->transport->ops->start_sum(worker->transport, word.data, 1));
    if (!failed(status))
        status = device->ops->copy(device, COPY_TO_HOST, &(struct copy){on_host, word}, 1);
    if (!failed(status) && number != ranks * (ranks + 1) / 2)
        return status_error(STATUS_UNAVAILABLE, "an all-reduce on %s gave a wrong sum", device->name);
    return status;
}

static void empty_quarantine(struct worker *worker)
{
    for (size_t place = 0; place < COUNT_OF(worker->quarantine); place++)
        memory_give_back_list(&worker->memory, &worker->quarantine[place]);
}

struct status links_connect(struct worker *worker, const void *body, size_t size, struct reply *reply)
{
    /* Every worker has dropped its old links by now. */
    empty_quarantine(worker);
    if (worker->ranks == 1)
        return status_ok();
    struct status status = await_transport(worker, take_addresses(worker, body, size));
    if (!failed(status))
        status = greet_neighbours(worker);
    if (!failed(status) && worker->transport->ops->start_sum)
        status = check_all_reduce(worker);
    if (failed(status))
        return status;
    empty_quarantine(worker);
    worker->transport->ops->describe(worker->transport, reply->transports, sizeof reply->transports);
    return status;
}
