/* Takes workers in, and listens to each on a thread of its own. */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/log.h"
#include "os/random.h"
#include "os/spin.h"
#include "os/thread.h"
#include "os/users.h"
#include "protocol/channel.h"
#include "server/cluster/cluster.h"

/* So that strangers at the workers' port cannot use up the server's threads. */
enum { MOST_UNPROVEN = 2048 };

struct connection {
    struct cluster *cluster;
    int fd;
};

void cluster_note_change(struct cluster *cluster)
{
    cluster->changed = true;
    cluster->changed_at = clock_seconds();
    cluster->linked = false;
    cluster->epoch++;
    spin_broadcast(&cluster->news);
}

static bool admit(struct cluster *cluster, struct member *member)
{
    const struct worker_description *about = &member->description;
    if (cluster->stopping || !LIST_RESERVE(cluster->members, 1) || !(about->remote || locals_admit(cluster, member)))
        return false;
    size_t at = LIST_SEARCH(cluster->members, member_comes_before, member);
    LIST_INSERT(cluster->members, at, member);
    text_append(member->id, sizeof member->id, "%c%lld", about->remote ? 'r' : 'w',
                (long long)(about->remote ? member->serial : about->slot));
    log_event(LOG_INFO, "worker %s joined from %s: %s, on CPUs %s, with %s", member->id, about->host, about->device,
              about->cpus, format_size(about->memory_limit).text);
    cluster_note_change(cluster);
    return true;
}

static void finish_command(struct cluster *cluster, struct member *member, const struct reply *reply)
{
    if (!member->working)
        return;
    member->working = false;
    member->reply = *reply;
    member->load = reply->load;
    if (failed(reply->status))
        command_abort(cluster);
    command_note_position(cluster, member, &reply->begun);
}

/* Takes `tail` over, and leaves what it replaces in its place. */
static void take_in(struct cluster *cluster, struct member *member, uint32_t type, const struct reply *reply,
                    void **tail, size_t tail_size)
{
    void *fresh = *tail;
    if (type == MESSAGE_HEARTBEAT) {
        member->load = reply->load;
    } else if (type == MESSAGE_POSITION) {
        command_note_position(cluster, member, &reply->begun);
    } else if (type == MESSAGE_LEAVE) {
        log_event(LOG_INFO, "worker %s is draining", member->id);
        member_drain(cluster, member);
    } else if (type == MESSAGE_RESIDENCES) {
        *tail = member->residences;
        member->residences = fresh;
        member->residence_count = tail_size / sizeof *member->residences;
    } else {
        *tail = member->reply_tail;
        member->reply_tail = fresh;
        member->reply_tail_size = tail_size;
        finish_command(cluster, member, reply);
    }
}

static struct status take_message(struct cluster *cluster, struct member *member)
{
    struct message_header header;
    struct status status = channel_receive_header(member->fd, &header);
    if (failed(status))
        return status;
    struct reply reply = {0};
    void *tail = NULL;
    size_t tail_size = 0;
    if (header.type == MESSAGE_HEARTBEAT)
        status = channel_receive_part(member->fd, &header, &reply.load, sizeof reply.load);
    else if (header.type == MESSAGE_POSITION)
        status = channel_receive_part(member->fd, &header, &reply.begun, sizeof reply.begun);
    else if (header.type == MESSAGE_REPLY)
        status = channel_receive_part(member->fd, &header, &reply, sizeof reply);
    else if (header.type != MESSAGE_RESIDENCES && header.type != MESSAGE_LEAVE)
        status = channel_unexpected(&header);
    if (!failed(status))
        status = channel_receive_rest(member->fd, &header, &tail, &tail_size);
    if (failed(status))
        return status;
    pthread_mutex_lock(cluster->mutex);
    take_in(cluster, member, header.type, &reply, &tail, tail_size);
    pthread_mutex_unlock(cluster->mutex);
    free(tail);
    if (header.type == MESSAGE_REPLY) {
        spin_broadcast(&cluster->news);
        member->replied_at = clock_seconds();
    }
    spin_until_readable(member->fd, member->replied_at);
    return status;
}

