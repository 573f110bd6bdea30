#include "server/transfer/upload.h"

#include <stdlib.h>

#include "core/base/json.h"
#include "core/base/label_set.h"
#include "core/meaning/attributes.h"
#include "formats/cells.h"
#include "formats/npy/header.h"
#include "os/clock.h"
#include "os/log.h"
#include "server/arrays/record.h"
#include "server/transfer/array_io.h"
#include "server/transfer/spool.h"
#include "server/transfer/xarray_labels.h"

enum { SIGNATURE_BYTES = 16, ROOM_CHECK_BYTES = 64 << 20 };

enum expecting { EXPECT_PREAMBLE, EXPECT_HEADER, EXPECT_CELLS, EXPECT_SPOOLED, EXPECT_END };

struct upload {
    struct server *server;
    struct upload_options options;
    XXH3_state_t *hash;  /* Of the request; NULL without a request_id. */
    struct array *array; /* NULL if the request_id is taken: the bytes are then only compared. */
    struct data_connections connections;
    struct spool spool;
    LIST(char) labels;
    struct npy_header header;
    struct grid chunks; /* In the file's own order of axes. */
    int64_t chunks_sent, received;
    enum expecting expecting;
    size_t wanted, held;
    char buffer[DATA_CHUNK_BYTES];
};

_Static_assert((int)NPY_LONGEST_HEADER <= (int)DATA_CHUNK_BYTES, "a header must fit the buffer");

static struct status start_hash(struct upload *upload)
{
    const struct upload_options *options = &upload->options;
    if (!(upload->hash = XXH3_createState()))
        return status_no_memory();
    XXH3_128bits_reset(upload->hash);
    const char *parts[] = {options->id,
                           options->split_axis,
                           options->dims,
                           options->nodata,
                           options->overwrite ? "overwrite" : NULL,
                           options->durable ? "durable" : NULL};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        XXH3_128bits_update(upload->hash, parts[i] ? parts[i] : "", parts[i] ? strlen(parts[i]) + 1 : 1);
    if (options->variable)
        XXH3_128bits_update(upload->hash, options->variable, strlen(options->variable) + 1);
    if (options->buffer)
        XXH3_128bits_update(upload->hash, &options->buffer, sizeof options->buffer);
    const int choices[] = {options->choices.stored, options->choices.palette, options->choices.header};
    if (choices[0] || choices[1] || choices[2])
        XXH3_128bits_update(upload->hash, choices, sizeof choices);
    if (options->label_set)
        XXH3_128bits_update(upload->hash, options->label_set, strlen(options->label_set) + 1);
    if (options->ttl > 0)
        XXH3_128bits_update(upload->hash, &options->ttl, sizeof options->ttl);
    return request_id_check(options->request_id);
}

static struct status check_if_match(struct upload *upload)
{
    struct array *current;
    if (!upload->options.if_match)
        return status_ok();
    return array_find(&upload->server->arrays, upload->options.id, upload->options.if_match, &current);
}

static struct status reserve(struct upload *upload)
{
    struct server *server = upload->server;
    const struct upload_options *options = &upload->options;
    json_t *answer;
    struct status status =
        catalog_find_answer(server->catalog, &(struct idempotency_key){.request_id = options->request_id}, &answer);
    json_decref(answer);
    if (answer || status.code == STATUS_ALREADY_EXISTS)
        return status_ok();
    if (!failed(status))
        status = array_id_check(options->id);
    if (!failed(status))
        status = server_check_open(server);
    if (!failed(status))
        status = cluster_await_ready(&server->cluster, WORKER_WAIT_SECONDS);
    if (!failed(status))
        status = status_at("body",
                           placements_check_room(&server->arrays.placements, options->size - NPY_LONGEST_HEADER, true));
    if (!failed(status))
        status = check_if_match(upload);
    if (!failed(status))
        status = status_at("id", array_reserve(&server->arrays, options->id, options->overwrite, &upload->array));
    return status;
}

struct status upload_open(struct server *server, const struct upload_options *options, struct upload **out)
{
    struct upload *upload = calloc(1, sizeof *upload);
    if (!upload)
        return status_no_memory();
    upload->server = server;
    upload->options = *options;
    upload->wanted = SIGNATURE_BYTES;
    struct status status = options->request_id ? start_hash(upload) : status_ok();
    json_t *labels = NULL;
    if (!failed(status) && !failed(status = ttl_check(options->ttl)))
        status = label_set_parse(options->label_set, &labels);
    pthread_mutex_lock(&server->mutex);
    if (!failed(status))
        status = reserve(upload);
    if (upload->array) {
        upload->array->labels = json_incref(labels);
        upload->array->ttl = options->ttl;
    }
    json_decref(labels);
    pthread_mutex_unlock(&server->mutex);
    if (failed(status))
        upload_close(upload);
    else
        *out = upload;
    return status;
}

static void expect_chunk(struct upload *upload)
{
    bool more = upload->chunks_sent < grid_count(&upload->chunks);
    struct region chunk = more ? grid_box(&upload->chunks, upload->chunks_sent) : (struct region){0};
    upload->expecting = more ? EXPECT_CELLS : EXPECT_END;
    upload->wanted = (size_t)(region_cells(&chunk) * dtype_size(upload->header.info.dtype));
    upload->held = 0;
}

