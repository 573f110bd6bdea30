#include "server/user_files.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "core/text.h"
#include "formats/draft.h"
#include "formats/objectstore/bucket.h"
#include "formats/publish/abandoned.h"
#include "formats/publish/publication.h"
#include "formats/reader.h"
#include "formats/version.h"
#include "os/error.h"
#include "os/file.h"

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
    return failed(status) ? status_at("--files-root", status)
                          : open_buckets(files, options->any_path ? directory_for_temporaries() : options->data_dir);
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

/* The drafts of a store's members lie in it, and those of its groups beside it or further up. */
static struct status settle_drafts(const struct user_files *files, const char *path)
{
    char folder[PATH_MAX];
    if (files->confined || is_bucket_uri(path))
        return files->confined ? status_ok() : drafts_settle(files->staging, path);
    path_split(path, folder);
    struct status status = drafts_settle(folder, path);
    return failed(status) ? status : drafts_settle(path, path);
}

static bool is_directory_format(const char *name)
{
    const struct format *format = NULL;
    format_named(name, &format);
    return format && format->is_directory;
}

struct status import_version(const struct file_ref *import, uint64_t *version)
{
    char path[PATH_MAX] = "";
    if (!is_directory_format(import->format))
        return version_of_file(import->path, version);
    text_append(path, sizeof path, "%s/%s", import->path, import->folder);
    path[strlen(path) - 1] = '\0';
    return version_of_tree(path, version);
}

static size_t reach_of(const struct user_files *files, const char *path)
{
    if (!is_bucket_uri(path))
        return files->confined ? strlen(files->root) : 1;
    char start[PATH_MAX];
    size_t length = SCHEME_LENGTH;
    for (;; length++) {
        length += strcspn(path + length, "/");
        snprintf(start, sizeof start, "%.*s", (int)length, path);
        if (!path[length] || (!files->confined && (!files->buckets || !files->buckets[0])) ||
            bucket_allows(files->buckets, start))
            return length;
    }
}

bool import_companions_unchanged(const json_t *companions)
{
    const char *path;
    json_t *known;
    json_object_foreach ((json_t *)companions, path, known) {
        uint64_t version = 0;
        if (failed(version_of_file(path, &version)) || (json_int_t)version != json_integer_value(known))
            return false;
    }
    return true;
}

static struct status take_companions(struct plan *plan, json_t *companions)
{
    const char *path;
    json_t *known;
    struct status status = status_ok();
    json_decref(plan->companions);
    plan->companions = json_incref(companions);
    json_object_foreach (companions, path, known) {
        uint64_t version = 0;
        status = failed(status) ? status : version_of_file(path, &version);
        json_object_set_new_nocheck(companions, path, json_integer((json_int_t)version));
    }
    return status;
}

static void set_reach(const struct user_files *files, struct file_ref *file)
{
    file->follow_links = !files->confined;
    file->reach = reach_of(files, file->path);
    text_copy(file->buckets, sizeof file->buckets,
              !files->confined && (!files->buckets || !files->buckets[0]) ? "*" : "");
    /* A prefix that was cut short would allow more. */
    for (const char *const *prefix = files->buckets; prefix && *prefix; prefix++)
        if (strlen(file->buckets) + strlen(*prefix) + 2 <= sizeof file->buckets)
            text_append(file->buckets, sizeof file->buckets, "%s,", *prefix);
}

/* A store's version takes long to find, so it is left at 0, and the job is planned again when it starts. */
static struct status inspect(const void *context, const char *uri, struct plan *plan)
{
    const struct user_files *files = context;
    struct file_ref *file = &plan->import;
    struct reader *reader = NULL;
    struct status status = locate(files, uri, file->path);
    if (!failed(status))
        set_reach(files, file);
    bool looked = !failed(status) && !failed(status = settle_drafts(files, file->path));
    if (looked)
        status = version_of_file(file->path, &file->version);
    /* A bucket that may not be listed says that of a store's name. */
    if (!failed(status) || (status.code == STATUS_PERMISSION_DENIED && looked))
        status = reader_open(file, true, FILE_BUDGET_BYTES, &reader);
    if (!reader)
        return status;
    text_copy(file->format, sizeof file->format, reader->format->name);
    text_copy(file->folder, sizeof file->folder, reader->file->folder ? reader->file->folder : "");
    memcpy(file->dims, reader->file->info.dims, sizeof file->dims);
    plan->result = reader->file->info;
    json_decref(plan->attributes);
    plan->attributes = json_object_size(reader->file->attributes) ? json_incref(reader->file->attributes) : NULL;
    file->needs_meaning = reader->file->needs_meaning && reader->file->format != reader->format;
    file->rescaled = reader->file->rescaled;
    file->has_others = reader->file->has_others;
    status = take_companions(plan, reader->file->companions);
    reader_close(reader);
    return status;
}

