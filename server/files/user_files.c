#include "server/files/user_files.h"

#include <string.h>
#include <sys/stat.h>

#include "core/base/text.h"
#include "formats/objectstore/bucket.h"
#include "formats/publish/abandoned.h"
#include "formats/publish/publication.h"
#include "formats/read/reader.h"
#include "formats/vfs/version.h"
#include "formats/write/draft.h"
#include "os/files/directory.h"
#include "os/files/file.h"
#include "server/files/paths.h"
#include "server/files/patterns.h"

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

/* Finishes or removes the drafts that killed commands have left near this path. Those of a store's arrays lie inside
 * it, and those of its groups beside it or further up. */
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
    *version = 0;
    if (import->is_collection)
        return status_ok();
    if (!is_directory_format(import->format))
        return version_of_file(import->path, version);
    text_append(path, sizeof path, "%s/%s", import->path, import->folder);
    path[strlen(path) - 1] = '\0';
    return version_of_tree(path, version);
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

/* A store's version takes long to find, so it is left at 0, and the job is planned again when it starts. */
static struct status inspect_file(const struct user_files *files, struct plan *plan)
{
    struct file_ref *file = &plan->import;
    struct reader *reader = NULL;
    struct status status = settle_drafts(files, file->path);
    bool settled = !failed(status);
    if (settled)
        status = version_of_file(file->path, &file->version);
    /* A bucket that may not be listed denies access to a store's name, though the store can still be read. */
    if (!failed(status) || (status.code == STATUS_PERMISSION_DENIED && settled))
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

static struct status inspect(const void *context, const json_t *uri, struct plan *plan)
{
    struct file_list list = {0};
    struct status status = file_list_expand(context, uri, &list);
    if (!failed(status)) {
        text_copy(plan->import.path, sizeof plan->import.path, list.files.items->path);
        path_set_reach(context, &plan->import);
        status = list.files.count == 1 ? inspect_file(context, plan) : collection_survey(&list, plan);
    }
    file_list_free(&list);
    return status;
}

/* Such a target is refused: the next job would read it as one of the collection, and its old cells would be lost. */
static bool is_among_imports(const struct plan *plan, const char *path)
{
    return plan->import.is_collection && json_object_get(plan->companions, path);
}

/* A job that writes back to its own file replaces the variable that it read, in whichever group that is. */
static void choose_variable(const struct plan *plan, const struct format *format, struct file_ref *file)
{
    const struct file_ref *import = &plan->import;
    const char *imported = json_string_value(json_object_get(plan->attributes, "variable"));
    bool in_place = !file->variable[0] && !import->is_collection && strcmp(import->path, file->path) == 0;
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
    if (in_place && format->is_directory && depth > 0) {
        text_append(file->path, sizeof file->path, "/%.*s", depth, import->folder);
        file->existing = (size_t)(strrchr(file->path, '/') - file->path);
    }
}

static struct status check_target(const void *context, const char *uri, struct plan *plan)
{
    const struct user_files *files = context;
    struct file_ref *file = &plan->export;
    const struct format *format = NULL;
    struct status status = path_locate_target(files, uri, file);
    /* The draft would lie beside the root, and so outside it. */
    if (!failed(status) && files->confined && strcmp(file->path, files->root) == 0)
        return status_error(STATUS_INVALID_ARGUMENT, "\"%.200s\" is the files root itself; name a file in it", uri);
    if (!failed(status))
        status = file->format[0] ? format_named(file->format, &format) : format_by_extension(file->path, &format);
    if (!format)
        return status;
    text_copy(file->format, sizeof file->format, format->name);
    path_set_reach(files, file);
    if (is_among_imports(plan, file->path))
        return status_error(STATUS_FAILED_PRECONDITION,
                            "\"%.200s\" is one of the files that are imported; export to another folder", uri);
    if (plan->import.has_others && strcmp(plan->import.path, file->path) == 0)
        return status_error(STATUS_FAILED_PRECONDITION,
                            "\"%.200s\" has other series, which would be lost; export under another name", uri);
    choose_variable(plan, format, file);
    struct export_request request = {&plan->export, &plan->result, plan->attributes, NULL, NULL};
    char neighbour[PATH_MAX];
    if (failed(status = draft_choose(file, &plan->result, plan->attributes)) ||
        failed(status = draft_check(&request)) ||
        failed(status = settle_drafts(files,
                                      is_bucket_uri(file->path) ? file->path : path_first_new_part(file, neighbour))) ||
        failed(status = publication_check_target(file)))
        return status;
    return format->fit_target ? format->fit_target(file, plan->attributes) : status;
}

struct file_access user_files_access(const struct user_files *files)
{
    return (struct file_access){files, inspect, check_target};
}
