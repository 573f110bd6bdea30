/* The transport over NCCL's grouped sends and receives, on the device's halo stream. NCCL has no tags, so it relies on
 * both ends posting in the same order. The communicator does not block, so a dead peer never holds the thread, and one
 * thread makes every call, so none is inside NCCL when it is aborted. */
#include <dlfcn.h>
#include <nccl.h>
#include <stdlib.h>

#include "core/base/list.h"
#include "core/base/text.h"
#include "os/library.h"
#include "os/thread.h"
#include "transport/transport.h"

enum { OLDEST_VERSION = 21403 }; /* The first release with communicators that do not block. */

#define NCCL_FUNCTIONS(X)     \
    X(ncclAllReduce)          \
    X(ncclCommAbort)          \
    X(ncclCommGetAsyncError)  \
    X(ncclCommInitRankConfig) \
    X(ncclGetErrorString)     \
    X(ncclGetLastError)       \
    X(ncclGetUniqueId)        \
    X(ncclGetVersion)         \
    X(ncclGroupEnd)           \
    X(ncclGroupStart)         \
    X(ncclRecv)               \
    X(ncclSend)
#define NCCL_FIELD(name) __typeof__(name) *(name);
#define NCCL_SYMBOL(name) LIBRARY_SYMBOL(library, name),

static struct {
    NCCL_FUNCTIONS(NCCL_FIELD)
} library;

enum phase {
    IDLE,
    JOINING,
    POSTING, /* The work may not be in the stream yet, so an event recorded now could come before it. */
    MOVING,
};

struct nccl {
    struct transport base;
    struct device *device;
    ncclUniqueId id;
    ncclComm_t communicator;
    int rank, ranks;
    enum phase phase;
    struct status fault;
};

static struct nccl *nccl_of(struct transport *transport)
{
    return (struct nccl *)transport;
}

static struct status check(struct nccl *nccl, const char *call, ncclResult_t result)
{
    if (result != ncclSuccess && result != ncclInProgress && !failed(nccl->fault))
        nccl->fault =
            status_error(STATUS_UNAVAILABLE, "NCCL failed in %s on %s: %s (%.150s); NCCL_DEBUG=WARN says more", call,
                         nccl->device->name, library.ncclGetErrorString(result), library.ncclGetLastError(NULL));
    return nccl->fault;
}

static struct status open_links(struct transport *transport, int rank, int ranks, struct link_address *address)
{
    struct nccl *nccl = nccl_of(transport);
    nccl->rank = rank;
    nccl->ranks = ranks;
    *address = (struct link_address){&nccl->id, rank == 0 ? sizeof nccl->id : 0};
    return rank == 0 ? check(nccl, "ncclGetUniqueId", library.ncclGetUniqueId(&nccl->id)) : status_ok();
}

static struct status connect_links(struct transport *transport, const struct link_address *addresses)
{
    struct nccl *nccl = nccl_of(transport);
    if (addresses[0].size != sizeof nccl->id)
        return status_error(STATUS_INTERNAL, "the first worker gave no NCCL id");
    memcpy(&nccl->id, addresses[0].bytes, sizeof nccl->id);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    nccl->phase = JOINING;
    return check(nccl, "ncclCommInitRankConfig",
                 library.ncclCommInitRankConfig(&nccl->communicator, nccl->ranks, nccl->id, nccl->rank, &config));
}

static struct status start(struct transport *transport, const struct link_message *messages, size_t count)
{
    struct nccl *nccl = nccl_of(transport);
    cudaStream_t stream = nccl->device->halo_stream;
    if (failed(check(nccl, "ncclGroupStart", library.ncclGroupStart())))
        return nccl->fault;
    for (const struct link_message *message = messages; message < messages + count && !failed(nccl->fault); message++) {
        if (message->incoming)
            check(nccl, "ncclRecv",
                  library.ncclRecv(message->data, message->size, ncclUint8, message->peer, nccl->communicator, stream));
        else
            check(nccl, "ncclSend",
                  library.ncclSend(message->data, message->size, ncclUint8, message->peer, nccl->communicator, stream));
    }
    nccl->phase = POSTING;
    return check(nccl, "ncclGroupEnd", library.ncclGroupEnd());
}

