/* Publishes to a bucket, which has no rename. Readers take an absent chunk for one of fill values, so an array's
 * metadata may exist only while all of its chunks do. A store that replaces another is first uploaded whole to a hidden
 * staging folder, and copied from there, so the bucket always has one of the two. */
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/text.h"
#include "formats/io/io_pool.h"
#include "formats/publish/moves.h"
#include "os/log.h"

enum { MOST_KEYS = 10000000 };

/* A store's keys are written in this order, and deleted in the opposite one. */
enum phase { PHASE_CHUNKS, PHASE_INNER_METADATA, PHASE_ROOT_METADATA, PHASES };

struct status bucket_staging_uri(const struct publication *publication, const struct move *move, char uri[PATH_MAX])
{
    return path_join(move->to, strrchr(publication->draft, '/') + 1, uri);
}

static enum phase phase_of(const char *key)
{
    const char *slash = strrchr(key, '/');
    return find_name(store_metadata_names, slash ? slash + 1 : key) < 0 ? PHASE_CHUNKS
           : slash                                                      ? PHASE_INNER_METADATA
                                                                        : PHASE_ROOT_METADATA;
}

static int by_phase(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    return phase_of(a) != phase_of(b) ? (int)phase_of(a) - (int)phase_of(b) : strcmp(a, b);
}

/* A store's keys, sorted by phase. `start` has the index of each phase's first key. */
struct keys {
    struct name_list list;
    size_t start[PHASES + 1];
};

static void sort_keys(struct keys *keys)
{
    size_t count = keys->list.names.count, at = 0;
    if (count > 0)
        qsort(keys->list.names.items, count, sizeof(char *), by_phase);
    for (int phase = 0; phase <= PHASES; phase++) {
        while (at < count && (int)phase_of(keys->list.names.items[at]) < phase)
            at++;
        keys->start[phase] = at;
    }
}

/* One kind of request, for some of a store's keys. */
struct requests {
    struct status (*send)(const char *from, const char *to);
    const char *from, *to; /* The stores that the keys are relative to. */
    char **keys;
    atomic_size_t begun; /* One more than the highest index that has been started. */
};

static struct status send_one(void *context, size_t index, struct coder *coder)
{
    (void)coder;
    struct requests *requests = context;
    for (size_t begun = requests->begun; begun <= index;)
        if (atomic_compare_exchange_weak(&requests->begun, &begun, index + 1))
            break;
    char from[PATH_MAX], to[PATH_MAX];
    struct status status = path_join(requests->from, requests->keys[index], from);
    if (!failed(status))
        status = path_join(requests->to, requests->keys[index], to);
    return failed(status) ? status : requests->send(from, to);
}

static struct status send_for(struct requests *requests, const struct keys *keys, size_t start, size_t stop)
{
    if (start >= stop)
        return status_ok();
    requests->keys = keys->list.names.items + start;
    return io_pool_for_each(stop - start, send_one, requests);
}

static struct status send_phase(struct requests requests, const struct keys *keys, int phase)
{
    return send_for(&requests, keys, keys->start[phase], keys->start[phase + 1]);
}

static struct status upload(const char *path, const char *uri)
{
    return object_upload(path, uri, UPLOAD_IN_STORE, &(bool){false});
}

/* A server might resolve ".." in a key, and so delete another object. */
static struct status delete_key(const char *unused, const char *uri)
{
    (void)unused;
    return failed(bucket_check_uri(uri)) ? status_ok() : object_delete(uri);
}

static struct status roll_back(const char *unused, const char *uri)
{
    (void)unused;
    return object_roll_back(uri);
}

static struct status remove_metadata(struct requests requests, const struct keys *keys)
{
    struct status status = send_phase(requests, keys, PHASE_ROOT_METADATA);
    return failed(status) ? status : send_phase(requests, keys, PHASE_INNER_METADATA);
}

static struct status list_new(const struct move *move, struct keys *keys)
{
    struct status status = tree_list(move->from, false, &keys->list);
    sort_keys(keys);
    return status;
}

