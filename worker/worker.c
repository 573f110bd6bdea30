/* Three threads: the control thread hears the server; the command thread does the work, and owns the transport; and
 * the heart tells the server how things stand, and waits neither for work nor for a disk. */
#include "worker/worker.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "formats/io/cancel_token.h"
#include "os/clock.h"
#include "os/directory.h"
#include "os/file.h"
#include "os/process.h"
#include "os/spin.h"
#include "os/thread.h"
#include "protocol/channel.h"
#include "worker/benchmark/benchmark.h"
#include "worker/joining.h"

static const double progress_interval = 0.1;

struct command {
    enum message_type type; /* 0 for none. */
    void *body;
    size_t size;
};

struct worker {
    struct cancel_token cancel_token; /* First, so that it leads to the rest. */
    struct executor executor;
    int fd;
    pthread_mutex_t mutex; /* For sending, and for `next`. */
    struct command next;
    atomic_bool busy, stopping;
    atomic_uint_fast64_t moves_told;
    int heart_fd;
    atomic_bool heart_resting; /* It beats slowly, and must be woken to follow a command. */
};

/* A failure shows on the control thread too, which then ends the worker. */
static void tell_server(struct worker *worker, enum message_type type, const void *body, size_t size,
                        struct link_address tail)
{
    pthread_mutex_lock(&worker->mutex);
    channel_send(worker->fd, type, body, size, tail.bytes, tail.size);
    pthread_mutex_unlock(&worker->mutex);
}

static void tell_residences(struct worker *worker)
{
    uint64_t moves = worker->executor.memory.moves;
    if (atomic_exchange(&worker->moves_told, moves) == moves)
        return;
    size_t count;
    pthread_mutex_lock(&worker->mutex);
    struct residence *away = shard_table_residences(&worker->executor.shards, &count);
    channel_send(worker->fd, MESSAGE_RESIDENCES, away, count * sizeof *away, NULL, 0);
    pthread_mutex_unlock(&worker->mutex);
    free(away);
}

static void carry_out(struct worker *worker, struct command *command)
{
    struct executor *executor = &worker->executor;
    struct reply reply = {0};
    struct link_address address = {NULL, 0};
    if (command->type == MESSAGE_RUN && command->size >= sizeof(struct run_command)) {
        struct run_command *run = command->body;
        run->manifest.bytes = run + 1;
        run->pass.taps = (const struct tap *)((char *)(run + 1) + run->manifest.size);
        run->pass.nodes = (const struct node *)(run->pass.taps + run->pass.tap_count);
        if (!run->benchmark.bytes) {
            command->body = NULL;
            reply.status = executor_run(executor, run, &reply);
        } else if (!failed(reply.status = executor_clear_device(executor))) {
            reply.status = executor_benchmark(executor, &run->benchmark, &reply);
        }
    } else if (command->type == MESSAGE_RESUME && command->size == sizeof(uint64_t)) {
        reply.status = executor_resume(executor, *(const uint64_t *)command->body, &reply);
    } else if (command->type == MESSAGE_DISCARD && command->size == sizeof(uint64_t)) {
        executor_discard(executor, *(const uint64_t *)command->body);
    } else if (command->type == MESSAGE_OPEN_LINKS && command->size > sizeof(struct open_links)) {
        reply.status = executor_open_links(executor, command->body, &address);
    } else if (command->type == MESSAGE_CONNECT_LINKS) {
        reply.status = executor_connect(executor, command->body, command->size, &reply);
    } else {
        reply.status = channel_unexpected(&(struct message_header){command->type, (uint32_t)command->size});
    }
    executor->progress = 0;
    executor->stalled_since = 0;
    reply.begun = pause_hold(&executor->pause);
    reply.load = executor_load(executor);
    /* A shard that spilled while it was made is only now in the table. */
    executor->memory.moves += reply.metrics.spilled_bytes > 0;
    tell_residences(worker);
    worker->busy = false;
    tell_server(worker, MESSAGE_REPLY, &reply, sizeof reply, address);
}

static struct status check_cancel_token(struct cancel_token *cancel_token)
{
    return executor_check_abort(&((struct worker *)cancel_token)->executor);
}

static void *command_thread(void *argument)
{
    struct worker *worker = argument;
    worker->cancel_token.check = check_cancel_token;
    cancel_token_swap(&worker->cancel_token);
    struct device *device = worker->executor.device;
    if (device->ops->attach)
        device->ops->attach(device);
    for (double worked_at = 0; !worker->stopping && !device->broken;) {
        pthread_mutex_lock(&worker->mutex);
        struct command command = worker->next;
        worker->next = (struct command){0};
        pthread_mutex_unlock(&worker->mutex);
        if (command.type) {
            carry_out(worker, &command);
            free(command.body);
            worked_at = clock_seconds();
            continue;
        }
        bool done;
        executor_progress(&worker->executor, &done);
        if (spin_until_readable(worker->executor.wake_fd, worked_at))
            event_clear(worker->executor.wake_fd);
        else
            executor_wait(&worker->executor);
    }
    /* Only a new process gets a broken device back, and hanging up has the server start one. */
    shutdown(worker->fd, SHUT_RDWR);
    executor_discard(&worker->executor, 0);
    executor_destroy_links(&worker->executor);
    return NULL;
}

