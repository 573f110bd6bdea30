#include "server/cluster/cluster.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/text.h"
#include "os/clock.h"
#include "os/files/file.h"
#include "os/random.h"
#include "os/thread.h"
#include "protocol/channel.h"

static struct status open_listener(struct cluster *cluster, const struct server_options *options)
{
    struct endpoint wanted = options->worker_endpoint;
    if (wanted.host[0]) {
        channel_secret(options->token, cluster->secret);
    } else {
        random_hex(cluster->secret, sizeof cluster->secret);
        wanted = (struct endpoint){.host = "127.0.0.1"};
    }
    /* Without a token the joining secret is public, so the workers' data ports get a random one. */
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
    condition_init(&cluster->wakeup);
    condition_init(&cluster->supervisor_due);
    cluster->membership = membership_new(cluster);
    struct status status = cluster->membership ? supervisor_scale(cluster, options->workers) : status_no_memory();
    if (!failed(status))
        status = open_listener(cluster, options);
    if (!failed(status))
        status = thread_start(&cluster->acceptor, "accept", cluster_accept_workers, cluster);
    return failed(status) ? status : thread_start(&cluster->supervisor, "supervisor", supervisor_run, cluster);
}

void cluster_stop(struct cluster *cluster)
{
    pthread_mutex_lock(cluster->mutex);
    cluster->stopping = cluster->closing = true;
    pthread_cond_signal(&cluster->supervisor_due);
    /* A worker exits when its connection closes. */
    for (size_t i = 0; i < cluster->members.count; i++)
        shutdown(cluster->members.items[i]->fd, SHUT_RDWR);
    pthread_mutex_unlock(cluster->mutex);
    shutdown(cluster->listener, SHUT_RDWR);
    if (cluster->acceptor)
        pthread_join(cluster->acceptor, NULL);
    if (cluster->supervisor)
        pthread_join(cluster->supervisor, NULL);
    pthread_mutex_lock(cluster->mutex);
    while (cluster->connections > 0)
        pthread_cond_wait(&cluster->wakeup, cluster->mutex);
    membership_release(cluster->membership);
    pthread_mutex_unlock(cluster->mutex);
    supervisor_finish(cluster);
    if (cluster->listener >= 0)
        close(cluster->listener);
    free(cluster->members.items);
}

struct status cluster_await_ready(struct cluster *cluster, double seconds)
{
    double deadline = clock_seconds() + seconds;
    while (!cluster_ready(cluster)) {
        if (cluster->members.count == 0 && !supervisor_expects_worker(cluster))
            return status_error(STATUS_UNAVAILABLE, "the server has no workers; start it with --workers 1 or more, or "
                                                    "join some with halod worker");
        if (cluster->stopping || failed(cluster->start_error) ||
            !condition_wait_until(&cluster->wakeup, cluster->mutex, deadline))
            return status_error(STATUS_UNAVAILABLE, "the workers are not ready; see /v1/cluster, and try again");
    }
    return status_ok();
}
