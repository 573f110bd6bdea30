#include "server/user_files.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "core/text.h"
#include "formats/format.h"
#include "os/file.h"

struct status user_files_open(struct user_files *files, const char *root, bool any_path)
{
    *files = (struct user_files){.confined = !any_path};
    if (!root && !any_path)
        return status_ok();
    struct stat about;
    struct status status = path_resolve(any_path ? "." : root, files->root);
    if (!failed(status) && (stat(files->root, &about) != 0 || !S_ISDIR(about.st_mode)))
        status = status_error(STATUS_INVALID_ARGUMENT, "\"%.300s\" is not a directory; create it first", files->root);
    return status_at("--files-root", status);
}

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

static struct status locate(const struct user_files *files, const char *uri, char path[PATH_MAX])
{
    const char *given = strncmp(uri, "file://", 7) == 0 ? uri + 7 : uri;
    size_t scheme = strspn(given, "abcdefghijklmnopqrstuvwxyz0123456789");
    if (scheme > 0 && strncmp(given + scheme, "://", 3) == 0)
        return status_error(STATUS_INVALID_ARGUMENT, "\"%.200s\" is not a path; copy the file to a local disk", uri);
    if (!files->root[0])
        return status_error(STATUS_PERMISSION_DENIED, "this server lets jobs touch no files; start it with "
                                                      "--files-root DIR, or use /v1/arrays/{id}/data");
    char absolute[PATH_MAX];
    struct status status =
        given[0] == '/' ? path_join("/", given + 1, absolute) : path_join(files->root, given, absolute);
    if (failed(status))
        return status;
    status = path_resolve(absolute, path);
    if (files->confined && !(failed(status) ? starts_inside(files, absolute) : path_is_within(path, files->root)))
        return status_error(STATUS_PERMISSION_DENIED, "\"%.200s\" leads outside the files root; give a path under it",
                            uri);
    return status;
}

static struct status inspect(const void *context, const char *uri, struct file_ref *file, struct array_info *info)
{
    const struct format *format = NULL;
    struct array_file *opened = NULL;
    struct status status = locate(context, uri, file->path);
    if (!failed(status))
        status = format_for_reading(file, &format);
    if (!failed(status))
        status = format->open(file->path, false, &opened);
    if (opened) {
        *info = opened->info;
        format->close(opened);
    }
    return status;
}

static struct status check_vacant(const struct file_ref *target)
{
    struct stat about;
    if (lstat(target->path, &about) != 0)
        return status_ok();
    if (!S_ISREG(about.st_mode))
        return status_error(STATUS_INVALID_ARGUMENT, "\"%.300s\" is not a regular file; name a file", target->path);
    if (target->overwrite)
        return status_ok();
    return status_error(STATUS_ALREADY_EXISTS, "\"%.300s\" exists; choose another name, or set overwrite",
                        target->path);
}

static struct status check_target(const void *context, const char *uri, struct file_ref *file)
{
    const struct format *format;
    struct status status = locate(context, uri, file->path);
    if (!failed(status))
        status = check_vacant(file);
    return failed(status) ? status : format_for_writing(file, &format);
}

struct file_access user_files_access(const struct user_files *files)
{
    return (struct file_access){files, inspect, check_target};
}

struct status export_begin(const struct file_ref *target, const struct array_info *info, char **draft)
{
    const struct format *format = NULL;
    char path[PATH_MAX];
    struct status status = check_vacant(target);
    if (!failed(status))
        status = format_named(target->format, &format);
    if (!failed(status))
        status = path_for_draft(target->path, path);
    if (!failed(status))
        status = (*draft = strdup(path)) ? format->create(path, info) : status_no_memory();
    return status;
}

struct status export_publish(const struct file_ref *target, const char *draft)
{
    const struct format *format;
    struct status status = format_named(target->format, &format);
    if (!failed(status))
        status = format->complete(draft);
    return failed(status) ? status : path_publish(draft, target->path, target->overwrite);
}