/* Lists the store's keys, except those under `staging` and the chunks that `kept` has too. */
static struct status list_old(const char *store, const char *staging, const struct keys *kept, struct keys *keys)
{
    struct status status = bucket_list(store, false, MOST_KEYS, &keys->list);
    if (!failed(status) && keys->list.names.count >= MOST_KEYS)
        status = status_error(STATUS_FAILED_PRECONDITION,
                              "\"%.200s\" has %d objects or more, which is too many to replace; delete it first", store,
                              MOST_KEYS);
    size_t count = 0, chunks = kept->start[PHASE_INNER_METADATA];
    for (size_t i = 0; i < keys->list.names.count; i++) {
        char *key = keys->list.names.items[i];
        if (strncmp(key, staging, strlen(staging)) == 0 ||
            (chunks && bsearch(&key, kept->list.names.items, chunks, sizeof key, by_phase)))
            free(key);
        else
            keys->list.names.items[count++] = key;
    }
    keys->list.names.count = count;
    sort_keys(keys);
    return status;
}

/* Without the right to list, S3 refuses an absent key as it does one that may not be read. So a refusal means that
 * there is no store only if a key that is known to be absent is refused too, and one that is there is not. */
static struct status find_unlisted_store(const struct publication *publication, struct move *move, struct status denied)
{
    char uri[PATH_MAX], empty[PATH_MAX];
    bool found = false;
    struct status status = bucket_staging_uri(publication, move, uri);
    if (failed(status) || object_exists(uri, &found).code != STATUS_PERMISSION_DENIED)
        return failed(status) ? status : denied;
    if (!failed(status = path_join(publication->draft, "probe", empty)))
        status = file_write_private(empty, "");
    if (failed(status) || failed(status = upload(empty, uri)))
        return status;
    object_exists(uri, &found);
    object_roll_back(uri);
    if (!found)
        return denied;
    status = bucket_find_store(move->to, &move->swaps);
    return status.code == STATUS_PERMISSION_DENIED ? status_ok() : status;
}

static struct status prepare(const struct publication *publication, struct move *move)
{
    struct status status = move->kind == MOVE_STORE ? bucket_find_store(move->to, &move->swaps) : status_ok();
    if (status.code == STATUS_PERMISSION_DENIED)
        status = find_unlisted_store(publication, move, status);
    if (!failed(status) && move->swaps && !move->overwrite)
        return target_exists(move->to);
    return failed(status) || !move->from[0] ? status : tree_sync(move->from, NULL);
}

/* Tries listing, copying and deleting before a swap, since that cannot be undone once it has begun. */
static struct status try_rights(const char *staging, const char *key)
{
    char from[PATH_MAX], to[PATH_MAX];
    struct name_list names = {0};
    struct status status = bucket_list(staging, false, 1, &names);
    name_list_free(&names);
    if (failed(status) || failed(status = path_join(staging, key, from)) ||
        failed(status = path_join(staging, "probe", to)))
        return status;
    status = object_copy(from, to);
    struct status deleted = failed(status) ? object_roll_back(to) : object_delete(to);
    return failed(status) ? status : deleted;
}

static struct status stage(const struct publication *publication, struct move *move)
{
    if (move->kind != MOVE_STORE)
        return status_ok();
    char staging[PATH_MAX];
    struct keys keys = {0};
    struct requests uploads = {.send = upload, .from = move->from, .to = move->swaps ? staging : move->to};
    struct status status = bucket_staging_uri(publication, move, staging);
    if (!failed(status))
        status = list_new(move, &keys);
    for (int phase = 0; phase < (move->swaps ? PHASES : PHASE_INNER_METADATA) && !failed(status); phase++) {
        uploads.begun = 0;
        status = send_for(&uploads, &keys, keys.start[phase], keys.start[phase + 1]);
        move->uploaded += uploads.begun;
    }
    if (!failed(status) && move->swaps)
        status = try_rights(staging, keys.list.names.items[keys.list.names.count - 1]);
    name_list_free(&keys.list);
    return status;
}

/* Checks that an uploaded key is still there, since it may have been deleted after a crash. */
static struct status check_staged(struct publication *publication, const char *store, const char *key)
{
    char uri[PATH_MAX];
    bool found = false;
    struct status status = path_join(store, key, uri);
    if (failed(status) || failed(status = object_exists(uri, &found)) || found)
        return status;
    publication->begun = false;
    return status_error(STATUS_FAILED_PRECONDITION, "\"%.300s\" was deleted while the export was under way", uri);
}

