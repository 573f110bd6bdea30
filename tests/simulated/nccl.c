/* A stand-in for NCCL, over Unix sockets, that holds its caller to NCCL's rules for communicators that do not block.
 * A group reaches its stream only once ncclCommGetAsyncError has reported success. A dead peer is never noticed. */
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/base/list.h"
#include "os/random.h"
#include "tests/simulated/simulator.h"

enum { MOST_RANKS = 64, POLLS_IN_PROGRESS = 2, FIRST_SLICE = 100 };

struct operation {
    char *on_device, *wire; /* On the wire, a message is its size and then its bytes. */
    size_t size, moved;
    int peer;
    bool incoming;
};

struct group {
    ncclComm_t communicator;
    CUstream stream;
    char *sum; /* For an all-reduce: what the incoming messages are added to. */
    LIST(struct operation) operations;
};

struct ncclComm {
    ncclUniqueId id;
    int rank, ranks, listener, to[MOST_RANKS], from[MOST_RANKS];
    bool joined;
    int polls_left;
    struct group *posting;
    _Atomic ncclResult_t error;
    atomic_bool aborted;
    atomic_int threads_inside, groups_in_stream;
};

static _Thread_local struct group *open_group;

static ncclResult_t misuse(const char *what)
{
    simulated_complain(CUDA_SUCCESS, "NCCL: %s", what);
    return ncclInvalidUsage;
}

ncclResult_t ncclGetVersion(int *version)
{
    *version = (int)simulated_setting("NCCL_VERSION", NCCL_VERSION_CODE);
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclInvalidUsage ? "invalid usage" : "simulated error";
}

const char *ncclGetLastError(ncclComm_t communicator)
{
    (void)communicator;
    return "";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    random_hex(id->internal, 33);
    return simulated_enter("ncclGetUniqueId") ? ncclUnhandledCudaError : ncclSuccess;
}

static struct sockaddr_un address_of(ncclComm_t communicator, int rank)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "simulated-nccl-%.32s-%d", communicator->id.internal,
             rank);
    return address;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *out, int ranks, ncclUniqueId id, int rank, ncclConfig_t *config)
{
    ncclResult_t fault = (ncclResult_t)simulated_fault("ncclCommInitRankConfig");
    if (fault || simulated_enter("NCCL"))
        return fault ? fault : ncclUnhandledCudaError;
    if (!config || config->magic != 0xcafebeef || config->blocking != 0 || ranks > MOST_RANKS || rank >= ranks)
        return misuse("a communicator must be configured not to block");
    if (simulated_current_device() >= FIRST_SLICE)
        return misuse("MIG slices are not supported");
    ncclComm_t communicator = *out = calloc(1, sizeof *communicator);
    *communicator = (struct ncclComm){.id = id, .rank = rank, .ranks = ranks};
    memset(communicator->to, -1, sizeof communicator->to);
    memset(communicator->from, -1, sizeof communicator->from);
    struct sockaddr_un address = address_of(communicator, rank);
    communicator->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (bind(communicator->listener, (struct sockaddr *)&address, sizeof address) ||
        listen(communicator->listener, MOST_RANKS))
        return misuse("an id was used twice");
    return ncclInProgress;
}

