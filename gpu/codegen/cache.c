#include "gpu/codegen/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/base/list.h"
#include "core/base/text.h"
#include "os/error.h"
#include "os/files/directory.h"
#include "os/files/file.h"
#include "os/random.h"

enum { MOST_BYTES = 128 << 20, KEY_DIGITS = 32, DRAFT_DIGITS = 16 };

static const char extension[] = ".kernel";

struct status kernel_cache_open(const char *path, struct kernel_cache *cache)
{
    cache->folder = -1;
    struct status status = directory_make(path);
    if (failed(status))
        return status;
    struct stat about;
    cache->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cache->folder < 0 || fstat(cache->folder, &about) != 0)
        status = status_from_errno(errno, "cannot open \"%s\"", path);
    else if (about.st_uid != geteuid() || about.st_mode & (S_IWGRP | S_IWOTH))
        status = status_error(STATUS_PERMISSION_DENIED,
                              "other users can write to \"%.250s\"; make it yours alone, with chmod 700", path);
    if (failed(status))
        kernel_cache_close(cache);
    return status;
}

void kernel_cache_close(struct kernel_cache *cache)
{
    if (cache->folder >= 0)
        close(cache->folder);
    cache->folder = -1;
}

static struct short_text name_of(XXH128_hash_t key)
{
    struct short_text name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "%016" PRIx64 "%s", key.high64, key.low64, extension);
    return name;
}

static uint64_t checksum_of(XXH128_hash_t key, const struct kernel_image *image)
{
    return XXH3_64bits_withSeed(image->bytes, image->size, key.low64);
}

bool kernel_cache_get(const struct kernel_cache *cache, XXH128_hash_t key, struct kernel_image *image)
{
    int fd = openat(cache->folder, name_of(key).text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stat about;
    uint64_t checksum;
    bool whole = fstat(fd, &about) == 0 && about.st_size > (off_t)sizeof checksum && about.st_size < MOST_BYTES;
    image->size = whole ? (size_t)about.st_size - sizeof checksum : 0;
    image->bytes = whole ? malloc(image->size) : NULL;
    struct iovec parts[] = {{image->bytes, image->size}, {&checksum, sizeof checksum}};
    whole = image->bytes && readv(fd, parts, 2) == about.st_size && checksum == checksum_of(key, image);
    if (whole) {
        futimens(fd, NULL);
    } else {
        free(image->bytes);
        *image = (struct kernel_image){0};
    }
    close(fd);
    return whole;
}

struct entry {
    struct short_text name;
    time_t used;
    off_t size;
};

static int newest_first(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return (a->used < b->used) - (a->used > b->used);
}

/* Matches entries and their drafts, and nothing else that the folder may hold. */
static bool is_ours(const char *name)
{
    return strspn(name, "0123456789abcdef") == KEY_DIGITS &&
           strncmp(name + KEY_DIGITS, extension, strlen(extension)) == 0;
}

static void trim(const struct kernel_cache *cache)
{
    int fd = openat(cache->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        if (fd >= 0)
            close(fd);
        return;
    }
    LIST(struct entry) entries = {0};
    struct stat about;
    for (const struct dirent *found; (found = readdir(folder));) {
        struct entry entry;
        if (is_ours(found->d_name) && text_copy(entry.name.text, sizeof entry.name.text, found->d_name) &&
            fstatat(fd, found->d_name, &about, AT_SYMLINK_NOFOLLOW) == 0)
            (void)LIST_APPEND(entries, ((struct entry){entry.name, about.st_mtime, about.st_size}));
    }
    if (entries.count)
        qsort(entries.items, entries.count, sizeof *entries.items, newest_first);
    off_t kept = 0;
    for (size_t i = 0; i < entries.count; i++)
        if ((kept += entries.items[i].size) > MOST_BYTES)
            unlinkat(fd, entries.items[i].name.text, 0);
    free(entries.items);
    closedir(folder);
}

/* The checksum catches a file that a crash cut short, so nothing is synced. */
void kernel_cache_put(const struct kernel_cache *cache, XXH128_hash_t key, const struct kernel_image *image)
{
    struct short_text name = name_of(key), draft = name;
    char unique[DRAFT_DIGITS + 1];
    random_hex(unique, sizeof unique);
    text_append(draft.text, sizeof draft.text, ".%s", unique);
    int fd = openat(cache->folder, draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    uint64_t checksum = checksum_of(key, image);
    struct iovec parts[] = {{image->bytes, image->size}, {&checksum, sizeof checksum}};
    bool written = writev(fd, parts, 2) == (ssize_t)(image->size + sizeof checksum);
    if (close(fd) != 0 || !written || renameat(cache->folder, draft.text, cache->folder, name.text) != 0)
        unlinkat(cache->folder, draft.text, 0);
    trim(cache);
}
