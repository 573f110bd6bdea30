#include "api/routes.h"
#include "server/transfer/xarray_labels.h"

static void answer_array(struct request *request, unsigned code, json_t *array)
{
    answer_json(request, code, json_incref(array));
    if (array)
        answer_etag(request, json_string_value(json_object_get(array, "etag")));
    json_decref(array);
}

void get_array(struct request *request)
{
    json_t *array = NULL;
    request->status = server_get_array(request->server, request->id, request_if_match(request), &array);
    answer_array(request, MHD_HTTP_OK, array);
}

void get_labels(struct request *request)
{
    json_t *labels = NULL;
    request->status = server_get_labels(request->server, request->id, request_if_match(request), &labels);
    answer_json(request, MHD_HTTP_OK, labels);
}

void list_arrays(struct request *request)
{
    struct page page = query_page(request);
    json_t *list = NULL;
    if (!failed(request->status))
        request->status = server_list_arrays(request->server, query_filter(request), page, &list);
    answer_json(request, MHD_HTTP_OK, list);
}

void renew_arrays(struct request *request)
{
    int64_t count = 0;
    request->status = server_renew_arrays(request->server, query_filter(request), &count);
    answer_json(request, MHD_HTTP_OK, json_pack("{sI}", "renewed", (json_int_t)count));
}

void delete_array(struct request *request)
{
    request->status = server_delete_array(request->server, request->id, request_if_match(request));
    answer_json(request, MHD_HTTP_OK, json_object());
}

void begin_upload(struct request *request)
{
    struct upload_options options = {.id = request->id,
                                     .split_axis = query_text(request, "split_axis", NULL),
                                     .dims = query_text(request, "dims", NULL),
                                     .nodata = query_text(request, "nodata", NULL),
                                     .variable = query_text(request, "variable", NULL),
                                     .request_id = query_text(request, "request_id", NULL),
                                     .label_set = query_text(request, "label", NULL),
                                     .ttl = query_duration(request, "ttl"),
                                     .if_match = request_if_match(request),
                                     .size = request->content_length};
    options.choices.stored = query_choice(request, "values", 0, VALUES_NAMES);
    options.choices.palette = query_choice(request, "palette", options.choices.stored ? 1 : -1, PALETTE_NAMES) + 1;
    if (query_text(request, "header", NULL))
        options.choices.header = query_boolean(request, "header", false) ? HEADER_PRESENT : HEADER_ABSENT;
    text_copy(options.choices.nodata, sizeof options.choices.nodata, options.nodata ? options.nodata : "");
    if (strchr(query_text(request, "labels", ""), '='))
        request_check(request, status_invalid("labels", "labels is a number of bytes; for \"%.60s\", write label=",
                                              query_text(request, "labels", "")));
    options.labels_size = query_integer(request, "labels", 0, 0, MOST_LABEL_BYTES);
    request->labels_size = (size_t)options.labels_size;
    options.size = options.size < 0 ? options.size : max64(options.size - options.labels_size, 0);
    options.buffer = (uint64_t)query_integer(request, "buffer", 0, 1, INT64_MAX);
    options.overwrite = query_boolean(request, "overwrite", false);
    options.durable = query_boolean(request, "durable", true);
    if (!failed(request->status))
        request->status = upload_open(request->server, &options, &request->upload);
}

void finish_upload(struct request *request)
{
    json_t *array = NULL;
    request->status = upload_finish(request->upload, &array);
    answer_array(request, MHD_HTTP_CREATED, array);
}

void lend_array(struct request *request)
{
    json_t *answer = NULL;
    request->status = server_lend_array(request->server, request->id, request_if_match(request), &answer);
    answer_json(request, MHD_HTTP_OK, answer);
}

void list_lenders(struct request *request)
{
    json_t *list = NULL;
    request->status = server_list_lenders(request->server, &list);
    answer_json(request, MHD_HTTP_OK, list);
}
