/* A worker has three main threads. The control thread receives the server's messages. The command thread does the work,
 * and owns the transport. The heartbeat thread reports the worker's load, and never waits for work or for a disk. */
#include "worker/worker.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "formats/io/cancel_token.h"
#include "os/clock.h"
#include "os/files/directory.h"
#include "os/files/file.h"
#include "os/process/process.h"
#include "os/spin.h"
#include "os/thread.h"
#include "protocol/channel.h"
#include "worker/benchmark/benchmark.h"
#include "worker/joining.h"
#include "worker/links.h"
#include "worker/pass/run.h"

static const double progress_interval = 0.1;

struct command {
    enum message_type type; /* 0 for none. */
    void *body;
    size_t size;
};

/* The connection to the server, and the commands that come over it. */
struct control {
    struct cancel_token cancel_token; /* First, so that it can be cast to the whole. */
    struct worker worker;
    int fd;
    pthread_mutex_t mutex; /* For sending, and for `next`. */
    struct command next;
    atomic_bool busy, stopping;
    atomic_uint_fast64_t moves_told;
    int heartbeat_fd;
    atomic_bool heartbeat_is_slow; /* That thread must be woken to report a new command's progress. */
};

/* A failure is ignored here: the control thread sees it too, and ends the worker. */
static void tell_server(struct control *control, enum message_type type, const void *body, size_t size,
                        struct link_address tail)
{
    pthread_mutex_lock(&control->mutex);
    channel_send(control->fd, type, body, size, tail.bytes, tail.size);
    pthread_mutex_unlock(&control->mutex);
}

static void tell_residences(struct control *control)
{
    uint64_t moves = control->worker.memory.moves;
    if (atomic_exchange(&control->moves_told, moves) == moves)
        return;
    size_t count;
    pthread_mutex_lock(&control->mutex);
    struct residence *away = shard_table_residences(&control->worker.shards, &count);
    channel_send(control->fd, MESSAGE_RESIDENCES, away, count * sizeof *away, NULL, 0);
    pthread_mutex_unlock(&control->mutex);
    free(away);
}

static void execute(struct control *control, struct command *command)
{
    struct worker *worker = &control->worker;
    struct reply reply = {0};
    struct link_address address = {NULL, 0};
    if (command->type == MESSAGE_RUN && command->size >= sizeof(struct run_command)) {
        struct run_command *run = command->body;
        run->manifest.bytes = run + 1;
        run->pass.taps = (const struct tap *)((char *)(run + 1) + run->manifest.size);
        run->pass.nodes = (const struct node *)(run->pass.taps + run->pass.tap_count);
        if (!run->benchmark.bytes) {
            command->body = NULL;
            reply.status = run_start(worker, run, &reply);
        } else if (!failed(reply.status = runs_leave_device(worker))) {
            reply.status = benchmark_run_row(worker, &run->benchmark, &reply);
        }
    } else if (command->type == MESSAGE_RESUME && command->size == sizeof(uint64_t)) {
        reply.status = run_resume(worker, *(const uint64_t *)command->body, &reply);
    } else if (command->type == MESSAGE_DISCARD && command->size == sizeof(uint64_t)) {
        run_discard(worker, *(const uint64_t *)command->body);
    } else if (command->type == MESSAGE_OPEN_LINKS && command->size > sizeof(struct open_links)) {
        reply.status = links_open(worker, command->body, &address);
    } else if (command->type == MESSAGE_CONNECT_LINKS) {
        reply.status = links_connect(worker, command->body, command->size, &reply);
    } else {
        reply.status = channel_unexpected(&(struct message_header){command->type, (uint32_t)command->size});
    }
    worker->progress = 0;
    worker->stalled_since = 0;
    reply.begun = pause_hold(&worker->pause);
    reply.load = worker_measure_load(worker);
    /* A new shard enters the table only now, so its spilled blocks have yet to be reported. */
    worker->memory.moves += reply.metrics.spilled_bytes > 0;
    tell_residences(control);
    control->busy = false;
    tell_server(control, MESSAGE_REPLY, &reply, sizeof reply, address);
}

static struct status check_cancel_token(struct cancel_token *cancel_token)
{
    return worker_check_abort(&((struct control *)cancel_token)->worker);
}

static void *command_thread(void *argument)
{
    struct control *control = argument;
    control->cancel_token.check = check_cancel_token;
    cancel_token_swap(&control->cancel_token);
    struct device *device = control->worker.device;
    if (device->ops->attach)
        device->ops->attach(device);
    for (double worked_at = 0; !control->stopping && !device->broken;) {
        pthread_mutex_lock(&control->mutex);
        struct command command = control->next;
        control->next = (struct command){0};
        pthread_mutex_unlock(&control->mutex);
        if (command.type) {
            execute(control, &command);
            free(command.body);
            worked_at = clock_seconds();
            continue;
        }
        bool done;
        links_progress(&control->worker, &done);
        if (spin_until_readable(control->worker.wake_fd, worked_at))
            event_clear(control->worker.wake_fd);
        else
            worker_wait(&control->worker);
    }
    /* Only a new process can recover a broken device. Hanging up makes the server start one. */
    shutdown(control->fd, SHUT_RDWR);
    run_discard(&control->worker, 0);
    links_destroy(&control->worker);
    return NULL;
}