static void lose(struct cluster *cluster, struct member *member, struct status cause)
{
    struct reply reply = {
        .status = status_error(STATUS_UNAVAILABLE, "worker %s was lost: %.300s", member->id, cause.message)};
    bool dismissed = member->draining && member->references == 1;
    if (dismissed) {
        log_event(LOG_INFO, "worker %s has left", member->id);
    } else if (!cluster->closing) {
        log_event(LOG_WARNING, "%s%s", reply.status.message,
                  member->description.remote || member->draining ? "" : "; starting another");
        cluster->workers_lost++;
    }
    member->lost = true;
    finish_command(cluster, member, &reply);
    for (size_t i = 0; i < member->data_fds.count; i++)
        shutdown(member->data_fds.items[i], SHUT_RDWR);
    size_t at = 0;
    while (cluster->members.items[at] != member)
        at++;
    LIST_REMOVE(cluster->members, at);
    locals_lose(cluster, member);
    if (!dismissed)
        cluster_note_change(cluster);
}

static struct status meet(struct cluster *cluster, struct member *member)
{
    struct message_header header;
    struct worker_description *about = &member->description;
    struct welcome welcome = cluster->welcome;
    welcome.serial = member->serial;
    struct status status = cluster->checks_users ? users_admit(member->fd, cluster->allowed_users) : status_ok();
    if (!failed(status))
        status = channel_admit(member->fd, cluster->secret);
    if (!failed(status))
        status = channel_send(member->fd, MESSAGE_WELCOME, &welcome, sizeof welcome, NULL, 0);
    if (!failed(status))
        status = channel_expect(member->fd, MESSAGE_JOIN, &header, about, sizeof *about);
    return failed(status) ? status : channel_receive_part(member->fd, &header, &member->load, sizeof member->load);
}

static void *listen_to_worker(void *argument)
{
    struct connection connection = *(struct connection *)argument;
    struct cluster *cluster = connection.cluster;
    free(argument);
    struct member *member = calloc(1, sizeof *member);
    pthread_mutex_lock(cluster->mutex);
    if (member)
        *member = (struct member){.serial = ++cluster->last_serial, .references = 1, .fd = connection.fd};
    pthread_mutex_unlock(cluster->mutex);
    struct status status = member ? meet(cluster, member) : status_no_memory();
    if (failed(status))
        log_event(LOG_WARNING, "refused a worker: %s", status.message);
    pthread_mutex_lock(cluster->mutex);
    bool admitted = member && !failed(status) && admit(cluster, member);
    pthread_mutex_unlock(cluster->mutex);
    if (admitted && member->description.memory_kind != MEMORY_HOST)
        spin_allow();
    /* The socket's time limit ends this once heartbeats stop. */
    while (admitted && !failed(status))
        status = take_message(cluster, member);
    pthread_mutex_lock(cluster->mutex);
    if (admitted)
        lose(cluster, member, status);
    if (member)
        member_release(member);
    close(connection.fd);
    cluster->connections--;
    spin_broadcast(&cluster->news);
    pthread_mutex_unlock(cluster->mutex);
    return NULL;
}

static void *accept_workers(void *argument)
{
    struct cluster *cluster = argument;
    for (int fd; !failed(socket_accept(cluster->listener, &fd));) {
        struct connection *connection = malloc(sizeof *connection);
        if (connection)
            *connection = (struct connection){cluster, fd};
        pthread_mutex_lock(cluster->mutex);
        if (connection && (size_t)cluster->connections < cluster->members.count + MOST_UNPROVEN &&
            !failed(thread_start(NULL, "member", listen_to_worker, connection))) {
            cluster->connections++;
        } else {
            close(fd);
            free(connection);
        }
        pthread_mutex_unlock(cluster->mutex);
    }
    return NULL;
}