static struct status refuse_body_beside_buffer(void)
{
    return status_invalid("body", "with buffer, send only an npy header, for little-endian cells in C order");
}

static struct status take_preamble(struct upload *upload)
{
    if (!npy_recognises(upload->buffer, upload->held)) {
        if (upload->options.buffer)
            return refuse_body_beside_buffer();
        upload->expecting = EXPECT_SPOOLED;
        upload->wanted = FORMAT_HEAD_BYTES;
        return status_ok();
    }
    if (upload->options.variable)
        return status_invalid("variable", "an npy file holds one array without a name; leave out variable");
    int64_t size = 0;
    struct status status = npy_header_size(upload->buffer, &size);
    upload->expecting = EXPECT_HEADER;
    upload->wanted = (size_t)max64(size, SIGNATURE_BYTES);
    return status_at("body", status);
}

/* Lets the request's options override what the file says. */
static struct status begin_array(struct upload *upload, const struct array_info *found, const json_t *found_attributes)
{
    const struct upload_options *options = &upload->options;
    struct array_info info = *found;
    int split_axis = layout_default_axis(&info.shape);
    struct status status = options->dims ? array_set_dims(&info, options->dims) : status_ok();
    if (options->nodata)
        info.nodata = (struct nodata){0};
    if (!failed(status) && options->nodata && strcmp(options->nodata, "null") != 0)
        status = nodata_parse(options->nodata, info.dtype, &info.nodata);
    if (!failed(status) && options->split_axis)
        status = status_at("split_axis", array_axis_by_text(&info, options->split_axis, &split_axis));
    json_t *attributes = json_duplicate(found_attributes);
    if (found_attributes && !attributes)
        status = status_no_memory();
    if (!failed(status) && options->dims && !attributes_rename(attributes, found, &info))
        status = status_no_memory();
    if (!failed(status) && options->labels_size > 0) {
        json_decref(attributes);
        attributes = NULL;
        status = xarray_labels_parse(upload->labels.items, upload->labels.count, &info, &attributes);
    }
    pthread_mutex_lock(&upload->server->mutex);
    upload->array->attributes = attributes;
    upload->array->info = info;
    upload->array->split_axis = split_axis;
    upload->array->durable = options->durable && upload->server->block_dir[0];
    pthread_mutex_unlock(&upload->server->mutex);
    return failed(status) ? status
                          : array_writer_open(upload->server, upload->array, options->buffer, &upload->connections);
}

static struct status take_header(struct upload *upload)
{
    struct npy_header *header = &upload->header;
    struct status status = npy_header_parse(upload->buffer, header);
    if (!failed(status) && upload->options.buffer) {
        upload->expecting = EXPECT_END;
        return header->fortran_order || header->big_endian ? refuse_body_beside_buffer()
                                                           : begin_array(upload, &header->info, NULL);
    }
    if (!failed(status) && upload->options.size >= 0)
        status = npy_check_length(header, upload->options.size);
    if (failed(status))
        return status_at("body", status);
    struct shape stored = header->fortran_order ? shape_reversed(&header->info.shape) : header->info.shape;
    struct region whole = shape_region(&stored);
    upload->chunks = grid_of_chunks(&whole, DATA_CHUNK_BYTES / dtype_size(header->info.dtype));
    expect_chunk(upload);
    return begin_array(upload, &header->info, NULL);
}

static struct status take_spooled(struct upload *upload)
{
    int64_t size = upload->spool.size;
    struct status status = spool_append(&upload->spool, upload->buffer, upload->held);
    upload->held = 0;
    upload->wanted = DATA_CHUNK_BYTES;
    /* A body of unknown length may not grow without end. */
    if (!failed(status) && size / ROOM_CHECK_BYTES != upload->spool.size / ROOM_CHECK_BYTES) {
        pthread_mutex_lock(&upload->server->mutex);
        status = placements_check_room(&upload->server->arrays.placements, size, true);
        pthread_mutex_unlock(&upload->server->mutex);
    }
    return status_at("body", status);
}

static struct status read_spooled(struct upload *upload)
{
    struct status status = take_spooled(upload);
    if (!failed(status))
        status = spool_read(&upload->spool, upload->options.variable, &upload->options.choices);
    if (failed(status))
        return status;
    const struct array_file *file = upload->spool.reader->file;
    upload->options.nodata = file->rescaled ? NULL : upload->options.nodata;
    status = begin_array(upload, &file->info, json_object_size(file->attributes) ? file->attributes : NULL);
    return failed(status) ? status : spool_send(&upload->spool, &upload->connections, upload->buffer);
}

static struct status take_chunk(struct upload *upload)
{
    const struct npy_header *header = &upload->header;
    struct region chunk = grid_box(&upload->chunks, upload->chunks_sent++);
    struct view cells = view_dense(upload->buffer, &chunk, dtype_size(header->info.dtype));
    if (header->big_endian)
        swap_byte_order(cells.data, region_cells(&chunk), cells.cell_size);
    if (header->fortran_order)
        cells = view_reversed(&cells, (int)header->info.shape.ndim);
    expect_chunk(upload);
    return data_connections_write(&upload->connections, &cells);
}