/* Under the mutex, so that the position never comes after the command's reply. */
static void tell_position(struct control *control)
{
    struct exchange_round begun = pause_hold(&control->worker.pause);
    pthread_mutex_lock(&control->mutex);
    if (control->busy)
        channel_send(control->fd, MESSAGE_POSITION, &begun, sizeof begun, NULL, 0);
    pthread_mutex_unlock(&control->mutex);
}

static struct status take_message(struct control *control)
{
    struct worker *worker = &control->worker;
    struct message_header header;
    struct status status = channel_receive_header(control->fd, &header);
    if (failed(status))
        return status;
    if (header.type == MESSAGE_DROP) {
        uint64_t key = 0;
        status = channel_receive_part(control->fd, &header, &key, sizeof key);
        shard_table_drop(&worker->shards, key);
        return status;
    }
    if (header.type == MESSAGE_ABORT) {
        worker->aborted = true;
    } else if (header.type == MESSAGE_HOLD) {
        tell_position(control);
    } else if (header.type == MESSAGE_PAUSE) {
        struct exchange_round last = {0};
        status = channel_receive_part(control->fd, &header, &last, sizeof last);
        pause_after(&worker->pause, last);
    } else {
        struct command command = {.type = header.type};
        status = channel_receive_rest(control->fd, &header, &command.body, &command.size);
        if (failed(status))
            return status;
        worker->aborted = false;
        pause_reset(&worker->pause);
        control->busy = true;
        if (atomic_exchange(&control->heartbeat_is_slow, false))
            event_signal(control->heartbeat_fd);
        pthread_mutex_lock(&control->mutex);
        control->next = command;
        pthread_mutex_unlock(&control->mutex);
    }
    event_signal(worker->wake_fd);
    return status;
}

static void *heartbeat_thread(void *argument)
{
    struct control *control = argument;
    for (bool asked_to_leave = false; !control->stopping;) {
        control->heartbeat_is_slow = !control->busy;
        if (wait_readable(&control->heartbeat_fd, 1, control->busy ? progress_interval : HEARTBEAT_SECONDS)) {
            event_clear(control->heartbeat_fd);
            clock_sleep(progress_interval);
        }
        control->worker.spill_free = directory_free_bytes(control->worker.memory.spill_dir.path);
        struct worker_load load = worker_measure_load(&control->worker);
        tell_residences(control);
        tell_server(control, MESSAGE_HEARTBEAT, &load, sizeof load, (struct link_address){NULL, 0});
        if (!asked_to_leave && process_drain_requested()) {
            asked_to_leave = true;
            tell_server(control, MESSAGE_LEAVE, NULL, 0, (struct link_address){NULL, 0});
        }
    }
    return NULL;
}

struct status worker_run(const struct worker_options *options, struct device *device)
{
    static struct control control = {.mutex = PTHREAD_MUTEX_INITIALIZER,
                                     .worker.pause.mutex = PTHREAD_MUTEX_INITIALIZER,
                                     .worker.shards.mutex = PTHREAD_MUTEX_INITIALIZER};
    struct worker *worker = &control.worker;
    worker->device = device;
    pthread_t commands;
    struct status status = event_open(&worker->wake_fd);
    if (!failed(status))
        status = event_open(&control.heartbeat_fd);
    if (!failed(status))
        status = worker_join(worker, options, &control.fd);
    if (!failed(status) && options->joined_file)
        status = file_write_private(options->joined_file, "");
    if (!failed(status))
        status = thread_start(NULL, "heartbeat", heartbeat_thread, &control);
    if (!failed(status))
        status = thread_start(&commands, "command", command_thread, &control);
    if (failed(status))
        return status;
    if (device->memory_kind != MEMORY_HOST)
        spin_allow();
    while (!failed(take_message(&control)))
        spin_until_readable(control.fd, clock_seconds());

    /* An orphan must not linger, even if its command thread is stuck in a file system or a driver. */
    alarm(SILENCE_SECONDS);
    control.stopping = worker->aborted = true;
    event_signal(worker->wake_fd);
    pthread_join(commands, NULL);
    spill_dir_close(&worker->memory.spill_dir);
    return device->broken ? status_error(STATUS_UNAVAILABLE, "%s has failed, so its worker ends", device->name)
                          : status;
}
