#include "formats/zarr/store.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/json.h"
#include "core/base/text.h"
#include "core/base/unicode.h"
#include "core/numerics/portable.h"
#include "os/error.h"

enum { USUAL_JSON_BYTES = 64 << 10, MOST_JSON_BYTES = 16 << 20, MOST_JSON_DEPTH = 24 };

/* Starts a string that stands for a bare number in a verbatim document. */
static const char verbatim_quote[] = "\"\\u0001number ";

/* Opens `key` one part at a time, so that it passes no link unless `follow_links`. Returns -1 and sets errno if it
 * fails. */
static int open_beneath(int directory, const char *key, int flags, bool follow_links)
{
    flags |= O_CLOEXEC | O_NONBLOCK;
    if (follow_links)
        return openat(directory, key, flags);
    char parts[PATH_MAX], *rest = parts;
    text_copy(parts, sizeof parts, key);
    int fd = directory;
    while (rest && fd >= 0) {
        const char *part = strsep(&rest, "/");
        struct stat about;
        int next = openat(fd, *part ? part : ".", O_NOFOLLOW | (rest ? O_PATH | O_DIRECTORY | O_CLOEXEC : flags));
        int error = errno;
        if (next < 0 && error == ENOTDIR && fstatat(fd, part, &about, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISLNK(about.st_mode))
            error = ELOOP;
        if (fd != directory)
            close(fd);
        fd = next;
        errno = error;
    }
    return fd;
}

static struct status cannot_open(const char *root, const char *key)
{
    if (errno == ELOOP)
        return status_error(STATUS_PERMISSION_DENIED,
                            "\"%.200s/%.100s\" leads through a link; a server follows none inside a store", root, key);
    return status_from_errno(errno, "cannot open \"%s/%s\"", root, key);
}

struct status zarr_store_open(const char *root, bool follow_links, struct zarr_store *store)
{
    *store = (struct zarr_store){root, -1, follow_links};
    if (is_bucket_uri(root))
        return status_ok();
    int top = open("/", O_PATH | O_CLOEXEC);
    store->directory = top < 0 ? -1 : open_beneath(top, root + 1, O_PATH | O_DIRECTORY, follow_links);
    struct status status = status_ok();
    if (store->directory < 0)
        status = errno == ENOTDIR ? status_error(STATUS_INVALID_ARGUMENT,
                                                 "\"%.300s\" is not a directory, as a Zarr store must be", root)
                                  : cannot_open(root, "");
    if (top >= 0)
        close(top);
    return status;
}

void zarr_store_close(struct zarr_store *store)
{
    if (store->directory >= 0)
        close(store->directory);
    store->directory = -1;
}

static struct status read_file(const struct file *file, struct object_range *range)
{
    struct stat about;
    if (fstat(file->fd, &about) != 0 || !S_ISREG(about.st_mode))
        return status_error(STATUS_INVALID_ARGUMENT, "\"%.300s\" is not a regular file", file->path);
    int64_t offset = range->offset < 0 ? max64(about.st_size - (int64_t)range->size, 0) : range->offset;
    range->object_size = about.st_size;
    range->received = (size_t)max64(min64((int64_t)range->size, about.st_size - offset), 0);
    range->etag[0] = '\0';
    return file_read_at(file, range->into, range->received, offset);
}

struct status zarr_store_read(const struct zarr_store *store, const char *key, struct object_range *range)
{
    struct file file;
    struct status status = path_join(store->root, key, file.path);
    if (failed(status) || store->directory < 0)
        return failed(status) ? status : object_read(file.path, range);
    file.fd = open_beneath(store->directory, key, O_RDONLY, store->follow_links);
    if (file.fd < 0) {
        struct stat about;
        status = cannot_open(store->root, key);
        /* A dangling link is not an absent chunk: it is typical of a data set whose files have not been fetched. */
        if (status.code == STATUS_NOT_FOUND && store->follow_links &&
            fstatat(store->directory, key, &about, AT_SYMLINK_NOFOLLOW) == 0)
            return status_error(STATUS_INVALID_ARGUMENT, "\"%.300s\" is a link to nothing", file.path);
        return status;
    }
    status = read_file(&file, range);
    file_close(&file);
    return status;
}

static bool needs_quotes(const char *word, size_t length)
{
    char copy[48];
    int64_t integer;
    snprintf(copy, sizeof copy, "%.*s", (int)length, word);
    if (find_name(NAMES("NaN", "Infinity", "-Infinity"), copy) >= 0)
        return true;
    return length > 18 && strspn(copy, "-0123456789") == strlen(copy) && !parse_integer(copy, &integer);
}

/* Copies JSON to `out`, and quotes the numbers that jansson would refuse. Returns the deepest nesting. */
static int quote_odd_numbers(const char *text, size_t size, const char *opening, FILE *out)
{
    int depth = 0, deepest = 0;
    for (size_t at = 0, end; at < size; at = end) {
        end = at + 1;
        if (text[at] == '"') {
            while (end < size && text[end] != '"')
                end += text[end] == '\\' ? 2 : 1;
            end = end < size ? end + 1 : size;
        } else if (isalnum((unsigned char)text[at]) || text[at] == '-') {
            while (end < size && (isalnum((unsigned char)text[end]) || (text[end] && strchr("+-.", text[end]))))
                end++;
        }
        depth += (text[at] == '[' || text[at] == '{') - (text[at] == ']' || text[at] == '}');
        deepest = depth > deepest ? depth : deepest;
        bool quoted = end - at >= 3 && text[at] != '"' && needs_quotes(text + at, end - at);
        fputs(quoted ? opening : "", out);
        fwrite(text + at, 1, end - at, out);
        fputs(quoted ? "\"" : "", out);
    }
    return deepest;
}

/* Reads JSON as Python writes it: a bare NaN, an infinity or an integer past 64 bits becomes a string. */
static struct status parse(const char *bytes, size_t size, const char *opening, json_t **object)
{
    char *text, *strict = NULL;
    size_t strict_size;
    struct status status = unicode_decode(bytes, size, &text, &size);
    FILE *out = text ? open_memstream(&strict, &strict_size) : NULL;
    int depth = out ? quote_odd_numbers(text, size, opening, out) : 0;
    free(text);
    if (!out || !(strict = text_stream_finish(out, &strict)))
        return failed(status) ? status : status_no_memory();
    json_error_t error;
    *object = depth > MOST_JSON_DEPTH ? NULL : json_loadb(strict, strict_size, 0, &error);
    free(strict);
    if (depth > MOST_JSON_DEPTH)
        return status_error(STATUS_INVALID_ARGUMENT, "it is nested more than %d levels deep", MOST_JSON_DEPTH);
    if (!*object)
        return status_error(STATUS_INVALID_ARGUMENT, "it is not valid JSON at line %d: %s", error.line, error.text);
    if (json_is_object(*object))
        return status_ok();
    json_decref(*object);
    *object = NULL;
    return status_error(STATUS_INVALID_ARGUMENT, "it is not a JSON object");
}

static struct status read_json(const struct zarr_store *store, const char *key, const char *opening, json_t **object)
{
    *object = NULL;
    struct object_range range = {.object_size = USUAL_JSON_BYTES};
    struct status status = status_ok();
    while (!failed(status) && range.object_size > (int64_t)range.size && range.object_size <= MOST_JSON_BYTES) {
        free(range.into);
        range = (struct object_range){.size = (size_t)range.object_size + 1};
        range.into = malloc(range.size);
        status = range.into ? zarr_store_read(store, key, &range) : status_no_memory();
    }
    if (!failed(status)) {
        status = range.object_size > MOST_JSON_BYTES
                     ? status_error(STATUS_INVALID_ARGUMENT, "it is larger than the limit of 16 MiB")
                     : parse(range.into, range.received, opening, object);
        if (failed(status))
            status = status_error(status.code, "cannot read the store's \"%.100s\": %.260s", key, status.message);
    }
    free(range.into);
    return status.code == STATUS_NOT_FOUND ? status_ok() : status;
}

struct status zarr_store_json(const struct zarr_store *store, const char *node, const char *name, json_t **object)
{
    char key[ZARR_KEY_SIZE];
    snprintf(key, sizeof key, "%s%s", node, name);
    return read_json(store, key, "\"", object);
}

struct status zarr_store_json_verbatim(const struct zarr_store *store, const char *key, json_t **object)
{
    return read_json(store, key, verbatim_quote, object);
}

char *zarr_json_format_verbatim(const json_t *object)
{
    char *text = json_text_format(object), *to = text;
    for (const char *from = text; from && *from;) {
        if (strncmp(from, verbatim_quote, strlen(verbatim_quote)) != 0) {
            *to++ = *from++;
            continue;
        }
        for (from += strlen(verbatim_quote); *from != '"';)
            *to++ = *from++;
        from++;
    }
    if (to)
        *to = '\0';
    return text;
}

static struct status list_directory(const struct zarr_store *store, const char *node, size_t most,
                                    struct name_list *children)
{
    int fd = open_beneath(store->directory, *node ? node : ".", O_RDONLY | O_DIRECTORY, store->follow_links);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        struct status status = cannot_open(store->root, node);
        if (fd >= 0)
            close(fd);
        return status;
    }
    bool listed = true;
    for (const struct dirent *entry; listed && children->names.count <= most && (entry = readdir(directory));)
        if (entry->d_type != DT_REG)
            listed = name_list_add(children, entry->d_name);
    closedir(directory);
    return listed ? status_ok() : status_no_memory();
}

struct status zarr_store_children(const struct zarr_store *store, const char *node, size_t most,
                                  struct name_list *children)
{
    char uri[PATH_MAX];
    struct status status = path_join(store->root, node, uri);
    uri[strlen(uri) - 1] = '\0';
    if (!failed(status))
        status =
            store->directory < 0 ? bucket_list(uri, true, most, children) : list_directory(store, node, most, children);
    for (size_t i = children->names.count; i-- > 0;) {
        if (children->names.items[i][0] == '.' || !children->names.items[i][0]) {
            free(children->names.items[i]);
            LIST_REMOVE(children->names, i);
        }
    }
    name_list_sort(children);
    return status;
}
