/* Tells a client where to borrow memory. The loans themselves are between it and the workers. */
#include "server/transfer/array_io.h"

/* With a layout, lists only the workers that hold a slab of it. */
static json_t *describe_lenders(const struct membership *membership, const struct layout *layout)
{
    json_t *list = json_array();
    for (int rank = 0; rank < membership->size; rank++) {
        const struct worker_description *worker = &membership->members[rank]->description;
        struct region slab = layout ? layout_slab(layout, rank) : (struct region){0};
        if (layout && region_empty(&slab))
            continue;
        const struct lender_address *lender = &worker->lender;
        const char *gpu = worker->memory_kind == MEMORY_HOST ? NULL : worker->abilities.device_id;
        if (json_array_append_new(list, json_pack("{ss ss ss ss ss? sb}", "worker", membership->members[rank]->id,
                                                  "socket", lender->socket, "key", lender->key, "proof", lender->proof,
                                                  "gpu", gpu, "windows", lender->has_windows)) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

struct status server_list_lenders(struct server *server, json_t **list)
{
    pthread_mutex_lock(&server->mutex);
    struct status status = server_check_open(server);
    if (!failed(status))
        status = cluster_await_ready(&server->cluster, WORKER_WAIT_SECONDS);
    if (!failed(status))
        *list = json_pack("{so}", "lenders", describe_lenders(server->cluster.membership, NULL));
    pthread_mutex_unlock(&server->mutex);
    return status;
}

struct status server_lend_array(struct server *server, const char *id, const char *if_match, json_t **answer)
{
    struct array_reader reader = {0};
    const struct shard_ref *cells = &reader.connections.subject.array;
    struct array *array;
    pthread_mutex_lock(&server->mutex);
    struct status status = array_find(&server->arrays, id, if_match, &array);
    if (!failed(status))
        status = array_reader_open(&reader, server, array);
    if (!failed(status) && cells->stored) {
        pthread_mutex_unlock(&server->mutex);
        status = data_connections_open_array(&reader.connections);
        pthread_mutex_lock(&server->mutex);
    }
    if (!failed(status))
        *answer =
            json_pack("{so sI so}", "array", array_describe(&server->arrays, array), "handle", (json_int_t)cells->key,
                      "lenders", describe_lenders(reader.connections.membership, &cells->layout));
    array_reader_close(&reader);
    pthread_mutex_unlock(&server->mutex);
    return status;
}