/* Under the mutex, so that the position never comes after the command's reply. */
static void tell_position(struct worker *worker)
{
    struct exchange_round begun = pause_hold(&worker->executor.pause);
    pthread_mutex_lock(&worker->mutex);
    if (worker->busy)
        channel_send(worker->fd, MESSAGE_POSITION, &begun, sizeof begun, NULL, 0);
    pthread_mutex_unlock(&worker->mutex);
}

static struct status take_message(struct worker *worker)
{
    struct executor *executor = &worker->executor;
    struct message_header header;
    struct status status = channel_receive_header(worker->fd, &header);
    if (failed(status))
        return status;
    if (header.type == MESSAGE_DROP) {
        uint64_t key = 0;
        status = channel_receive_part(worker->fd, &header, &key, sizeof key);
        shard_table_drop(&executor->shards, key);
        return status;
    }
    if (header.type == MESSAGE_ABORT) {
        executor->aborted = true;
    } else if (header.type == MESSAGE_HOLD) {
        tell_position(worker);
    } else if (header.type == MESSAGE_PAUSE) {
        struct exchange_round last = {0};
        status = channel_receive_part(worker->fd, &header, &last, sizeof last);
        pause_after(&executor->pause, last);
    } else {
        struct command command = {.type = header.type};
        status = channel_receive_rest(worker->fd, &header, &command.body, &command.size);
        if (failed(status))
            return status;
        executor->aborted = false;
        pause_reset(&executor->pause);
        worker->busy = true;
        if (atomic_exchange(&worker->heart_resting, false))
            event_signal(worker->heart_fd);
        pthread_mutex_lock(&worker->mutex);
        worker->next = command;
        pthread_mutex_unlock(&worker->mutex);
    }
    event_signal(executor->wake_fd);
    return status;
}

static void *heart_thread(void *argument)
{
    struct worker *worker = argument;
    for (bool asked_to_leave = false; !worker->stopping;) {
        worker->heart_resting = !worker->busy;
        if (wait_readable(&worker->heart_fd, 1, worker->busy ? progress_interval : HEARTBEAT_SECONDS)) {
            event_clear(worker->heart_fd);
            clock_sleep(progress_interval);
        }
        worker->executor.spill_free = directory_free_bytes(worker->executor.memory.spill_dir.path);
        struct worker_load load = executor_load(&worker->executor);
        tell_residences(worker);
        tell_server(worker, MESSAGE_HEARTBEAT, &load, sizeof load, (struct link_address){NULL, 0});
        if (!asked_to_leave && process_was_asked_to_leave()) {
            asked_to_leave = true;
            tell_server(worker, MESSAGE_LEAVE, NULL, 0, (struct link_address){NULL, 0});
        }
    }
    return NULL;
}

struct status worker_run(const struct worker_options *options, struct device *device)
{
    static struct worker worker = {.mutex = PTHREAD_MUTEX_INITIALIZER,
                                   .executor.pause.mutex = PTHREAD_MUTEX_INITIALIZER,
                                   .executor.shards.mutex = PTHREAD_MUTEX_INITIALIZER};
    struct executor *executor = &worker.executor;
    executor->device = device;
    pthread_t commands;
    struct status status = event_open(&executor->wake_fd);
    if (!failed(status))
        status = event_open(&worker.heart_fd);
    if (!failed(status))
        status = executor_join(executor, options, &worker.fd);
    if (!failed(status) && options->joined_file)
        status = file_write_private(options->joined_file, "");
    if (!failed(status))
        status = thread_start(NULL, "heart", heart_thread, &worker);
    if (!failed(status))
        status = thread_start(&commands, "command", command_thread, &worker);
    if (failed(status))
        return status;
    if (device->memory_kind != MEMORY_HOST)
        spin_allow();
    while (!failed(take_message(&worker)))
        spin_until_readable(worker.fd, clock_seconds());

    /* An orphan must not linger, even if its command thread is stuck in a file system or a driver. */
    alarm(SILENCE_SECONDS);
    worker.stopping = executor->aborted = true;
    event_signal(executor->wake_fd);
    pthread_join(commands, NULL);
    spill_dir_close(&executor->memory.spill_dir);
    return device->broken ? status_error(STATUS_UNAVAILABLE, "%s has failed, so its worker ends", device->name)
                          : status;
}
