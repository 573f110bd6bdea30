/* Requests to get, delete, list and renew arrays. */
#include "core/base/json.h"
#include "core/base/label_set.h"
#include "server/requests/page.h"
#include "server/state.h"

struct status server_get_array(struct server *server, const char *id, const char *if_match, json_t **document)
{
    struct array *array;
    pthread_mutex_lock(&server->mutex);
    struct status status = array_find(&server->arrays, id, if_match, &array);
    if (!failed(status) && !(*document = array_describe(&server->arrays, array)))
        status = status_no_memory();
    pthread_mutex_unlock(&server->mutex);
    return status;
}

struct status server_delete_array(struct server *server, const char *id, const char *if_match)
{
    struct array *array;
    pthread_mutex_lock(&server->mutex);
    struct status status = array_find(&server->arrays, id, if_match, &array);
    if (!failed(status))
        status = array_delete(&server->arrays, array);
    pthread_mutex_unlock(&server->mutex);
    return status;
}

struct array_search {
    const struct array_table *table;
    const char *prefix;
    json_t *labels;
    size_t at;
};

/* Ids are sorted, so those with the prefix lie together. */
static void start_after(struct array_search *search, const char *id)
{
    size_t first = array_position_after(search->table, search->prefix);
    first -= array_named(search->table, search->prefix) != NULL;
    search->at = (size_t)max64((int64_t)first, (int64_t)array_position_after(search->table, id));
}

static struct array *next_array(struct array_search *search)
{
    while (search->at < search->table->named.count) {
        struct array *array = search->table->named.items[search->at++];
        if (!starts_with(array->id, search->prefix))
            break;
        if (label_set_has_all(array->labels, search->labels))
            return array;
    }
    return NULL;
}

struct status server_list_arrays(struct server *server, struct list_filter filter, struct page page, json_t **list)
{
    if (*page.token && failed(array_id_check(page.token)))
        return bad_token(page.token);
    struct array_search search = {.table = &server->arrays, .prefix = filter.prefix};
    struct status status = label_set_parse(filter.labels, &search.labels);
    json_t *arrays = json_array();
    pthread_mutex_lock(&server->mutex);
    start_after(&search, page.token);
    const struct array *array = next_array(&search);
    for (int64_t shown = 0, bytes = 0; array && !failed(status) && shown < page.size && bytes <= MOST_PAGE_BYTES;
         shown++) {
        bytes += json_held_bytes(array->attributes) / HELD_FOR_EACH_BYTE;
        if (json_array_append_new(arrays, array_describe(search.table, array)) != 0)
            status = status_no_memory();
        array = next_array(&search);
    }
    bool more = array;
    pthread_mutex_unlock(&server->mutex);
    json_decref(search.labels);
    if (!failed(status))
        return make_page("arrays", arrays, more, list);
    json_decref(arrays);
    return status;
}

struct status server_renew_arrays(struct server *server, struct list_filter filter, int64_t *count)
{
    struct array_search search = {.table = &server->arrays, .prefix = filter.prefix};
    struct status status = label_set_parse(filter.labels, &search.labels);
    pthread_mutex_lock(&server->mutex);
    start_after(&search, "");
    for (struct array *array; !failed(status) && (array = next_array(&search));) {
        array_renew(array);
        *count += array->ttl > 0;
    }
    pthread_mutex_unlock(&server->mutex);
    json_decref(search.labels);
    return status;
}