/* Each rank connects to every other, and tells it its own rank and device. An NCCL_HOSTID makes that its own. */
static void go_on_joining(ncclComm_t communicator)
{
    int device = getenv("NCCL_HOSTID") ? -1 - communicator->rank : simulated_current_device();
    int hello[2] = {communicator->rank, device}, links = 0;
    for (int peer = 0; peer < communicator->ranks; peer++) {
        struct sockaddr_un address = address_of(communicator, peer);
        int fd = communicator->to[peer] < 0 ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
        if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
            send(fd, hello, sizeof hello, MSG_NOSIGNAL) > 0)
            communicator->to[peer] = fd;
        else if (fd >= 0)
            close(fd);
    }
    for (int fd, theirs[2]; (fd = accept4(communicator->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        if (recv(fd, theirs, sizeof theirs, MSG_WAITALL) != sizeof theirs)
            continue;
        communicator->from[theirs[0]] = fd;
        if (theirs[0] != hello[0] && theirs[1] == hello[1])
            communicator->error = misuse("two ranks are on one device");
    }
    for (int peer = 0; peer < communicator->ranks; peer++)
        links += (communicator->to[peer] >= 0) + (communicator->from[peer] >= 0);
    communicator->joined = links == 2 * communicator->ranks;
}

static bool is_whole(const struct operation *operation)
{
    return operation->moved == sizeof(size_t) + operation->size;
}

static bool move_bytes(ncclComm_t communicator, struct operation *operation)
{
    char *at = operation->wire + operation->moved;
    size_t left = sizeof(size_t) + operation->size - operation->moved;
    ssize_t moved = operation->incoming
                        ? recv(communicator->from[operation->peer], at, left, MSG_DONTWAIT)
                        : send(communicator->to[operation->peer], at, left, MSG_DONTWAIT | MSG_NOSIGNAL);
    operation->moved += moved > 0 ? (size_t)moved : 0;
    if (operation->moved >= sizeof(size_t) && memcmp(operation->wire, &operation->size, sizeof(size_t)) != 0)
        communicator->error = misuse("a send and its receive differ in size");
    return moved > 0;
}

static void deliver(const struct group *group, const struct operation *operation)
{
    uint64_t *words = (uint64_t *)(operation->wire + sizeof(size_t));
    for (size_t i = 0; group->sum && i < operation->size / sizeof *words; i++) {
        uint64_t so_far;
        simulated_read(&so_far, group->sum + i * sizeof so_far, sizeof so_far);
        words[i] += so_far;
    }
    simulated_write(operation->on_device, words, operation->size);
}

static void free_operations(struct group *group)
{
    for (size_t i = 0; i < group->operations.count; i++)
        free(group->operations.items[i].wire);
    free(group->operations.items);
}

static enum step run_group(void *state)
{
    struct group *group = state;
    ncclComm_t communicator = group->communicator;
    struct operation *first = group->operations.items, *end = first + group->operations.count;
    bool busy[2][MOST_RANKS] = {{false}}, whole = true, moved = false;
    for (struct operation *operation = first; operation < end && !communicator->aborted; operation++) {
        if (!operation->wire) {
            operation->wire = memcpy(malloc(sizeof(size_t) + operation->size), &operation->size, sizeof(size_t));
            simulated_read(operation->wire + sizeof(size_t), operation->on_device, operation->size);
        }
        if (!is_whole(operation) && !busy[operation->incoming][operation->peer] && !communicator->error)
            moved |= move_bytes(communicator, operation);
        busy[operation->incoming][operation->peer] |= !is_whole(operation);
        whole &= is_whole(operation);
    }
    if (!whole)
        return moved ? STEP_MORE : STEP_BLOCKED;
    for (struct operation *operation = first; operation < end && !communicator->aborted; operation++)
        if (operation->incoming)
            deliver(group, operation);
    free_operations(group);
    communicator->groups_in_stream--;
    return STEP_DONE;
}

ncclResult_t ncclGroupStart(void)
{
    if (open_group)
        return misuse("nested groups are not simulated");
    open_group = calloc(1, sizeof *open_group);
    return ncclSuccess;
}

static ncclResult_t add(const void *buffer, size_t size, int peer, bool incoming, ncclComm_t communicator,
                        CUstream stream)
{
    ncclResult_t fault = (ncclResult_t)simulated_fault(incoming ? "ncclRecv" : "ncclSend");
    if (fault || simulated_enter("NCCL"))
        return fault ? fault : ncclUnhandledCudaError;
    if (!open_group)
        return misuse("a send or a receive outside a group can deadlock");
    if (!communicator->joined || communicator->posting)
        return misuse("the communicator is still in progress");
    if (peer < 0 || peer >= communicator->ranks || simulated_space(buffer, size) != SPACE_DEVICE ||
        !simulated_is_stream(stream))
        return misuse("an operation needs a rank, device memory and a stream");
    open_group->communicator = communicator;
    open_group->stream = stream;
    struct operation operation = {.on_device = (char *)buffer, .size = size, .peer = peer, .incoming = incoming};
    return LIST_APPEND(open_group->operations, operation) ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclSend(const void *buffer, size_t count, ncclDataType_t type, int peer, ncclComm_t communicator,
                      cudaStream_t stream)
{
    return type == ncclUint8 ? add(buffer, count, peer, false, communicator, stream)
                             : misuse("only bytes are simulated");
}

ncclResult_t ncclRecv(void *buffer, size_t count, ncclDataType_t type, int peer, ncclComm_t communicator,
                      cudaStream_t stream)
{
    return type == ncclUint8 ? add(buffer, count, peer, true, communicator, stream)
                             : misuse("only bytes are simulated");
}

ncclResult_t ncclGroupEnd(void)
{
    struct group *group = open_group;
    open_group = NULL;
    if (!group || !group->communicator) {
        free(group);
        return group ? ncclSuccess : misuse("no group was started");
    }
    group->communicator->posting = group;
    group->communicator->polls_left = POLLS_IN_PROGRESS;
    return ncclInProgress;
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t operation,
                           ncclComm_t communicator, cudaStream_t stream)
{
    if (from != to || type != ncclUint64 || operation != ncclSum)
        return misuse("a sum of floats would depend on the ranks' order, and only integers in place are simulated");
    ncclResult_t result = ncclGroupStart();
    open_group->sum = to;
    for (int i = 0; i < 2 * communicator->ranks && !result; i++)
        if (i / 2 != communicator->rank)
            result = add(to, count * sizeof(uint64_t), i / 2, i % 2, communicator, stream);
    ncclResult_t ended = ncclGroupEnd();
    return result ? result : ended;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t *state)
{
    communicator->threads_inside++;
    if (!communicator->joined)
        go_on_joining(communicator);
    if (communicator->posting && communicator->polls_left-- == 0) {
        communicator->groups_in_stream++;
        simulated_enqueue(communicator->posting->stream, run_group, communicator->posting);
        communicator->posting = NULL;
    }
    ncclResult_t fault = (ncclResult_t)simulated_fault("ncclCommGetAsyncError");
    communicator->error = fault ? fault : communicator->error;
    *state = communicator->error                              ? communicator->error
             : communicator->joined && !communicator->posting ? ncclSuccess
                                                              : ncclInProgress;
    communicator->threads_inside--;
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator)
{
    if (communicator->threads_inside > 0) {
        misuse("a communicator was aborted while another thread was inside it");
        abort();
    }
    communicator->aborted = true;
    if (communicator->groups_in_stream > 0)
        simulated_drain();
    if (communicator->posting)
        free_operations(communicator->posting);
    free(communicator->posting);
    close(communicator->listener);
    for (int peer = 0; peer < communicator->ranks; peer++) {
        close(communicator->to[peer]);
        close(communicator->from[peer]);
    }
    free(communicator);
    return ncclSuccess;
}