static struct status start_sum(struct transport *transport, void *integers, size_t count)
{
    struct nccl *nccl = nccl_of(transport);
    nccl->phase = POSTING;
    return check(nccl, "ncclAllReduce",
                 library.ncclAllReduce(integers, integers, count, ncclUint64, ncclSum, nccl->communicator,
                                       nccl->device->halo_stream));
}

static void advance(struct nccl *nccl)
{
    struct device *device = nccl->device;
    ncclResult_t state = ncclInProgress;
    check(nccl, "ncclCommGetAsyncError", library.ncclCommGetAsyncError(nccl->communicator, &state));
    if (failed(check(nccl, nccl->phase == JOINING ? "ncclCommInitRankConfig" : "a transfer", state)) ||
        state == ncclInProgress)
        return;
    bool done = nccl->phase == JOINING;
    if (nccl->phase == POSTING)
        nccl->fault = device->ops->mark_halos(device);
    else if (nccl->phase == MOVING)
        nccl->fault = device->ops->halos_done(device, &done);
    nccl->phase = done ? IDLE : MOVING;
}

static struct status progress(struct transport *transport, bool *done)
{
    struct nccl *nccl = nccl_of(transport);
    if (nccl->phase != IDLE && !failed(nccl->fault))
        advance(nccl);
    *done = nccl->phase == IDLE;
    return nccl->fault;
}

/* The device wakes the caller when the stream is done. NCCL's own state can only be polled. */
static void wait_for_work(struct transport *transport, const int *fds, int count)
{
    static const double seconds[] = {[IDLE] = 1, [JOINING] = 1e-3, [POSTING] = 20e-6, [MOVING] = 0.01};
    struct nccl *nccl = nccl_of(transport);
    wait_readable(fds, count, seconds[failed(nccl->fault) ? IDLE : nccl->phase]);
}

static void describe(struct transport *transport, char *names, size_t size)
{
    (void)transport;
    text_copy(names, size, "nccl");
}

/* Aborting also ends the kernels that wait for a peer, and needs nothing from any. */
static void close_links(struct transport *transport)
{
    struct nccl *nccl = nccl_of(transport);
    if (nccl->communicator)
        library.ncclCommAbort(nccl->communicator);
    *nccl = (struct nccl){.base = nccl->base, .device = nccl->device};
}

static void destroy(struct transport *transport)
{
    close_links(transport);
    free(transport);
}

static struct status load_library(void)
{
    static const struct library_symbol symbols[] = {NCCL_FUNCTIONS(NCCL_SYMBOL)};
    void *handle = dlopen("libnccl.so.2", RTLD_NOW);
    if (!handle)
        return status_error(STATUS_FAILED_PRECONDITION, "%.180s", dlerror());
    int version = 0;
    if (library_resolve(handle, symbols, COUNT_OF(symbols)) || library.ncclGetVersion(&version) != ncclSuccess ||
        version < OLDEST_VERSION)
        return status_error(STATUS_FAILED_PRECONDITION, "libnccl.so.2 is older than 2.14.3");
    return status_ok();
}

struct status nccl_transport_create(const struct transport_options *options, struct transport **out)
{
    static const struct transport_ops ops = {open_links,    connect_links, start,       start_sum, progress,
                                             wait_for_work, describe,      close_links, destroy};
    if (!options->device->halo_stream)
        return status_error(STATUS_FAILED_PRECONDITION, "its device is not a GPU");
    struct status status = load_library();
    if (failed(status))
        return status;
    struct nccl *nccl = calloc(1, sizeof *nccl);
    if (!nccl)
        return status_no_memory();
    *nccl = (struct nccl){.base = {&ops}, .device = options->device};
    *out = &nccl->base;
    return status;
}