static struct export_order order_of(const struct plan *plan)
{
    return (struct export_order){&plan->export, &plan->result, plan->attributes};
}

/* A job that writes back to its own file replaces the variable that it read, in whichever group that is. */
static void choose_variable(const struct plan *plan, const struct format *format, struct file_ref *file)
{
    const struct file_ref *import = &plan->import;
    const char *imported = json_string_value(json_object_get(plan->attributes, "variable"));
    bool in_place = !file->variable[0] && strcmp(import->path, file->path) == 0;
    if (imported && !file->variable[0] && format->has_variables)
        text_copy(file->variable, sizeof file->variable, imported);
    file->keeps_others = in_place || file->variable[0];
    const char *ending = strstr(file->path + max64((int64_t)strlen(file->path) - 10, 0), ".ome.zarr");
    file->as_ome = format->is_directory && (ending || json_object_get(plan->attributes, "ome"));
    /* Only a group can have coordinates, or be OME-Zarr. */
    if (format->is_directory && !file->keeps_others && (file->as_ome || json_object_get(plan->attributes, "geotiff")))
        text_copy(file->variable, sizeof file->variable, file->as_ome ? "0" : "data");
    file->as_ome &= file->variable[0] != '\0';
    text_copy(file->replaced, sizeof file->replaced, in_place ? import->variable : file->variable);
    int depth = (int)strlen(import->folder) - (int)strlen(file->variable) - 2;
    if (in_place && format->is_directory && depth > 0)
        text_append(file->path, sizeof file->path, "/%.*s", depth, import->folder);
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
    set_reach(files, file);
    if (plan->import.has_others && strcmp(plan->import.path, file->path) == 0)
        return status_error(STATUS_FAILED_PRECONDITION,
                            "\"%.200s\" has other series, which would be lost; export under another name", uri);
    choose_variable(plan, format, file);
    struct export_order order = order_of(plan);
    if (failed(status = draft_check(&order)) || failed(status = settle_drafts(files, file->path)) ||
        failed(status = publish_check(file)))
        return status;
    return format->fit_target ? format->fit_target(file, plan->attributes) : status;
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

struct status export_begin(const struct user_files *files, const struct plan *plan, const char *draft, int *lock)
{
    struct export_order order = order_of(plan);
    struct status status = check_unmoved(draft);
    if (failed(status) || failed(status = publish_check(&plan->export)))
        return status;
    if (mkdir(draft, 0700) != 0)
        return status_from_errno(errno, "cannot create \"%s\"", draft);
    status = files->confined ? status : draft_claim(draft, lock);
    return failed(status) ? status : draft_create(draft, &order);
}

struct status export_stage(const struct plan *plan, const char *draft, struct publication **publication)
{
    char path[PATH_MAX];
    struct export_order order = order_of(plan);
    struct status status = check_unmoved(draft);
    if (failed(status) || failed(status = draft_complete(draft, &order, path)) || failed(status = check_unmoved(draft)))
        return status;
    return publication_stage(draft, path, &order, publication);
}

static bool is_draft(const char *path)
{
    const char *name = strrchr(path, '/');
    return name && strncmp(name + 1, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) == 0 && !failed(check_unmoved(path));
}

struct status export_recover(const char *draft, struct publication **publication)
{
    *publication = NULL;
    return is_draft(draft) ? publication_load(draft, publication) : status_ok();
}

void export_discard(const char *draft)
{
    struct publication *publication;
    export_recover(draft, &publication);
    if (publication)
        publication_discard(publication);
    else if (is_draft(draft))
        path_remove(draft);
    publication_free(publication);
}
