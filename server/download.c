#include "server/download.h"

#include <stdlib.h>

#include "server/relay.h"
#include "server/state.h"

struct download {
    struct server *server;
    struct array *array;
    struct relay relay;
    struct selection selection; /* A shard's reaches past the array's ends, along the split axis. */
    bool is_shard;
    enum boundary boundary;
    union cell pad;
    struct grid chunks;
    int64_t chunks_fetched;
    size_t held, given;
    char buffer[RELAY_BYTES];
};

static struct status select_shard(struct download *download, const struct download_options *options)
{
    const struct layout *layout = &download->array->cells.layout;
    int axis = layout->split_axis;
    int64_t shards = 0;
    download->is_shard = true;
    download->boundary = options->boundary;
    download->selection = selection_of_all(&layout->shape);
    cell_store(layout->dtype, &download->pad, 0, options->cval);
    if (!dtype_is_float(layout->dtype) && cell_load(layout->dtype, &download->pad, 0) != options->cval)
        return status_invalid("cval", "%s cannot hold %g; give a value that it can", dtype_names[layout->dtype],
                              options->cval);
    for (int rank = 0; rank < layout->ranks; rank++) {
        struct region slab = layout_slab(layout, rank);
        if (!region_empty(&slab) && shards++ == options->shard) {
            download->selection.cells =
                region_with(&slab, axis, slab.start[axis] - options->halo, slab.stop[axis] + options->halo);
            return status_ok();
        }
    }
    return status_error(STATUS_NOT_FOUND, "array \"%s\" has %" PRId64 " shards, counted from 0, so none is %" PRId64,
                        options->id, shards, options->shard);
}

/* Fetches the layers of a shard's chunk in runs: in each, the boundary steps evenly through the array, or pads. */
static struct status fetch_layers(struct download *download, const struct view *chunk)
{
    const struct layout *layout = &download->relay.cells.layout;
    int axis = layout->split_axis;
    int64_t extent = layout->shape.extent[axis], end = chunk->region.stop[axis];
    struct status status = status_ok();
    for (int64_t start = chunk->region.start[axis], stop; start < end && !failed(status); start = stop) {
        int64_t first = boundary_index(download->boundary, start, extent);
        int64_t step = first < 0 ? 0 : boundary_index(download->boundary, start + 1, extent) - first;
        step = llabs(step) <= 1 && first + step >= 0 ? step : 0;
        stop = start + 1;
        while (stop < end && boundary_index(download->boundary, stop, extent) == first + (stop - start) * step)
            stop++;
        struct selection run = download->selection;
        run.cells = region_with(&chunk->region, axis, start, stop);
        run.start[axis] = first - start * step;
        run.step[axis] = step;
        if (first < 0)
            view_fill(chunk, &run.cells, &download->pad);
        else
            status = relay_read(&download->relay, &run, chunk);
    }
    return status;
}

static struct status fetch_chunk(struct download *download)
{
    download->held = download->given = 0;
    if (download->chunks_fetched == grid_count(&download->chunks))
        return status_ok();
    struct selection part = download->selection;
    part.cells = grid_box(&download->chunks, download->chunks_fetched++);
    struct view chunk = view_dense(download->buffer, &part.cells, dtype_size(download->relay.cells.layout.dtype));
    download->held = (size_t)view_bytes(&chunk);
    return download->is_shard ? fetch_layers(download, &chunk) : relay_read(&download->relay, &part, &chunk);
}

static struct status bind_array(struct download *download, const struct download_options *options)
{
    struct server *server = download->server;
    struct array *array;
    struct status status = array_find(&server->arrays, options->id, options->if_match, &array);
    if (!failed(status))
        status = array_check_intact(&server->arrays, array);
    if (failed(status))
        return status;
    download->array = array;
    array->references++;
    return relay_prepare(&download->relay, &server->cluster, &array->cells);
}

struct status download_open(struct server *server, const struct download_options *options, struct download **out,
                            struct download_contents *contents)
{
    struct download *download = calloc(1, sizeof *download);
    if (!download)
        return status_no_memory();
    download->server = server;
    pthread_mutex_lock(&server->mutex);
    struct status status = bind_array(download, options);
    pthread_mutex_unlock(&server->mutex);
    const struct array *array = download->array;
    if (!failed(status))
        status = options->region ? selection_parse(options->region, &array->info.shape, &download->selection)
                                 : select_shard(download, options);
    if (!failed(status)) {
        *contents = (struct download_contents){selection_shape(&download->selection, (int)array->info.shape.ndim),
                                               array->info.dtype, ""};
        text_copy(contents->etag, sizeof contents->etag, array->etag);
        download->chunks = grid_of_chunks(&download->selection.cells, RELAY_BYTES / dtype_size(array->info.dtype));
        status = fetch_chunk(download);
    }
    if (failed(status))
        download_close(download);
    else
        *out = download;
    return status;
}

struct status download_read(struct download *download, char *bytes, size_t most, size_t *size)
{
    for (*size = 0; *size < most;) {
        struct status status = download->given == download->held ? fetch_chunk(download) : status_ok();
        if (failed(status) || download->held == 0)
            return status;
        size_t taken = (size_t)min64((int64_t)(most - *size), (int64_t)(download->held - download->given));
        memcpy(bytes + *size, download->buffer + download->given, taken);
        download->given += taken;
        *size += taken;
    }
    return status_ok();
}

void download_close(struct download *download)
{
    if (!download)
        return;
    relay_close(&download->relay);
    pthread_mutex_lock(&download->server->mutex);
    array_release(&download->server->arrays, download->array);
    pthread_mutex_unlock(&download->server->mutex);
    free(download);
}
