#include "server/user_files.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "core/text.h"
#include "formats/objectstore/bucket.h"
#include "formats/draft.h"
#include "formats/publish/publication.h"
#include "formats/reader.h"
#include "os/file.h"

static const char draft_prefix[] = "/.halod-draft-";

static struct status open_buckets(struct user_files *files, const char *staging)
{
    for (const char *const *prefix = files->buckets; prefix && *prefix; prefix++)
        if (!is_bucket_uri(*prefix))
            return status_invalid("--allow-bucket", "the value is \"%.200s\"; it must start with s3:// or gs://",
                                  *prefix);
    if (files->confined && (!files->buckets || !files->buckets[0]))
        return status_ok();
    struct status status = directory_make(staging);
    return status_at("--data-dir", failed(status) ? status : path_resolve(staging, files->staging));
}

struct status user_files_open(struct user_files *files, const struct server_options *options)
{
    *files = (struct user_files){.confined = !options->any_path, .buckets = options->allowed_buckets};
    const char *root = options->any_path ? "." : options->files_root;
    struct stat about;
    struct status status = root ? path_resolve(root, files->root) : status_ok();
    if (root && !failed(status) && (stat(files->root, &about) != 0 || !S_ISDIR(about.st_mode)))
        status = status_error(STATUS_INVALID_ARGUMENT, "\"%.300s\" is not a directory; create it first", files->root);
    return failed(status) ? status_at("--files-root", status) : open_buckets(files, options->data_dir);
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

static struct status locate_object(const struct user_files *files, const char *uri)
{
    struct status status = bucket_check_uri(uri);
    bool any = !files->confined && (!files->buckets || !files->buckets[0]);
    if (failed(status) || any || bucket_allows(files->buckets, uri))
        return status;
    return status_error(STATUS_PERMISSION_DENIED,
                        "this server lets no job touch \"%.200s\"; start it with --allow-bucket and a prefix of that",
                        uri);
}

static struct status locate(const struct user_files *files, const char *uri, char path[PATH_MAX])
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
    status = path_resolve(absolute, path);
    if (files->confined && !(failed(status) ? starts_inside(files, absolute) : path_is_within(path, files->root)))
        return status_error(STATUS_PERMISSION_DENIED, "\"%.200s\" leads outside the files root; give a path under it",
                            uri);
    return status;
}

static struct status inspect(const void *context, const char *uri, struct plan *plan)
{
    const struct user_files *files = context;
    struct file_ref *file = &plan->import;
    struct reader *reader = NULL;
    file->follow_links = !files->confined;
    struct status status = locate(files, uri, file->path);
    if (!failed(status))
        status = reader_open(file, true, FILE_BUDGET_BYTES, &reader);
    if (!reader)
        return status;
    text_copy(file->format, sizeof file->format, reader->format->name);
    plan->result = reader->file->info;
    json_decref(plan->attributes);
    plan->attributes = json_incref(reader->file->attributes);
    reader_close(reader);
    return status;
}

static struct export_order order_of(const struct plan *plan)
{
    return (struct export_order){&plan->export, &plan->result, plan->attributes};
}

static struct status check_target(const void *context, const char *uri, struct plan *plan)
{
    const struct user_files *files = context;
    struct file_ref *file = &plan->export;
    const struct format *format = NULL;
    struct status status = locate(files, uri, file->path);
    /* Its draft would lie beside it, outside. */
    if (!failed(status) && files->confined && strcmp(file->path, files->root) == 0)
        return status_error(STATUS_INVALID_ARGUMENT, "\"%.200s\" is the files root itself; name a file in it", uri);
    if (!failed(status))
        status = file->format[0] ? format_named(file->format, &format) : format_by_extension(file->path, &format);
    if (!format)
        return status;
    text_copy(file->format, sizeof file->format, format->name);
    const char *imported = json_string_value(json_object_get(plan->attributes, "variable"));
    if (imported && !file->variable[0] && format->has_variables)
        text_copy(file->variable, sizeof file->variable, imported);
    struct export_order order = order_of(plan);
    status = draft_check(&order);
    return failed(status) ? status : publish_check(file);
}

struct file_access user_files_access(const struct user_files *files)
{
    return (struct file_access){files, inspect, check_target};
}

struct status export_name_draft(const struct user_files *files, const struct file_ref *target, char **draft)
{
    char neighbour[PATH_MAX], path[PATH_MAX];
    struct status status = path_join(files->staging, "object", neighbour);
    if (!failed(status))
        status = path_for_draft(is_bucket_uri(target->path) ? neighbour : target->path, path);
    return failed(status) || (*draft = strdup(path)) ? status : status_no_memory();
}

/* A job may wait long after its paths were checked. */
static struct status check_unmoved(const char *draft)
{
    char resolved[PATH_MAX];
    struct status status = path_resolve(draft, resolved);
    if (failed(status) || strcmp(resolved, draft) == 0)
        return status;
    return status_error(STATUS_PERMISSION_DENIED, "the export's directory was moved, or now leads through a link");
}

struct status export_begin(const struct plan *plan, const char *draft)
{
    struct export_order order = order_of(plan);
    struct status status = check_unmoved(draft);
    if (!failed(status))
        status = publish_check(&plan->export);
    return failed(status) ? status : draft_create(draft, &order);
}

struct status export_complete(const struct plan *plan, const char *draft, char path[PATH_MAX])
{
    struct export_order order = order_of(plan);
    struct status status = check_unmoved(draft);
    return failed(status) ? status : draft_complete(draft, &order, path);
}

struct status export_publish(const struct plan *plan, const char *draft, const char *path)
{
    struct status status = check_unmoved(draft);
    return failed(status) ? status : publish_export(path, &plan->export);
}

void export_discard(const char *draft)
{
    const char *name = strrchr(draft, '/');
    if (name && strncmp(name, draft_prefix, strlen(draft_prefix)) == 0 && !failed(check_unmoved(draft)))
        path_remove(draft);
}
