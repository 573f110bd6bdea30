#include "formats/objectstore/bucket.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/numerics/portable.h"
#include "core/text.h"
#include "formats/crew.h"
#include "formats/halt.h"
#include "formats/objectstore/access.h"

enum { SCHEME_LENGTH = 5, LONGEST_KEY = 1024, PART_BYTES = 16 << 20, MOST_PARTS = 10000, UPLOAD_ID_SIZE = 1024 };

static const double take_back_seconds = 5;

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

bool name_list_add(struct name_list *list, const char *name)
{
    char *copy = LIST_RESERVE(list->names, 1) ? strdup(name) : NULL;
    if (copy)
        list->names.items[list->names.count++] = copy;
    return copy;
}

void name_list_free(struct name_list *list)
{
    for (size_t i = 0; i < list->names.count; i++)
        free(list->names.items[i]);
    free(list->names.items);
    *list = (struct name_list){0};
}

static struct status refusal(const char *uri, const struct web_request *request, const struct web_answer *answer)
{
    char code[64], message[128];
    const char *xml = answer->text.items, *again = xml;
    xml_take(&xml, "Code", code, sizeof code);
    xml_take(&again, "Message", message, sizeof message);
    if (strcmp(code, "NoSuchBucket") == 0)
        return status_error(STATUS_FAILED_PRECONDITION, "the bucket of \"%.200s\" does not exist", uri);
    if (answer->code == 404)
        return status_error(STATUS_NOT_FOUND, "there is no object \"%.300s\"", uri);
    if (answer->code == 412 && strcmp(request->method, "GET") == 0)
        return status_error(STATUS_FAILED_PRECONDITION, "\"%.300s\" changed while it was read; run the job again", uri);
    if (answer->code == 412)
        return status_error(STATUS_ALREADY_EXISTS, "\"%.300s\" exists; choose another name, or set overwrite", uri);
    if (answer->code == 401 || answer->code == 403)
        return status_error(STATUS_PERMISSION_DENIED,
                            "the object store refuses \"%.140s\" (%s: %s); check halod's credentials, and their rights",
                            uri, code, message);
    if (answer->region[0] && (answer->code == 301 || answer->code == 400))
        return status_error(STATUS_FAILED_PRECONDITION, "\"%.200s\" is in another region; set AWS_REGION to %s", uri,
                            answer->region);
    return status_error(STATUS_FAILED_PRECONDITION, "the object store answers %ld for \"%.140s\" (%s: %s)",
                        answer->code, uri, code, message);
}

/* The caller frees the answer's text, also after an error. */
static struct status ask(struct web_request *request, const char *uri, const char *query, bool only_new,
                         struct web_answer *answer)
{
    *answer = (struct web_answer){0};
    struct status status = bucket_address(request, uri, query, only_new);
    if (!failed(status))
        status = web_send(request, answer);
    name_list_free(&request->headers);
    /* The end of an upload in parts may fail after its 200 has gone out. */
    bool refused = answer->code / 100 != 2 || (answer->text.items && strstr(answer->text.items, "<Error>"));
    return !failed(status) && refused ? refusal(uri, request, answer) : status;
}

static struct status take_range(const char *uri, const struct web_answer *answer, struct object_range *range)
{
    range->received = answer->received;
    range->object_size = (int64_t)answer->received;
    text_copy(range->etag, sizeof range->etag, answer->etag);
    int64_t start = 0;
    const char *space = strchr(answer->content_range, ' '), *slash = strchr(answer->content_range, '/');
    /* Some stores send a range with 200 in place of 206. */
    if (space && slash && parse_integer(slash + 1, &range->object_size))
        start = strtoll(space, NULL, 10);
    int64_t asked = range->offset < 0 ? max64(range->object_size - (int64_t)range->size, 0) : range->offset;
    if (answer->cut_off || start != asked ||
        (int64_t)range->received != min64((int64_t)range->size, range->object_size - start))
        return status_error(STATUS_FAILED_PRECONDITION,
                            "the object store did not send the range of \"%.200s\" that was asked for", uri);
    return status_ok();
}

struct status object_read(const char *uri, struct object_range *range)
{
    struct web_request request = {.method = "GET", .into = range->into, .room = range->size};
    struct web_answer answer = {0};
    char bytes[64];
    if (range->offset < 0)
        snprintf(bytes, sizeof bytes, "bytes=-%zu", range->size);
    else
        snprintf(bytes, sizeof bytes, "bytes=%" PRId64 "-%" PRId64, range->offset,
                 range->offset + (int64_t)range->size - 1);
    bool listed = web_add_header(&request, "Range", bytes) &&
                  (!range->if_etag || !range->if_etag[0] || web_add_header(&request, "If-Match", range->if_etag));
    struct status status = listed ? ask(&request, uri, "", false, &answer) : status_no_memory();
    name_list_free(&request.headers);
    free(answer.text.items);
    if (answer.code != 416)
        return failed(status) ? status : take_range(uri, &answer, range);
    /* The object ends before the range starts. */
    range->received = 0;
    range->object_size = 0;
    range->etag[0] = '\0';
    return status_ok();
}

static struct status tell(struct web_request *request, const char *uri, const char *query, bool only_new)
{
    struct web_answer answer;
    struct status status = ask(request, uri, query, only_new, &answer);
    free(answer.text.items);
    return status;
}

struct status object_delete(const char *uri)
{
    struct status status = tell(&(struct web_request){.method = "DELETE"}, uri, "", false);
    return status.code == STATUS_NOT_FOUND ? status_ok() : status;
}