static struct status swap_store(struct publication *publication, const struct move *move, const struct keys *keys,
                                struct cancel_token *late)
{
    char staging[PATH_MAX];
    struct keys old = {0};
    struct requests copies = {.send = object_copy, .from = staging, .to = move->to};
    struct requests deletes = {.send = delete_key, .from = "", .to = move->to};
    struct status status = bucket_staging_uri(publication, move, staging);
    if (!failed(status))
        status = check_staged(publication, staging, keys->list.names.items[keys->list.names.count - 1]);
    if (!failed(status))
        status = list_old(move->to, strrchr(staging, '/') + 1, keys, &old);
    if (!failed(status) && !failed(status = cancel_token_check())) {
        publication->begun = true;
        cancel_token_swap(late);
        status = remove_metadata(deletes, &old);
    }
    if (!failed(status))
        status = send_phase(deletes, &old, PHASE_CHUNKS);
    for (int phase = 0; phase < PHASES && !failed(status); phase++)
        status = send_phase(copies, keys, phase);
    name_list_free(&old.list);
    return status;
}

/* Uploads a new store's metadata. This ignores a cancel, since metadata that arrived after the rollback would describe
 * chunks that are gone. */
static struct status finish_store(struct publication *publication, const struct move *move, const struct keys *keys)
{
    bool resumed = publication->begun;
    struct status status = cancel_token_check();
    if (!failed(status) && resumed && keys->start[PHASE_INNER_METADATA] > 0)
        status = check_staged(publication, move->to, keys->list.names.items[0]);
    if (failed(status))
        return status;
    cancel_token_swap(NULL);
    for (int phase = PHASE_INNER_METADATA; phase < PHASES && !failed(status); phase++)
        status = send_phase((struct requests){.send = upload, .from = move->from, .to = move->to}, keys, phase);
    publication->begun =
        resumed || !failed(status) ||
        failed(remove_metadata((struct requests){.send = roll_back, .from = "", .to = move->to}, keys));
    return status;
}

static struct status remove_store(const struct move *move)
{
    struct keys old = {0};
    struct requests deletes = {.send = delete_key, .from = "", .to = move->to};
    struct status status = list_old(move->to, "/", &(struct keys){0}, &old);
    if (!failed(status) && !failed(status = remove_metadata(deletes, &old)))
        status = send_phase(deletes, &old, PHASE_CHUNKS);
    name_list_free(&old.list);
    return status;
}

static struct status apply(struct publication *publication, struct move *move, struct cancel_token *late)
{
    struct status status;
    if (move->kind == MOVE_FILE) {
        bool in_doubt = publication->begun;
        status = object_upload(move->from, move->to, move->overwrite ? UPLOAD_OVER : UPLOAD_NEW, &in_doubt);
        publication->begun = !failed(status) || in_doubt || (publication->begun && publication->moves.count > 1);
    } else if (move->kind == MOVE_STORE) {
        struct keys keys = {0};
        if (!failed(status = list_new(move, &keys)))
            status = move->swaps ? swap_store(publication, move, &keys, late) : finish_store(publication, move, &keys);
        name_list_free(&keys.list);
    } else {
        status = move->kind == MOVE_REMOVE_FILE ? object_delete(move->to) : remove_store(move);
        /* The export itself has succeeded by now, and a retry would be refused too. */
        if (status.code == STATUS_PERMISSION_DENIED) {
            log_event(LOG_WARNING, "what an export has outdated stays: %s", status.message);
            return status_ok();
        }
    }
    return status;
}

/* Deletes what `stage` uploaded. Chunks that have metadata by now stay, since they are in use, if only by another
 * export. */
static void clean(const struct publication *publication, const struct move *move)
{
    char staging[PATH_MAX];
    struct keys keys = {0};
    bool in_use = !move->swaps && publication->state == PUBLICATION_PUBLISHED;
    if (move->kind != MOVE_STORE || move->uploaded == 0 || in_use ||
        failed(bucket_staging_uri(publication, move, staging)))
        return;
    struct status status = move->swaps ? status_ok() : bucket_find_store(move->to, &in_use);
    struct requests requests = {.send = roll_back, .from = "", .to = move->swaps ? staging : move->to};
    if (!in_use && (!failed(status) || status.code == STATUS_PERMISSION_DENIED) &&
        !failed(status = list_new(move, &keys))) {
        size_t chunks = keys.start[PHASE_INNER_METADATA];
        if (move->swaps && move->uploaded > chunks)
            status = remove_metadata(requests, &keys);
        if (!failed(status))
            status = send_for(&requests, &keys, 0, move->uploaded < chunks ? move->uploaded : chunks);
    }
    if (failed(status))
        log_event(LOG_WARNING, "objects are left under \"%s\": %s", requests.to, status.message);
    name_list_free(&keys.list);
}

const struct mover bucket_mover = {prepare, stage, apply, clean};
