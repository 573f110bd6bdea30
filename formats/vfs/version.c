#include "formats/vfs/version.h"

#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/base/text.h"
#include "formats/io/cancel_token.h"
#include "formats/io/io_pool.h"
#include "formats/objectstore/bucket.h"
#include "formats/vfs/stores.h"

static uint64_t hash_of(const struct stat *about)
{
    int64_t facts[] = {(int64_t)about->st_ino, about->st_size,        about->st_mtim.tv_sec,
                       about->st_mtim.tv_nsec, about->st_ctim.tv_sec, about->st_ctim.tv_nsec};
    return XXH3_64bits(facts, sizeof facts);
}

struct status version_of_file(const char *path, uint64_t *version)
{
    *version = 0;
    if (is_bucket_uri(path)) {
        char byte;
        struct object_range range = {.size = 1, .into = &byte};
        struct status status = object_read(path, &range);
        if (!failed(status))
            *version = XXH3_64bits_withSeed(range.etag, strlen(range.etag), (uint64_t)range.object_size);
        return status.code == STATUS_NOT_FOUND ? status_ok() : status;
    }
    /* Opening the file makes NFS ask its server for fresh attributes. */
    struct stat about;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if ((fd >= 0 ? fstat(fd, &about) : stat(path, &about)) == 0 && !S_ISDIR(about.st_mode))
        *version = hash_of(&about);
    if (fd >= 0)
        close(fd);
    return status_ok();
}

/* For a store that may be read but not listed, which works if it has every chunk. Its metadata stands for the whole,
 * since whoever replaces a store rewrites that. */
static struct status version_of_metadata(const char *uri, uint64_t *version)
{
    for (const char *const *name = store_metadata_names; *name && !*version; name++) {
        char key[PATH_MAX];
        struct status status = path_join(uri, *name, key);
        if (failed(status) ||
            (failed(status = version_of_file(key, version)) && status.code != STATUS_PERMISSION_DENIED))
            return status;
    }
    return status_ok();
}

struct status version_of_tree(const char *path, uint64_t *version)
{
    *version = 0;
    struct status status;
    if (is_bucket_uri(path)) {
        status = bucket_version(path, version);
        return status.code == STATUS_PERMISSION_DENIED ? version_of_metadata(path, version) : status;
    }
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!tree)
        return status_no_memory();
    /* Directories count too, so that a chunk which came and went shows. The read comes before the check, since glibc
     * leaks a tree that is closed unread. */
    status = status_ok();
    for (const FTSENT *entry; (entry = fts_read(tree)) && !failed(status = cancel_token_check());)
        if (entry->fts_info != FTS_DP && entry->fts_info != FTS_NS)
            *version += hash_of(entry->fts_statp);
    fts_close(tree);
    return status;
}

struct status version_of(const char *path, uint64_t *version)
{
    char tree[PATH_MAX];
    size_t length = strlen(path);
    if (path[length - 1] != '/')
        return version_of_file(path, version);
    snprintf(tree, sizeof tree, "%.*s", (int)length - 1, path);
    return version_of_tree(tree, version);
}

/* `context` is a list of the iterators of an object. */
static struct status check_version(void *context, size_t index, struct coder *coder)
{
    (void)coder;
    void *entry = ((void **)context)[index];
    uint64_t version = 0;
    struct status status = version_of(json_object_iter_key(entry), &version);
    return failed(status) || (json_int_t)version == json_integer_value(json_object_iter_value(entry))
               ? status
               : status_error(STATUS_FAILED_PRECONDITION, "it has changed");
}

bool versions_unchanged(const json_t *versions)
{
    json_t *object = (json_t *)versions;
    void **entries = calloc(json_object_size(object) + 1, sizeof *entries);
    size_t remote = 0;
    bool unchanged = entries;
    for (void *entry = json_object_iter(object); entry && unchanged; entry = json_object_iter_next(object, entry)) {
        if (is_bucket_uri(json_object_iter_key(entry)))
            entries[remote++] = entry;
        else
            unchanged = !failed(check_version((void *)&entry, 0, NULL));
    }
    unchanged = unchanged && (remote == 0 || !failed(io_pool_for_each(remote, check_version, (void *)entries)));
    free((void *)entries);
    return unchanged;
}