struct status upload_take(struct upload *upload, const char *bytes, size_t size)
{
    static struct status (*const takers[])(struct upload *) = {take_preamble, take_header, take_chunk, take_spooled};
    if (upload->hash)
        XXH3_128bits_update(upload->hash, bytes, size);
    size_t of_labels = (size_t)min64((int64_t)size, upload->options.labels_size - (int64_t)upload->labels.count);
    if (of_labels > 0) {
        if (!LIST_RESERVE(upload->labels, of_labels))
            return status_no_memory();
        memcpy(upload->labels.items + upload->labels.count, bytes, of_labels);
        upload->labels.count += of_labels;
        bytes += of_labels;
        size -= of_labels;
    }
    upload->received += (int64_t)size;
    struct status status = status_ok();
    while (upload->array && size > 0 && !failed(status)) {
        if (upload->expecting == EXPECT_END)
            return upload->options.buffer ? refuse_body_beside_buffer()
                                          : status_at("body", npy_check_length(&upload->header, upload->received));
        size_t taken = (size_t)min64((int64_t)size, (int64_t)(upload->wanted - upload->held));
        memcpy(upload->buffer + upload->held, bytes, taken);
        upload->held += taken;
        bytes += taken;
        size -= taken;
        if (upload->held == upload->wanted)
            status = takers[upload->expecting](upload);
    }
    return status;
}

static struct status finish_cells(struct upload *upload)
{
    if (upload->options.labels_size > 0 && upload->received == 0)
        return status_invalid("labels", "the body ends with its labels, or inside them; send the file after them");
    if (upload->options.buffer && upload->expecting != EXPECT_END)
        return refuse_body_beside_buffer();
    if (upload->expecting == EXPECT_CELLS)
        return status_at("body", npy_check_length(&upload->header, upload->received));
    if (upload->expecting < EXPECT_CELLS && npy_recognises(upload->buffer, upload->held))
        return status_invalid("body", "the file ends inside its npy header; it was cut short");
    struct status status = upload->expecting == EXPECT_END ? status_ok() : read_spooled(upload);
    return failed(status) ? status : array_writer_finish(upload->server, upload->array, &upload->connections);
}

static struct status publish(struct upload *upload, json_t **document)
{
    struct server *server = upload->server;
    struct array *array = upload->array;
    struct idempotency_key key = {.request_id = upload->options.request_id};
    if (upload->hash)
        key.fingerprint = XXH3_128bits_digest(upload->hash);
    struct status status = catalog_find_answer(server->catalog, &key, document);
    if (failed(status) || *document)
        return status;
    if (!array || (!array->copy && placement_lost_member(array->placement)))
        return status_error(STATUS_UNAVAILABLE, "the upload was disturbed; send it again");
    status = check_if_match(upload);
    if (failed(status))
        return status;
    array->create_time = clock_wall_micros();
    array_renew(array);
    /* Among the writers of one name, an upload counts from when it is acknowledged. */
    array->order = ++server->arrays.last_order;
    *document = array_describe(&server->arrays, array);
    status = *document ? catalog_begin(server->catalog) : status_no_memory();
    if (!failed(status))
        status = array_record_publication(&server->arrays, array);
    if (!failed(status))
        status = catalog_add_upload(server->catalog, &key, *document);
    status = catalog_end(server->catalog, status);
    if (failed(status)) {
        json_decref(*document);
        *document = NULL;
        return status;
    }
    array_publish(&server->arrays, array);
    if (array->durable)
        catalog_want_sync(server->catalog);
    /* The workers may have changed during the upload. */
    if (array->placement->membership != server->cluster.membership)
        server_reshard_soon(server);
    return status;
}

struct status upload_finish(struct upload *upload, json_t **array)
{
    struct status status = upload->array ? finish_cells(upload) : status_ok();
    if (failed(status))
        return status;
    pthread_mutex_lock(&upload->server->mutex);
    status = publish(upload, array);
    pthread_mutex_unlock(&upload->server->mutex);
    /* A failed sync is only logged, since others may be using the array by now. It is still safe from all but a loss of
     * power. */
    bool recorded = !failed(status) && upload->array && upload->array->durable;
    struct status synced = recorded ? catalog_sync(upload->server->catalog) : status_ok();
    if (failed(synced))
        log_event(LOG_ERROR, "%s", synced.message);
    return status;
}

void upload_close(struct upload *upload)
{
    if (!upload)
        return;
    struct server *server = upload->server;
    spool_close(&upload->spool);
    pthread_mutex_lock(&server->mutex);
    data_connections_close(&upload->connections);
    if (upload->array && upload->array->state == ARRAY_RESERVED)
        array_abandon(&server->arrays, upload->array);
    array_release(&server->arrays, upload->array);
    pthread_mutex_unlock(&server->mutex);
    XXH3_freeState(upload->hash);
    free(upload->labels.items);
    free(upload);
}
