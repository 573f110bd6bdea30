/* Requests about the workers. */
#include "core/base/json.h"
#include "os/clock.h"
#include "os/thread.h"
#include "server/state.h"

struct status server_await_ready(struct server *server, double seconds)
{
    pthread_mutex_lock(&server->mutex);
    struct status status = server_check_open(server);
    if (!failed(status))
        status = cluster_await_ready(&server->cluster, seconds);
    pthread_mutex_unlock(&server->mutex);
    return status;
}

struct status server_start_error(struct server *server)
{
    pthread_mutex_lock(&server->mutex);
    struct status start_error = server->cluster.start_error;
    pthread_mutex_unlock(&server->mutex);
    return start_error;
}

int server_worker_port(const struct server *server)
{
    return server->cluster.endpoint.port;
}

struct status server_scale(struct server *server, int64_t workers)
{
    const struct worker_launcher *launcher = &server->cluster.launcher;
    if (workers > launcher->most)
        return status_at("workers",
                         status_error(STATUS_FAILED_PRECONDITION,
                                      "%lld workers are more than this host takes, which is %d (%s); ask for "
                                      "fewer, or join other hosts with halod worker",
                                      (long long)workers, launcher->most,
                                      launcher->shares_host ? "four for each CPU" : "one for each GPU"));
    pthread_mutex_lock(&server->mutex);
    struct status status = server_check_open(server);
    if (!failed(status))
        status = supervisor_scale(&server->cluster, (int)workers);
    pthread_mutex_unlock(&server->mutex);
    return status;
}

static int count_ready(const struct cluster *cluster)
{
    return cluster_ready(cluster) ? cluster->membership->size : 0;
}

struct status server_await_workers(struct server *server, int64_t count, struct wait_limit limit)
{
    struct cluster *cluster = &server->cluster;
    double deadline = clock_seconds() + limit.seconds;
    pthread_mutex_lock(&server->mutex);
    while (count_ready(cluster) < count && !cluster->stopping && clock_seconds() < deadline)
        if (!condition_wait_until(&cluster->wakeup, &server->mutex, fmin(deadline, clock_seconds() + 1)) &&
            socket_peer_closed(limit.client_fd))
            break;
    struct status status = server_check_open(server);
    if (!failed(status) && count_ready(cluster) < count)
        status = status_at("count", status_error(STATUS_DEADLINE_EXCEEDED,
                                                 "%d of %lld workers are ready after %g s; wait longer, and see the "
                                                 "workers' logs%s%.250s",
                                                 count_ready(cluster), (long long)count, limit.seconds,
                                                 failed(cluster->link_error) ? ". " : "", cluster->link_error.message));
    pthread_mutex_unlock(&server->mutex);
    return status;
}

static json_t *describe_tier(int64_t limit, int64_t used)
{
    return json_pack("{sI sI}", "limit", (json_int_t)limit, "used", (json_int_t)used);
}

static json_t *describe_memory(const struct member *member)
{
    static const char *const pools[] = {
        [MEMORY_HOST] = "host", [MEMORY_CUDA] = "device", [MEMORY_CUDA_MANAGED] = "managed"};
    const struct worker_description *about = &member->description;
    const struct worker_load *load = &member->load;
    bool on_gpu = about->memory_kind != MEMORY_HOST;
    json_t *own = describe_tier(about->memory_limit, load->memory_used);
    return json_pack("{so* so s{sI sI} ss}", "device", on_gpu ? own : NULL, "host",
                     on_gpu ? describe_tier(about->host_limit, load->host_used) : own, "disk", "used",
                     (json_int_t)load->spill_used, "free", (json_int_t)load->spill_free, "pool",
                     pools[about->memory_kind]);
}

static json_t *text_or_null(const char *text)
{
    return *text ? json_from_text(text) : json_null();
}

static json_t *describe_member(const struct cluster *cluster, const struct member *member)
{
    const struct worker_description *about = &member->description;
    const char *state = member->draining ? "draining" : member->ready ? "ready" : "starting";
    bool has_halos = member->ready && cluster->membership->size > 1;
    return json_pack("{ss so si ss so so ss sb so so so so so}", "id", member->id, "host", json_from_text(about->host),
                     "pid", about->pid, "backend", about->backend, "device", json_from_text(about->device), "device_id",
                     text_or_null(about->abilities.device_id), "state", state, "local", !about->remote, "cpus",
                     json_from_text(about->cpus), "adapter", text_or_null(about->adapter), "memory",
                     describe_memory(member), "halo_path", text_or_null(has_halos ? link_way_names[cluster->way] : ""),
                     "transports", json_from_names(member->transports));
}

json_t *server_describe_cluster(struct server *server)
{
    const struct cluster *cluster = &server->cluster;
    json_t *workers = json_array();
    pthread_mutex_lock(&server->mutex);
    for (size_t i = 0; i < cluster->members.count; i++)
        json_array_append_new(workers, describe_member(cluster, cluster->members.items[i]));
    json_t *document = json_pack("{so sI so}", "workers", workers, "epoch", (json_int_t)cluster->epoch, "error",
                                 failed(cluster->link_error) ? json_from_status(cluster->link_error) : json_null());
    pthread_mutex_unlock(&server->mutex);
    return document;
}
