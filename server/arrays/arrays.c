#include "server/arrays/arrays.h"

#include <stdlib.h>

#include "core/base/text.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/random.h"
#include "server/arrays/recipe.h"
#include "server/catalog/job_id.h"

static bool is_not_after(const void *array, const void *id)
{
    return strcmp(((const struct array *)array)->id, id) <= 0;
}

size_t array_position_after(const struct array_table *table, const char *id)
{
    return LIST_SEARCH(table->named, is_not_after, id);
}

struct array *array_named(const struct array_table *table, const char *id)
{
    size_t after = array_position_after(table, id);
    return after > 0 && strcmp(table->named.items[after - 1]->id, id) == 0 ? table->named.items[after - 1] : NULL;
}

struct status array_not_found(const char *id)
{
    return status_error(STATUS_NOT_FOUND, "there is no array \"%.140s\"; GET /v1/arrays lists those that exist", id);
}

/* If-Match lists etags, with or without quotes, or is a star. */
static bool etag_matches(const char *if_match, const char *etag)
{
    static const char separators[] = "\", \t";
    for (const char *at = if_match; *(at += strspn(at, separators));) {
        size_t length = strcspn(at, separators);
        if ((length == 1 && *at == '*') || (length == strlen(etag) && memcmp(at, etag, length) == 0))
            return true;
        at += length;
    }
    return false;
}

struct status array_find(const struct array_table *table, const char *id, const char *if_match, struct array **array)
{
    *array = array_named(table, id);
    const struct array *pending = *array ? NULL : array_bound_to(table, id);
    if (pending)
        return status_error(STATUS_NOT_FOUND, "array \"%s\" does not exist yet; wait for %s, which makes it", id,
                            job_id(pending->producer).text);
    if (!*array)
        return array_not_found(id);
    if (if_match && !etag_matches(if_match, (*array)->etag))
        return status_at("If-Match", status_error(STATUS_FAILED_PRECONDITION,
                                                  "array \"%s\" has the etag %s, not %.60s; it was overwritten", id,
                                                  (*array)->etag, if_match));
    return status_ok();
}

struct array *array_bound_to(const struct array_table *table, const char *id)
{
    struct array *latest = array_named(table, id);
    for (size_t i = 0; i < table->reserved.count; i++) {
        struct array *array = table->reserved.items[i];
        if (array->producer && (!latest || array->order > latest->order) && strcmp(array->id, id) == 0)
            latest = array;
    }
    return latest;
}

struct array *array_new(struct array_table *table)
{
    struct array *array = calloc(1, sizeof *array);
    if (!array)
        return NULL;
    array->references = 1;
    array->previous = table->newest;
    *(table->newest ? &table->newest->next : &table->oldest) = array;
    return table->newest = array;
}

struct array *array_share(struct array *array)
{
    array->references++;
    return array;
}

struct array *array_next_shared(struct array_table *table, struct array *array)
{
    struct array *next = array ? array->next : table->oldest;
    if (next)
        array_share(next);
    array_release(table, array);
    return next;
}

struct array *array_with_etag(const struct array_table *table, const char *etag)
{
    struct array *array = etag ? table->newest : NULL;
    while (array && strcmp(array->etag, etag) != 0)
        array = array->previous;
    return array;
}

struct status array_reserve(struct array_table *table, const char *id, bool overwrite, struct array **array)
{
    if (!overwrite && array_named(table, id))
        return status_error(STATUS_ALREADY_EXISTS, "array \"%s\" exists; choose another name, or set overwrite", id);
    for (size_t i = 0; !overwrite && i < table->reserved.count; i++) {
        const struct array *other = table->reserved.items[i];
        if (strcmp(other->id, id) == 0)
            return status_error(STATUS_ALREADY_EXISTS,
                                "%s is making array \"%s\"; choose another name, or set overwrite",
                                other->producer ? job_id(other->producer).text : "an upload", id);
    }
    /* Publishing cannot fail, so the room for it is made now. */
    if (!LIST_RESERVE(table->named, table->reserved.count + 1) || !LIST_RESERVE(table->reserved, 1) ||
        !(*array = array_new(table)))
        return status_no_memory();
    (*array)->order = ++table->last_order;
    text_copy((*array)->id, sizeof(*array)->id, id);
    random_hex((*array)->etag, sizeof(*array)->etag);
    table->reserved.items[table->reserved.count++] = *array;
    return status_ok();
}

