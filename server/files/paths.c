#include "server/files/paths.h"

#include <stdlib.h>

#include "core/base/text.h"
#include "formats/objectstore/bucket.h"
#include "os/files/directory.h"
#include "os/files/file.h"

/* Whether the part of `path` that exists is under the root, so that an error tells nothing of what lies outside. */
static bool starts_inside(const struct user_files *files, const char *path)
{
    char part[PATH_MAX], resolved[PATH_MAX];
    text_copy(part, sizeof part, path);
    while (!realpath(part, resolved)) {
        char *slash = strrchr(part, '/');
        if (!slash || slash == part)
            return strcmp(files->root, "/") == 0;
        *slash = '\0';
    }
    return path_is_within(resolved, files->root);
}

static bool allows_any_bucket(const struct user_files *files)
{
    return !files->confined && (!files->buckets || !files->buckets[0]);
}

static struct status locate_object(const struct user_files *files, const char *uri)
{
    struct status status = bucket_check_uri(uri);
    if (failed(status) || allows_any_bucket(files) || bucket_allows(files->buckets, uri))
        return status;
    return status_error(STATUS_PERMISSION_DENIED,
                        "this server lets no job touch \"%.200s\"; start it with --allow-bucket and a prefix of that",
                        uri);
}

/* With `existing`, folders on the way may be absent too. */
static struct status locate(const struct user_files *files, const char *uri, char path[PATH_MAX], size_t *existing)
{
    /* A directory is often written with a slash at its end. */
    char given[PATH_MAX];
    if (!text_copy(given, sizeof given, strncmp(uri, "file://", 7) == 0 ? uri + 7 : uri))
        return status_error(STATUS_INVALID_ARGUMENT, "the path \"%.100s...\" is too long", uri);
    size_t scheme = strspn(given, "abcdefghijklmnopqrstuvwxyz0123456789");
    bool has_scheme = scheme > 0 && strncmp(given + scheme, "://", 3) == 0;
    for (size_t length = strlen(given); length > 1 && given[length - 1] == '/';)
        given[--length] = '\0';
    if (is_bucket_uri(given)) {
        text_copy(path, PATH_MAX, given);
        return locate_object(files, path);
    }
    if (has_scheme)
        return status_error(STATUS_INVALID_ARGUMENT,
                            "halod cannot reach \"%.200s\"; give a path, s3://bucket/key or gs://bucket/key", uri);
    if (!files->root[0])
        return status_error(STATUS_PERMISSION_DENIED, "this server lets jobs touch no files; start it with "
                                                      "--files-root DIR, or use /v1/arrays/{id}/data");
    char absolute[PATH_MAX];
    struct status status =
        given[0] == '/' ? path_join("/", given + 1, absolute) : path_join(files->root, given, absolute);
    if (failed(status))
        return status;
    status = existing ? path_resolve_new(absolute, path, existing) : path_resolve(absolute, path);
    if (files->confined && !(failed(status) ? starts_inside(files, absolute) : path_is_within(path, files->root)))
        return status_error(STATUS_PERMISSION_DENIED, "\"%.200s\" leads outside the files root; give a path under it",
                            uri);
    return status;
}

struct status path_locate(const struct user_files *files, const char *uri, char path[PATH_MAX])
{
    return locate(files, uri, path, NULL);
}

struct status path_locate_target(const struct user_files *files, const char *uri, struct file_ref *target)
{
    return locate(files, uri, target->path, &target->existing);
}

size_t path_reach(const struct user_files *files, const char *path)
{
    if (!is_bucket_uri(path))
        return files->confined ? strlen(files->root) : 1;
    char start[PATH_MAX];
    size_t length = SCHEME_LENGTH;
    for (;; length++) {
        length += strcspn(path + length, "/");
        snprintf(start, sizeof start, "%.*s", (int)length, path);
        if (!path[length] || allows_any_bucket(files) || bucket_allows(files->buckets, start))
            return length;
    }
}

void path_set_reach(const struct user_files *files, struct file_ref *file)
{
    file->follow_links = !files->confined;
    file->reach = path_reach(files, file->path);
    text_copy(file->buckets, sizeof file->buckets, allows_any_bucket(files) ? "*" : "");
    /* A prefix that does not fit is left out, since a truncated one would allow more. */
    for (const char *const *prefix = files->buckets; prefix && *prefix; prefix++)
        if (strlen(file->buckets) + strlen(*prefix) + 2 <= sizeof file->buckets)
            text_append(file->buckets, sizeof file->buckets, "%s,", *prefix);
}

const char *path_first_new_part(const struct file_ref *target, char path[PATH_MAX])
{
    text_copy(path, PATH_MAX, target->path);
    path[target->existing + 1 + strcspn(path + target->existing + 1, "/")] = '\0';
    return path;
}
