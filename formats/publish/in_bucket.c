#include "formats/publish/moves.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "core/text.h"
#include "formats/crew.h"
#include "formats/halt.h"

enum { MOST_KEYS = 10000000 };

/* The order in which a store's keys appear. They go in the opposite one. */
enum rank { RANK_CHUNK, RANK_INNER_MARK, RANK_ROOT_MARK, RANKS };

const char *const store_marks[] = {"zarr.json", ".zarray", ".zgroup", ".zmetadata", NULL};

struct status object_exists(const char *uri, bool *found)
{
    char byte;
    struct status status = object_read(uri, &(struct object_range){.size = 1, .into = &byte});
    *found = !failed(status);
    return status.code == STATUS_NOT_FOUND ? status_ok() : status;
}

static struct status is_store(const char *uri, bool *found)
{
    struct status status = status_ok();
    for (const char *const *mark = store_marks; *mark && !*found && !failed(status); mark++) {
        char key[PATH_MAX];
        status = path_join(uri, *mark, key);
        if (!failed(status))
            status = object_exists(key, found);
    }
    return status;
}

struct status bucket_find_store(const struct file_ref *target, char uri[PATH_MAX])
{
    bool found = false;
    text_copy(uri, PATH_MAX, target->path);
    struct status status = is_store(uri, &found);
    if (!failed(status) && !found && target->variable[0] &&
        !failed(status = path_join(target->path, target->variable, uri)))
        status = is_store(uri, &found);
    if (!found)
        uri[0] = '\0';
    return status;
}

static enum rank rank_of(const char *key)
{
    const char *slash = strrchr(key, '/');
    return find_name(store_marks, slash ? slash + 1 : key) < 0 ? RANK_CHUNK : slash ? RANK_INNER_MARK : RANK_ROOT_MARK;
}

static int by_rank(const void *a, const void *b)
{
    return (int)rank_of(*(const char *const *)a) - (int)rank_of(*(const char *const *)b);
}

/* The keys of one rank in a store. */
struct batch_of_keys {
    const char *directory, *store;
    char **keys;
    size_t count;
    struct status (*remove)(const char *uri);
    atomic_size_t begun; /* Uploads: one more than the highest index. */
};

static void sort_into_ranks(struct name_list *list, const char *store, struct batch_of_keys ranks[RANKS])
{
    char **keys = list->names.items;
    if (list->names.count > 0)
        qsort(keys, list->names.count, sizeof *keys, by_rank);
    size_t at = 0;
    for (enum rank rank = 0; rank < RANKS; rank++) {
        ranks[rank] = (struct batch_of_keys){.store = store, .keys = at < list->names.count ? keys + at : NULL};
        for (; at < list->names.count && rank_of(keys[at]) == rank; at++)
            ranks[rank].count++;
    }
}

static struct status upload_one(void *context, size_t index, struct coder *coder)
{
    (void)coder;
    struct batch_of_keys *batch = context;
    for (size_t begun = batch->begun; begun <= index;)
        if (atomic_compare_exchange_weak(&batch->begun, &begun, index + 1))
            break;
    char path[PATH_MAX], uri[PATH_MAX];
    struct status status = path_join(batch->directory, batch->keys[index], path);
    if (!failed(status))
        status = path_join(batch->store, batch->keys[index], uri);
    return failed(status) ? status : object_upload(path, uri, UPLOAD_PIECE);
}

static struct status remove_one(void *context, size_t index, struct coder *coder)
{
    (void)coder;
    const struct batch_of_keys *batch = context;
    char uri[PATH_MAX];
    struct status status = path_join(batch->store, batch->keys[index], uri);
    /* A server might resolve ".." in a key, and so delete another object. */
    return failed(status) || failed(bucket_check_uri(uri)) ? status : batch->remove(uri);
}

static struct status remove_ranks(struct batch_of_keys ranks[RANKS], struct status (*remove)(const char *uri))
{
    struct status status = status_ok();
    for (int rank = RANKS - 1; rank >= 0 && !failed(status); rank--) {
        ranks[rank].remove = remove;
        status = crew_for_each(ranks[rank].count, remove_one, &ranks[rank]);
    }
    return status;
}

/* Ends the thread's halt as it starts to delete. */
static struct status remove_old_store(const char *store)
{
    struct name_list keys = {0};
    struct status status = bucket_list(store, false, MOST_KEYS, &keys);
    if (!failed(status) && keys.names.count >= MOST_KEYS)
        status = status_error(STATUS_FAILED_PRECONDITION,
                              "\"%.200s\" has %d objects or more, which is too many to replace; delete it first", store,
                              MOST_KEYS);
    if (!failed(status) && !failed(status = halt_check())) {
        struct batch_of_keys ranks[RANKS];
        halt_swap(NULL);
        sort_into_ranks(&keys, store, ranks);
        status = remove_ranks(ranks, object_delete);
    }
    name_list_free(&keys);
    return status;
}

static struct status upload_store(const char *directory, struct name_list *files, const char *store)
{
    struct batch_of_keys ranks[RANKS];
    sort_into_ranks(files, store, ranks);
    struct status status = status_ok();
    for (int rank = 0; rank < RANKS; rank++) {
        /* Metadata that landed after it was taken back would stand for chunks that are gone. */
        if (rank == RANK_INNER_MARK) {
            status = failed(status) ? status : halt_check();
            halt_swap(NULL);
        }
        ranks[rank].directory = directory;
        if (!failed(status))
            status = crew_for_each(ranks[rank].count, upload_one, &ranks[rank]);
        ranks[rank].count = ranks[rank].begun;
    }
    if (failed(status))
        remove_ranks(ranks, object_take_back);
    return status;
}

struct status bucket_publish_store(const char *directory, struct name_list *files, const struct file_ref *target)
{
    struct halt *halt = halt_current();
    char old[PATH_MAX] = "";
    struct status status = target->overwrite ? bucket_find_store(target, old) : status_ok();
    if (!failed(status) && old[0])
        status = remove_old_store(old);
    if (!failed(status))
        status = upload_store(directory, files, target->path);
    halt_swap(halt);
    return status;
}
