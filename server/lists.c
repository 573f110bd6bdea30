/* Requests about all the jobs or arrays that a filter picks. */
#include <sched.h>

#include "core/base/json_text.h"
#include "core/base/label_set.h"
#include "server/state.h"

/* Of text. A page ends with the item that passes it. In memory that takes many times as much. */
enum { MOST_PAGE_BYTES = 2 << 20, HELD_FOR_EACH_BYTE = 32 };

static struct status bad_token(const char *token)
{
    return status_invalid("page_token", "\"%.100s\" is not a page token; pass the last answer's next_page_token",
                          token);
}

/* The token for the next page is the id of the last item on this one. */
static struct status make_page(const char *name, json_t *items, bool more, json_t **page)
{
    const char *last = json_string_value(json_object_get(json_array_get(items, json_array_size(items) - 1), "id"));
    *page = json_pack("{so ss}", name, items, "next_page_token", more ? last : "");
    return *page ? status_ok() : status_no_memory();
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const struct job *previous_unfinished(const struct server *server, const struct job_search *search)
{
    for (size_t at = job_position(server, search->before); at > 0; at--) {
        const struct job *job = server->jobs.items[at - 1];
        if (job->number < search->least)
            break;
        if ((search->state < 0 || (int)job->state == search->state) && starts_with(job->spec.output, search->prefix) &&
            label_set_has_all(json_object_get(job->request, "labels"), search->labels))
            return job;
    }
    return NULL;
}

/* Moves to the next older job, from the queue or from the catalog. A search may pass a million jobs, so it lets others
 * have the mutex after every few. `*document` is NULL after the last. */
static struct status previous_job(struct server *server, struct job_search *search, json_t **document, size_t *size)
{
    for (;;) {
        const struct job *job = previous_unfinished(server, search);
        struct job_search newer = *search;
        newer.least = job ? job->number : search->least;
        struct status status = catalog_previous_ended(server->catalog, &newer, document, size);
        search->before = *document ? newer.before : newer.least;
        if (failed(status) || *document || (!job && search->least == 0))
            return status;
        if (job) {
            *size = (size_t)job->held_bytes / HELD_FOR_EACH_BYTE;
            return (*document = job_describe(server, job)) ? status : status_no_memory();
        }
        pthread_mutex_unlock(&server->mutex);
        sched_yield();
        pthread_mutex_lock(&server->mutex);
        if (failed(status = catalog_widen_search(server->catalog, search)))
            return status;
    }
}

static struct status list_jobs(struct server *server, struct job_search *search, int64_t size, json_t *jobs, bool *more)
{
    struct status status = catalog_widen_search(server->catalog, search);
    for (size_t bytes = 0, job_bytes = 0; !failed(status); bytes += job_bytes) {
        json_t *job = NULL;
        status = previous_job(server, search, &job, &job_bytes);
        *more = job;
        if (!job || (int64_t)json_array_size(jobs) == size || bytes > MOST_PAGE_BYTES) {
            json_decref(job);
            break;
        }
        status = json_array_append_new(jobs, job) == 0 ? status : status_no_memory();
    }
    return status;
}

struct status server_list_jobs(struct server *server, int state, struct list_filter filter, struct page page,
                               json_t **list)
{
    struct job_search search = {
        .before = *page.token ? job_number(page.token) : INT64_MAX, .state = state, .prefix = filter.prefix};
    struct status status = search.before ? label_set_parse(filter.labels, &search.labels) : bad_token(page.token);
    json_t *jobs = json_array();
    bool more = false;
    pthread_mutex_lock(&server->mutex);
    if (!failed(status))
        status = list_jobs(server, &search, page.size, jobs, &more);
    pthread_mutex_unlock(&server->mutex);
    json_decref(search.labels);
    if (!failed(status))
        return server_vouch(server, make_page("jobs", jobs, more, list), list);
    json_decref(jobs);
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
