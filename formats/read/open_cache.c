#include "formats/read/open_cache.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/base/json.h"
#include "core/base/text.h"
#include "formats/vfs/listing.h"

enum { KEPT_FOLDERS = 8, MOST_PROTOTYPES = 64 };

struct idle_helper {
    char reader[16];
    struct helper helper;
};

struct open_cache {
    pthread_mutex_t mutex;
    struct listed_folder {
        char path[PATH_MAX];
        struct name_list names; /* Sorted. */
        bool is_known;
    } folders[KEPT_FOLDERS];
    unsigned folders_listed;
    LIST(struct idle_helper) helpers;
    struct raster_prototype prototypes[MOST_PROTOTYPES];
    int prototype_count;
};

struct open_cache *open_cache_new(void)
{
    struct open_cache *cache = calloc(1, sizeof *cache);
    if (cache)
        pthread_mutex_init(&cache->mutex, NULL);
    return cache;
}

void open_cache_free(struct open_cache *cache)
{
    if (!cache)
        return;
    for (int i = 0; i < KEPT_FOLDERS; i++)
        name_list_free(&cache->folders[i].names);
    for (size_t i = 0; i < cache->helpers.count; i++)
        helper_stop(&cache->helpers.items[i].helper);
    for (int i = 0; i < cache->prototype_count; i++) {
        json_decref(cache->prototypes[i].attributes);
        free(cache->prototypes[i].metadata);
    }
    free(cache->helpers.items);
    pthread_mutex_destroy(&cache->mutex);
    free(cache);
}

static bool comes_before(const void *name, const void *start)
{
    return strcmp(name, start) < 0;
}

static const struct listed_folder *list(struct open_cache *cache, const char *path)
{
    for (int i = 0; i < KEPT_FOLDERS; i++)
        if (strcmp(cache->folders[i].path, path) == 0)
            return &cache->folders[i];
    struct listed_folder *folder = &cache->folders[cache->folders_listed++ % KEPT_FOLDERS];
    name_list_free(&folder->names);
    text_copy(folder->path, sizeof folder->path, path);
    folder->is_known = !failed(folder_list(path, &folder->names));
    name_list_sort(&folder->names);
    return folder;
}

bool open_cache_list(struct open_cache *cache, const char *folder, const char *start, struct name_list *endings)
{
    pthread_mutex_lock(&cache->mutex);
    const struct listed_folder *listed = list(cache, folder);
    bool whole = listed->is_known;
    char *const *names = listed->names.names.items;
    for (size_t at = LIST_SEARCH(listed->names.names, comes_before, start);
         whole && at < listed->names.names.count && strncmp(names[at], start, strlen(start)) == 0; at++)
        whole = name_list_add(endings, names[at] + strlen(start));
    pthread_mutex_unlock(&cache->mutex);
    return whole;
}

bool open_cache_take_helper(struct open_cache *cache, const char *reader, struct helper *helper)
{
    pthread_mutex_lock(&cache->mutex);
    size_t at = 0;
    while (at < cache->helpers.count && strcmp(cache->helpers.items[at].reader, reader) != 0)
        at++;
    bool found = at < cache->helpers.count;
    if (found) {
        *helper = cache->helpers.items[at].helper;
        LIST_REMOVE(cache->helpers, at);
    }
    pthread_mutex_unlock(&cache->mutex);
    return found;
}

void open_cache_keep_helper(struct open_cache *cache, const char *reader, struct helper *helper)
{
    struct idle_helper idle = {.helper = *helper};
    text_copy(idle.reader, sizeof idle.reader, reader);
    pthread_mutex_lock(&cache->mutex);
    bool kept = LIST_APPEND(cache->helpers, idle);
    pthread_mutex_unlock(&cache->mutex);
    if (!kept)
        helper_stop(helper);
    *helper = (struct helper){0};
}

const struct raster_prototype *open_cache_find_prototype(struct open_cache *cache, uint64_t key)
{
    const struct raster_prototype *found = NULL;
    pthread_mutex_lock(&cache->mutex);
    for (int i = 0; i < cache->prototype_count && !found; i++)
        found = cache->prototypes[i].key == key ? &cache->prototypes[i] : NULL;
    pthread_mutex_unlock(&cache->mutex);
    return found;
}

void open_cache_add_prototype(struct open_cache *cache, const struct raster_prototype *prototype)
{
    struct raster_prototype own = *prototype;
    own.attributes = json_duplicate(prototype->attributes);
    own.metadata = strdup(prototype->metadata);
    pthread_mutex_lock(&cache->mutex);
    bool kept = own.attributes && own.metadata && cache->prototype_count < MOST_PROTOTYPES;
    if (kept)
        cache->prototypes[cache->prototype_count++] = own;
    pthread_mutex_unlock(&cache->mutex);
    if (!kept) {
        json_decref(own.attributes);
        free(own.metadata);
    }
}