static struct status take_back(const char *uri, const char *query)
{
    struct halt *halt = halt_swap(NULL);
    struct status status =
        tell(&(struct web_request){.method = "DELETE", .seconds = take_back_seconds}, uri, query, false);
    halt_swap(halt);
    return status.code == STATUS_NOT_FOUND ? status_ok() : status;
}

struct status object_take_back(const char *uri)
{
    return take_back(uri, "");
}

struct upload_in_parts {
    const char *uri;
    const struct file *file;
    int64_t size, part_bytes, count;
    char query[3 * UPLOAD_ID_SIZE + 16];
    char (*etags)[ETAG_SIZE];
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
    struct web_answer answer;
    char query[sizeof upload->query + 48];
    snprintf(query, sizeof query, "partNumber=%zu&%s", index + 1, upload->query);
    struct status status = ask(&request, upload->uri, query, false, &answer);
    text_copy(upload->etags[index], ETAG_SIZE, answer.etag);
    free(answer.text.items);
    return status;
}

static struct status post_xml(const char *uri, const char *query, const char *text, enum upload_kind kind,
                              struct web_answer *answer)
{
    struct web_request request = {.method = "POST", .text = text, .commits = kind != UPLOAD_PIECE};
    *answer = (struct web_answer){0};
    /* The type of the first becomes the object's. */
    if (!text || !web_add_header(&request, "Content-Type", *text ? "application/xml" : "application/octet-stream"))
        return status_no_memory();
    /* Google takes no condition on an upload in parts. */
    return ask(&request, uri, query, kind == UPLOAD_NEW && uri[0] != 'g', answer);
}

static struct status join_parts(const struct upload_in_parts *upload, enum upload_kind kind)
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
    struct web_answer answer;
    struct status status = post_xml(upload->uri, upload->query, text, kind, &answer);
    free(answer.text.items);
    free(text);
    return status;
}

static struct status upload_in_parts(const struct file *file, int64_t size, const char *uri, enum upload_kind kind)
{
    struct upload_in_parts upload = {uri, file,        size, max64(PART_BYTES, ceil_div(size, MOST_PARTS)),
                                     0,   "uploadId=", NULL};
    upload.count = ceil_div(size, upload.part_bytes);
    struct web_answer answer;
    char id[UPLOAD_ID_SIZE];
    struct status status = post_xml(uri, "uploads=", "", UPLOAD_PIECE, &answer);
    const char *xml = answer.text.items;
    if (!xml_take(&xml, "UploadId", id, sizeof id) && !failed(status))
        status = status_error(STATUS_FAILED_PRECONDITION, "the object store began no upload of \"%.200s\"", uri);
    free(answer.text.items);
    if (failed(status))
        return status;
    url_append(upload.query, sizeof upload.query, id, "");
    upload.etags = calloc((size_t)upload.count, sizeof *upload.etags);
    status = upload.etags ? crew_for_each((size_t)upload.count, send_part, &upload) : status_no_memory();
    if (upload.etags && !failed(status))
        status = join_parts(&upload, kind);
    if (failed(status))
        take_back(uri, upload.query);
    free(upload.etags);
    return status;
}

struct status object_upload(const char *path, const char *uri, enum upload_kind kind)
{
    struct file file;
    int64_t size = 0;
    struct status status = file_open_exact(path, O_RDONLY, &file);
    if (!failed(status))
        status = file_size(&file, &size);
    if (!failed(status) && size > PART_BYTES)
        status = upload_in_parts(&file, size, uri, kind);
    else if (!failed(status))
        status = tell(
            &(struct web_request){.method = "PUT", .file = &file, .file_bytes = size, .commits = kind != UPLOAD_PIECE},
            uri, "", kind == UPLOAD_NEW);
    file_close(&file);
    return status;
}

static struct status take_names(const char *xml, const char *prefix, bool folders, struct name_list *list)
{
    char key[LONGEST_KEY + 2];
    size_t skipped = strlen(prefix);
    while (xml_take(&xml, folders ? "Prefix" : "Key", key, sizeof key)) {
        if (strncmp(key, prefix, skipped) != 0 || !key[skipped])
            continue;
        if (folders)
            key[skipped + strcspn(key + skipped, "/")] = '\0';
        if (!name_list_add(list, key + skipped))
            return status_no_memory();
    }
    return status_ok();
}

struct status bucket_list(const char *uri, bool folders, size_t most, struct name_list *list)
{
    const char *slash = strchr(uri + SCHEME_LENGTH, '/');
    char bucket[256], prefix[PATH_MAX], token[2 * LONGEST_KEY] = "";
    snprintf(bucket, sizeof bucket, "%.*s", (int)(slash - uri), uri);
    snprintf(prefix, sizeof prefix, "%s/", slash + 1);
    struct status status;
    /* A page may be empty, so a store that never stops is cut off by their number. */
    size_t pages_left = most;
    do {
        char query[10 * LONGEST_KEY] = "";
        text_append(query, sizeof query, "%s", token[0] ? "continuation-token=" : "");
        url_append(query, sizeof query, token, "");
        text_append(query, sizeof query, "%s%slist-type=2&prefix=", token[0] ? "&" : "",
                    folders ? "delimiter=%2F&" : "");
        url_append(query, sizeof query, prefix, "");
        struct web_answer answer;
        status = ask(&(struct web_request){.method = "GET"}, bucket, query, false, &answer);
        const char *xml = answer.text.items;
        if (!failed(status))
            status = take_names(xml, prefix, folders, list);
        xml_take(&xml, "NextContinuationToken", token, sizeof token);
        free(answer.text.items);
    } while (!failed(status) && token[0] && list->names.count < most && pages_left-- > 0);
    return status;
}