static struct status open_listener(struct cluster *cluster, const struct server_options *options)
{
    struct endpoint wanted = options->worker_endpoint;
    if (wanted.host[0]) {
        channel_secret(options->token, cluster->secret);
    } else {
        random_hex(cluster->secret, sizeof cluster->secret);
        wanted = (struct endpoint){.host = "127.0.0.1"};
    }
    /* Without a token, anyone knows the secret. */
    if (!options->token)
        random_hex(cluster->welcome.data_secret, sizeof cluster->welcome.data_secret);
    text_copy(cluster->data_secret, SECRET_SIZE, options->token ? cluster->secret : cluster->welcome.data_secret);
    struct status status = status_at("--worker-port", socket_listen(&wanted, &cluster->listener));
    cluster->endpoint = socket_endpoint(cluster->listener);
    bool any_four = strcmp(cluster->endpoint.host, "0.0.0.0") == 0;
    cluster->welcome.any_address = any_four || strcmp(cluster->endpoint.host, "::") == 0;
    if (cluster->welcome.any_address)
        text_copy(cluster->endpoint.host, sizeof cluster->endpoint.host, any_four ? "127.0.0.1" : "::1");
    return status;
}

struct status cluster_start(struct cluster *cluster, pthread_mutex_t *mutex, const struct server_options *options,
                            const struct welcome *welcome, int64_t epoch)
{
    *cluster = (struct cluster){.mutex = mutex,
                                .launcher = options->launcher,
                                .preference = options->transport,
                                .welcome = *welcome,
                                .checks_users = options->checks_users,
                                .allowed_users = options->allowed_users,
                                .listener = -1,
                                .epoch = epoch};
    condition_init(&cluster->news);
    condition_init(&cluster->keeper_due);
    cluster->membership = membership_of_members(cluster);
    struct status status = cluster->membership ? locals_scale(cluster, options->workers) : status_no_memory();
    if (!failed(status))
        status = open_listener(cluster, options);
    if (!failed(status))
        status = thread_start(&cluster->acceptor, "accept", accept_workers, cluster);
    return failed(status) ? status : thread_start(&cluster->keeper, "keeper", locals_keep, cluster);
}

void cluster_stop(struct cluster *cluster)
{
    pthread_mutex_lock(cluster->mutex);
    cluster->stopping = cluster->closing = true;
    pthread_cond_signal(&cluster->keeper_due);
    /* A worker exits when its connection closes. */
    for (size_t i = 0; i < cluster->members.count; i++)
        shutdown(cluster->members.items[i]->fd, SHUT_RDWR);
    pthread_mutex_unlock(cluster->mutex);
    shutdown(cluster->listener, SHUT_RDWR);
    if (cluster->acceptor)
        pthread_join(cluster->acceptor, NULL);
    if (cluster->keeper)
        pthread_join(cluster->keeper, NULL);
    pthread_mutex_lock(cluster->mutex);
    while (cluster->connections > 0)
        pthread_cond_wait(&cluster->news, cluster->mutex);
    membership_release(cluster->membership);
    pthread_mutex_unlock(cluster->mutex);
    locals_finish(cluster);
    if (cluster->listener >= 0)
        close(cluster->listener);
    free(cluster->members.items);
}

struct status cluster_await_ready(struct cluster *cluster, double seconds)
{
    double deadline = clock_seconds() + seconds;
    while (!cluster_ready(cluster)) {
        if (cluster->members.count == 0 && !locals_expected(cluster))
            return status_error(STATUS_UNAVAILABLE, "the server has no workers; start it with --workers 1 or more, or "
                                                    "join some with halod worker");
        if (cluster->stopping || failed(cluster->fault) ||
            !condition_wait_until(&cluster->news, cluster->mutex, deadline))
            return status_error(STATUS_UNAVAILABLE, "the workers are not ready; see /v1/cluster, and try again");
    }
    return status_ok();
}
