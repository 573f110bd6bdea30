#include "formats/objectstore/bucket.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/base/text.h"
#include "core/numerics/portable.h"
#include "formats/io/cancel_token.h"
#include "formats/io/io_pool.h"
#include "formats/objectstore/request.h"
#include "formats/objectstore/xml.h"

enum { PART_BYTES = 16 << 20, MOST_PARTS = 10000, UPLOAD_ID_SIZE = 1024 };

static const double roll_back_seconds = 5;

bool is_bucket_uri(const char *name)
{
    return strncmp(name, "s3://", SCHEME_LENGTH) == 0 || strncmp(name, "gs://", SCHEME_LENGTH) == 0;
}

struct status bucket_check_uri(const char *uri)
{
    const char *bucket = uri + SCHEME_LENGTH;
    const char *key = bucket + strspn(bucket, "abcdefghijklmnopqrstuvwxyz0123456789.-_");
    if (key == bucket || *bucket == '.' || *key != '/' || strlen(key + 1) > LONGEST_KEY || key - bucket > 222)
        return status_error(STATUS_INVALID_ARGUMENT, "\"%.200s\" does not name an object; write it as %.5sbucket/key",
                            uri, uri);
    for (; *key; key += strcspn(key, "/")) {
        size_t length = strcspn(++key, "/");
        if (length <= 2 && strspn(key, ".") >= length)
            return status_error(STATUS_INVALID_ARGUMENT,
                                "\"%.200s\" has a part that is empty, \".\" or \"..\"; give the object's own key", uri);
    }
    return status_ok();
}

bool bucket_allows(const char *const *prefixes, const char *uri)
{
    for (; prefixes && *prefixes; prefixes++) {
        for (const char *prefix = *prefixes; *(prefix += strspn(prefix, ", ")); prefix += strcspn(prefix, ",")) {
            size_t length = strcspn(prefix, ",");
            while (length > 0 && strchr("/ ", prefix[length - 1]))
                length--;
            if (length > SCHEME_LENGTH && strncmp(uri, prefix, length) == 0 && (!uri[length] || uri[length] == '/'))
                return true;
        }
    }
    return false;
}

static struct status take_range(const char *uri, const struct web_response *response, struct object_range *range)
{
    range->received = response->received;
    range->object_size = (int64_t)response->received;
    text_copy(range->etag, sizeof range->etag, response->etag);
    int64_t start = 0;
    const char *space = strchr(response->content_range, ' '), *slash = strchr(response->content_range, '/');
    /* Some stores send a range with 200 in place of 206. */
    if (space && slash && parse_integer(slash + 1, &range->object_size))
        start = strtoll(space, NULL, 10);
    int64_t asked = range->offset < 0 ? max64(range->object_size - (int64_t)range->size, 0) : range->offset;
    if (response->cut_off || start != asked ||
        (int64_t)range->received != min64((int64_t)range->size, range->object_size - start))
        return status_error(STATUS_FAILED_PRECONDITION,
                            "the object store did not send the range of \"%.200s\" that was asked for", uri);
    return status_ok();
}

struct status object_read(const char *uri, struct object_range *range)
{
    struct web_request request = {.method = "GET", .into = range->into, .room = range->size};
    struct web_response response = {0};
    char bytes[64];
    if (range->offset < 0)
        snprintf(bytes, sizeof bytes, "bytes=-%zu", range->size);
    else
        snprintf(bytes, sizeof bytes, "bytes=%" PRId64 "-%" PRId64, range->offset,
                 range->offset + (int64_t)range->size - 1);
    bool listed = web_add_header(&request, "Range", bytes) &&
                  (!range->if_etag || !range->if_etag[0] || web_add_header(&request, "If-Match", range->if_etag));
    struct status status = listed ? bucket_send(&request, uri, "", false, &response) : status_no_memory();
    name_list_free(&request.headers);
    free(response.text.items);
    if (response.code != 416)
        return failed(status) ? status : take_range(uri, &response, range);
    /* The object ends before the range starts. */
    range->received = 0;
    range->object_size = 0;
    range->etag[0] = '\0';
    return status_ok();
}

