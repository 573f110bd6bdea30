#include "formats/read/broker.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/json.h"
#include "formats/io/cancel_token.h"
#include "formats/objectstore/bucket.h"
#include "os/error.h"
#include "os/net/socket.h"
#include "os/thread.h"

enum { MOST_GDAL_PATH = PATH_MAX - 8 };

void broker_name(const char *path, char name[PATH_MAX])
{
    if (is_bucket_uri(path))
        snprintf(name, PATH_MAX, "/vsi%.2s/%.*s", path, MOST_GDAL_PATH, path + SCHEME_LENGTH);
    else
        text_copy(name, PATH_MAX, path);
}

/* Whether the file is one of GDAL's own data tables, such as GRIB's names of parameters. */
static bool is_table(const char *name)
{
    char folder[PATH_MAX];
    path_split(name, folder);
    return strcmp(folder, HALOD_GDAL_DATA) == 0;
}

static struct status out_of_reach(const char *name)
{
    return status_error(STATUS_PERMISSION_DENIED,
                        "the file refers to \"%.200s\", which is not under the files root or in an allowed bucket",
                        name);
}

static struct status locate_on_disk(const struct file_ref *ref, const char *name, char path[PATH_MAX])
{
    char root[PATH_MAX], absolute[PATH_MAX];
    snprintf(root, sizeof root, "%.*s", (int)ref->reach, ref->path);
    struct status status;
    if (*name == '/' || ref->follow_links)
        text_copy(absolute, sizeof absolute, name);
    else if (failed(status = path_join(root, name, absolute)))
        return status;
    /* A path outside the root gets the same error whether it exists or not. */
    status = path_resolve(absolute, path);
    bool inside =
        failed(status) ? path_is_within(absolute, root) && !strstr(absolute, "/..") : path_is_within(path, root);
    return inside || ref->follow_links ? status : out_of_reach(name);
}

static struct status locate(const struct broker *broker, const char *name, char path[PATH_MAX])
{
    const struct file_ref *ref = broker->ref;
    char folder[PATH_MAX];
    const char *last = path_split(name, folder), *extension = strrchr(last, '.');
    if (is_table(name) && extension && strcmp(extension, ".csv") == 0)
        return path_join(HALOD_GDAL_DATA, last, path);
    if (broker->draft && strcmp(folder, broker->draft) == 0 && *last != '.')
        return path_join(folder, last, path);
    if (strncmp(name, "/vsis3/", 7) == 0 || strncmp(name, "/vsigs/", 7) == 0) {
        snprintf(path, PATH_MAX, "%.2s://%s", name + 4, name + 7);
        bool allowed = ref && (strcmp(ref->buckets, "*") == 0 || bucket_allows(NAMES(ref->buckets), path));
        return allowed && !failed(bucket_check_uri(path)) ? status_ok() : out_of_reach(path);
    }
    if (ref && !is_bucket_uri(ref->path) && strncmp(name, "/vsi", 4) != 0 && !strstr(name, "://"))
        return locate_on_disk(ref, name, path);
    /* GDAL looks for its tables in the working directory too. */
    return broker->draft || strncmp(name, "./", 2) == 0 || is_table(name)
               ? status_error(STATUS_NOT_FOUND, "there is no such file")
               : out_of_reach(name);
}

static void close_other(struct byte_source **other)
{
    if (*other)
        byte_source_close(*other);
    free(*other);
    *other = NULL;
}

void broker_close(struct broker *broker)
{
    for (int i = 0; i < BROKER_SOURCES; i++)
        close_other(&broker->others[i]);
}