static void end_reservation(struct array_table *table, struct array *array, enum array_state state)
{
    size_t at = 0;
    while (table->reserved.items[at] != array)
        at++;
    LIST_REMOVE(table->reserved, at);
    array->state = state;
}

bool array_supersedes(const struct array *array, const struct array *current)
{
    return !current || current->order < array->order;
}

/* The wall clock may jump, so `expire_time` is only shown, and `expires` decides. */
void array_renew(struct array *array)
{
    if (array->ttl == 0)
        return;
    array->expires = clock_seconds() + array->ttl;
    array->expire_time = clock_wall_micros() + (int64_t)(array->ttl * 1e6);
}

void array_name(struct array_table *table, struct array *array)
{
    size_t at = array_position_after(table, array->id);
    LIST_INSERT(table->named, at, array_share(array));
    if (array->expires == 0)
        array_renew(array);
}

static void unname(struct array_table *table, struct array *array)
{
    size_t at = array_position_after(table, array->id) - 1;
    LIST_REMOVE(table->named, at);
    array_release(table, array);
}

void array_publish(struct array_table *table, struct array *array)
{
    end_reservation(table, array, ARRAY_WHOLE);
    struct array *current = array_named(table, array->id);
    if (!array_supersedes(array, current))
        return;
    if (current)
        unname(table, current);
    array_name(table, array);
}

void array_abandon(struct array_table *table, struct array *array)
{
    end_reservation(table, array, ARRAY_ABANDONED);
}

void array_clear(struct array_table *table, struct array *array)
{
    placement_release(&table->placements, &array->placement);
    copy_release(&table->placements, &array->copy);
    recipe_unpin(table, array);
    json_decref(array->recipe.text);
    array->recipe.text = NULL;
}

void array_release(struct array_table *table, struct array *array)
{
    if (!array || --array->references > array->pinning_references)
        return;
    /* An array that only recipes refer to frees the workers' memory, if it can be read or computed again. */
    if (array->copy || array->recipe.pinned)
        placement_release(&table->placements, &array->placement);
    if (array->references > 0)
        return;
    struct unwanted_record record;
    text_copy(record.etag, sizeof record.etag, array->etag);
    /* If the append fails, the next start removes the record. */
    if (array->recorded)
        (void)LIST_APPEND(table->unwanted, record);
    array_clear(table, array);
    *(array->previous ? &array->previous->next : &table->oldest) = array->next;
    *(array->next ? &array->next->previous : &table->newest) = array->previous;
    json_decref(array->attributes);
    json_decref(array->labels);
    free(array);
}

struct status array_delete(struct array_table *table, struct array *array)
{
    struct status status;
    do
        status = array->durable ? catalog_move_name(table->catalog, array->id, NULL) : status_ok();
    while (catalog_spend_reserve(table->catalog, status));
    table->unsynced |= array->durable;
    if (!failed(status))
        unname(table, array);
    return status;
}

/* The name has one reference, and recipes have theirs. Any other is a job's or a reader's. */
static bool is_in_use(const struct array *array)
{
    return array->references > 1 + array->pinning_references;
}

void arrays_expire(struct array_table *table)
{
    double now = clock_seconds();
    for (size_t at = table->named.count; at-- > 0;) {
        struct array *array = table->named.items[at];
        if (array->ttl == 0 || now < array->expires || is_in_use(array))
            continue;
        log_event(LOG_INFO, "array \"%s\" has expired, after %g s without use", array->id, array->ttl);
        /* The next call tries again. */
        if (failed(array_delete(table, array)))
            return;
    }
}

void array_table_free(struct array_table *table)
{
    while (table->named.count > 0)
        unname(table, table->named.items[table->named.count - 1]);
    free(table->named.items);
    free(table->reserved.items);
    free(table->unwanted.items);
    free(table->placements.unwanted.items);
}