struct status object_exists(const char *uri, bool *found)
{
    char byte;
    struct status status = object_read(uri, &(struct object_range){.size = 1, .into = &byte});
    *found = !failed(status);
    return status.code == STATUS_NOT_FOUND ? status_ok() : status;
}

static struct status send_for_status(struct web_request *request, const char *uri, const char *query, bool only_new)
{
    struct web_response response;
    struct status status = bucket_send(request, uri, query, only_new, &response);
    free(response.text.items);
    return status;
}

struct status object_delete(const char *uri)
{
    struct status status = send_for_status(&(struct web_request){.method = "DELETE"}, uri, "", false);
    return status.code == STATUS_NOT_FOUND ? status_ok() : status;
}

struct status object_copy(const char *from, const char *to)
{
    struct file nothing = {.fd = -1};
    return send_for_status(&(struct web_request){.method = "PUT", .file = &nothing, .slow = true, .copy_source = from},
                           to, "", false);
}

static struct status roll_back(const char *uri, const char *query)
{
    struct cancel_token *cancel_token = cancel_token_swap(NULL);
    struct status status =
        send_for_status(&(struct web_request){.method = "DELETE", .seconds = roll_back_seconds}, uri, query, false);
    cancel_token_swap(cancel_token);
    return status.code == STATUS_NOT_FOUND ? status_ok() : status;
}

struct status object_roll_back(const char *uri)
{
    return roll_back(uri, "");
}

struct upload_in_parts {
    const char *uri;
    const struct file *file;
    int64_t size, part_bytes, count;
    char query[3 * UPLOAD_ID_SIZE + 16];
    char (*etags)[OBJECT_ETAG_SIZE];
};

static struct status send_part(void *context, size_t index, struct coder *coder)
{
    (void)coder;
    const struct upload_in_parts *upload = context;
    int64_t offset = (int64_t)index * upload->part_bytes;
    struct web_request request = {.method = "PUT",
                                  .file = upload->file,
                                  .file_offset = offset,
                                  .file_bytes = min64(upload->part_bytes, upload->size - offset)};
    struct web_response response;
    char query[sizeof upload->query + 48];
    snprintf(query, sizeof query, "partNumber=%zu&%s", index + 1, upload->query);
    struct status status = bucket_send(&request, upload->uri, query, false, &response);
    text_copy(upload->etags[index], OBJECT_ETAG_SIZE, response.etag);
    free(response.text.items);
    return status;
}

static struct status post_xml(const char *uri, const char *query, const char *text, enum upload_kind kind,
                              struct web_response *response)
{
    struct web_request request = {
        .method = "POST", .text = text, .commits = kind != UPLOAD_IN_STORE, .slow = text && *text};
    *response = (struct web_response){0};
    /* The request that starts an upload gives the object its content type. */
    if (!text || !web_add_header(&request, "Content-Type", *text ? "application/xml" : "application/octet-stream"))
        return status_no_memory();
    /* Google takes no condition on an upload in parts. */
    return bucket_send(&request, uri, query, kind == UPLOAD_NEW && uri[0] != 'g', response);
}

static struct status join_parts(const struct upload_in_parts *upload, enum upload_kind kind, bool *in_doubt)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return status_no_memory();
    fputs("<CompleteMultipartUpload>", stream);
    for (int64_t i = 0; i < upload->count; i++)
        fprintf(stream, "<Part><PartNumber>%" PRId64 "</PartNumber><ETag>%s</ETag></Part>", i + 1, upload->etags[i]);
    fputs("</CompleteMultipartUpload>", stream);
    text = text_stream_finish(stream, &text);
    struct web_response response;
    struct status status = post_xml(upload->uri, upload->query, text, kind, &response);
    *in_doubt |= response.in_doubt;
    free(response.text.items);
    free(text);
    return status;
}