static struct status find_source(struct broker *broker, const char *name, struct byte_source **source)
{
    char path[PATH_MAX] = "";
    if ((*source = broker->source))
        broker_name(broker->source->name, path);
    if (*source && strcmp(name, path) == 0)
        return status_ok();
    struct status status = locate(broker, name, path);
    for (int i = 0; i < BROKER_SOURCES && !failed(status); i++)
        if ((*source = broker->others[i]) && strcmp((*source)->name, path) == 0)
            return status;
    struct stat about;
    if (failed(status) || (!is_bucket_uri(path) && (stat(path, &about) != 0 || S_ISDIR(about.st_mode))))
        return failed(status) ? status : status_error(STATUS_NOT_FOUND, "there is no such file");
    struct byte_source **other = &broker->others[broker->opened++ % BROKER_SOURCES];
    close_other(other);
    status = (*source = *other = malloc(sizeof **other)) ? byte_source_open(path, *other) : status_no_memory();
    if (failed(status))
        close_other(other);
    else if (!is_table(name))
        json_object_set_new_nocheck(broker->touched, path, json_null());
    /* A bucket that may not be listed reports an absent object as forbidden. */
    if (status.code == STATUS_PERMISSION_DENIED && is_bucket_uri(path))
        status.code = STATUS_NOT_FOUND;
    return status;
}

static struct status change_file(struct broker *broker, const struct file_request *request, const char *bytes)
{
    char path[PATH_MAX], folder[PATH_MAX];
    struct file file = {.fd = -1};
    broker_close(broker);
    path_split(request->path, folder);
    struct status status = broker->draft && strcmp(folder, broker->draft) == 0
                               ? locate(broker, request->path, path)
                               : status_error(STATUS_NOT_FOUND, "nothing may be written there");
    if (!failed(status) && (request->kind == FILE_CREATE || request->kind == FILE_REMOVE))
        unlink(path);
    if (!failed(status) && request->kind != FILE_REMOVE &&
        !failed(status = file_open_exact(path, O_WRONLY | O_CREAT, &file)))
        status = file_write_at(&file, bytes, (size_t)request->size, request->offset);
    if (!failed(status) && request->kind == FILE_RESIZE && ftruncate(file.fd, request->offset) != 0)
        status = status_from_errno(errno, "cannot write \"%s\"", path);
    file_close(&file);
    return status;
}

static bool answer(struct broker *broker, int socket, struct file_request *request, char *bytes)
{
    struct byte_source *source = NULL;
    int64_t size = 0, given = 0;
    request->path[sizeof request->path - 1] = '\0';
    if (request->offset < 0 || request->size < 0 || request->size > BROKER_STEP_BYTES ||
        (request->kind == FILE_WRITE && failed(socket_receive(socket, bytes, (size_t)request->size))))
        return false;
    request->size *= request->kind == FILE_READ || request->kind == FILE_WRITE;
    struct status status =
        request->kind == FILE_READ ? find_source(broker, request->path, &source) : change_file(broker, request, bytes);
    if (source && !failed(status) && (given = min64(request->size, (size = source->size) - request->offset)) > 0)
        status = byte_source_read(source, bytes, (size_t)given, request->offset);
    if (failed(status) && status.code != STATUS_NOT_FOUND && !failed(broker->failure))
        broker->failure = status;
    size = failed(status) ? -1 : size;
    return !failed(socket_send(socket, &size, sizeof size, bytes, failed(status) ? 0 : (size_t)max64(given, 0)));
}

bool broker_serve(struct broker *broker, int socket)
{
    struct file_request request = {.kind = FILE_READ};
    char *bytes = NULL;
    for (bool going = true; going;) {
        struct status cancelled = cancel_token_check();
        if (failed(cancelled))
            broker->failure = cancelled;
        else if (!wait_readable(&socket, 1, 0.1))
            continue;
        going = !failed(cancelled) && !failed(socket_receive(socket, &request, sizeof request)) &&
                request.kind != FILE_NO_MORE && (bytes = bytes ? bytes : malloc(BROKER_STEP_BYTES)) &&
                answer(broker, socket, &request, bytes);
    }
    free(bytes);
    return request.kind == FILE_NO_MORE;
}
