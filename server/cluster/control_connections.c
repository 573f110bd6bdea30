/* Accepts workers, and reads each one's control connection on a thread of its own. */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/text.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/net/users.h"
#include "os/random.h"
#include "os/spin.h"
#include "os/thread.h"
#include "protocol/channel.h"
#include "server/cluster/cluster.h"

/* Limits the connections that have not joined, so that strangers cannot use up the server's threads. */
enum { MOST_UNAUTHENTICATED = 2048 };

struct connection {
    struct cluster *cluster;
    int fd;
};

static bool admit(struct cluster *cluster, struct member *member)
{
    const struct worker_description *about = &member->description;
    if (cluster->stopping || !LIST_RESERVE(cluster->members, 1) ||
        !(about->remote || supervisor_admit(cluster, member)))
        return false;
    size_t at = LIST_SEARCH(cluster->members, member_ranks_before, member);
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

/* If the member keeps `*tail`, the buffer that it had before is left there for the caller to free. */
static void apply_message(struct cluster *cluster, struct member *member, uint32_t type, const struct reply *reply,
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

static struct status receive_message(struct cluster *cluster, struct member *member)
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
    apply_message(cluster, member, header.type, &reply, &tail, tail_size);
    pthread_mutex_unlock(cluster->mutex);
    free(tail);
    if (header.type == MESSAGE_REPLY) {
        spin_broadcast(&cluster->wakeup);
        member->replied_at = clock_seconds();
    }
    spin_until_readable(member->fd, member->replied_at);
    return status;
}

static void note_loss(struct cluster *cluster, struct member *member, struct status cause)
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
    supervisor_note_loss(cluster, member);
    if (!dismissed)
        cluster_note_change(cluster);
}

static struct status handshake(struct cluster *cluster, struct member *member)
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
    struct status status = member ? handshake(cluster, member) : status_no_memory();
    if (failed(status))
        log_event(LOG_WARNING, "refused a worker: %s", status.message);
    pthread_mutex_lock(cluster->mutex);
    bool admitted = member && !failed(status) && admit(cluster, member);
    pthread_mutex_unlock(cluster->mutex);
    if (admitted && member->description.memory_kind != MEMORY_HOST)
        spin_allow();
    /* The socket's timeout ends this loop once heartbeats stop. */
    while (admitted && !failed(status))
        status = receive_message(cluster, member);
    pthread_mutex_lock(cluster->mutex);
    if (admitted)
        note_loss(cluster, member, status);
    if (member)
        member_release(member);
    close(connection.fd);
    cluster->connections--;
    spin_broadcast(&cluster->wakeup);
    pthread_mutex_unlock(cluster->mutex);
    return NULL;
}

void *cluster_accept_workers(void *argument)
{
    struct cluster *cluster = argument;
    for (int fd; !failed(socket_accept(cluster->listener, &fd));) {
        struct connection *connection = malloc(sizeof *connection);
        if (connection)
            *connection = (struct connection){cluster, fd};
        pthread_mutex_lock(cluster->mutex);
        if (connection && (size_t)cluster->connections < cluster->members.count + MOST_UNAUTHENTICATED &&
            !failed(thread_start(NULL, "control", listen_to_worker, connection))) {
            cluster->connections++;
        } else {
            close(fd);
            free(connection);
        }
        pthread_mutex_unlock(cluster->mutex);
    }
    return NULL;
}