static struct status upload_in_parts(const struct file *file, int64_t size, const char *uri, enum upload_kind kind,
                                     bool *in_doubt)
{
    struct upload_in_parts upload = {uri, file,        size, max64(PART_BYTES, ceil_div(size, MOST_PARTS)),
                                     0,   "uploadId=", NULL};
    upload.count = ceil_div(size, upload.part_bytes);
    struct web_response response;
    char id[UPLOAD_ID_SIZE];
    struct status status = post_xml(uri, "uploads=", "", UPLOAD_IN_STORE, &response);
    if (!xml_find(response.text.items, "UploadId", id, sizeof id) && !failed(status))
        status = status_error(STATUS_FAILED_PRECONDITION, "the object store began no upload of \"%.200s\"", uri);
    free(response.text.items);
    if (failed(status))
        return status;
    url_append(upload.query, sizeof upload.query, id, "");
    upload.etags = calloc((size_t)upload.count, sizeof *upload.etags);
    status = upload.etags ? io_pool_for_each((size_t)upload.count, send_part, &upload) : status_no_memory();
    if (upload.etags && !failed(status))
        status = join_parts(&upload, kind, in_doubt);
    if (failed(status))
        roll_back(uri, upload.query);
    free(upload.etags);
    return status;
}

static struct status upload_whole(const struct file *file, int64_t size, const char *uri, enum upload_kind kind,
                                  bool *in_doubt)
{
    struct web_request request = {
        .method = "PUT", .file = file, .file_bytes = size, .commits = kind != UPLOAD_IN_STORE};
    struct web_response response;
    struct status status = bucket_send(&request, uri, "", kind == UPLOAD_NEW, &response);
    *in_doubt |= response.in_doubt;
    free(response.text.items);
    return status;
}

static struct status has_same_bytes(const struct file *file, int64_t size, const char *uri, bool *same)
{
    char *ours = malloc(2 * (size_t)PART_BYTES);
    if (!ours)
        return status_no_memory();
    struct status status = status_ok();
    *same = true;
    for (int64_t offset = 0; offset < size && *same && !failed(status); offset += PART_BYTES) {
        struct object_range range = {offset, (size_t)min64(PART_BYTES, size - offset), .into = ours + PART_BYTES};
        if (!failed(status = object_read(uri, &range)))
            status = file_read_at(file, ours, range.size, offset);
        *same = !failed(status) && range.object_size == size && memcmp(ours, range.into, range.size) == 0;
    }
    free(ours);
    return status.code == STATUS_NOT_FOUND ? status_ok() : status;
}

/* Finds out whether a failed upload made the object after all. If a try succeeds but its response is lost, the retry
 * fails, because the object exists or its parts are gone. */
static struct status check_if_uploaded(const struct file *file, int64_t size, const char *uri, struct status failure,
                                       bool *in_doubt)
{
    bool same = false;
    struct cancel_token *cancel_token = cancel_token_swap(NULL);
    struct status status = has_same_bytes(file, size, uri, &same);
    cancel_token_swap(cancel_token);
    /* Without the right to read, the retry's error is the only evidence. */
    bool unreadable = status.code == STATUS_PERMISSION_DENIED;
    same |= unreadable && (failure.code == STATUS_ALREADY_EXISTS || failure.code == STATUS_NOT_FOUND);
    *in_doubt = failed(status) && !same;
    return same ? status_ok() : failure;
}

struct status object_upload(const char *path, const char *uri, enum upload_kind kind, bool *in_doubt)
{
    struct file file;
    int64_t size = 0;
    struct status status = file_open_exact(path, O_RDONLY, &file);
    if (!failed(status) && !failed(status = file_size(&file, &size))) {
        bool taken = false;
        /* Not every object store enforces the upload's condition, so look first. */
        if (kind == UPLOAD_NEW && !failed(object_exists(uri, &taken)) && taken)
            status = target_exists(uri);
        else
            status = (size > PART_BYTES ? upload_in_parts : upload_whole)(&file, size, uri, kind, in_doubt);
        if (failed(status) && *in_doubt && (kind != UPLOAD_IN_STORE || status.code == STATUS_NOT_FOUND))
            status = check_if_uploaded(&file, size, uri, status, in_doubt);
    }
    file_close(&file);
    return status;
}
