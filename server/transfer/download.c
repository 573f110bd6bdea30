#include "server/transfer/download.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "core/base/json.h"
#include "core/meaning/array_remap.h"
#include "core/meaning/attributes.h"
#include "formats/io/scratch.h"
#include "formats/write/draft.h"
#include "os/error.h"
#include "server/transfer/array_io.h"

enum { DRAFT_BUDGET_BYTES = 48 << 20 };

struct download {
    struct server *server;
    struct array_reader reader;
    struct layout layout;       /* When the download began. */
    struct selection selection; /* With a shard's halo, it may reach past the ends of the split axis. */
    bool is_shard;
    enum boundary boundary;
    union cell pad;
    int64_t next, stop; /* The bytes that are still to be fetched, by their offset in the selected cells. */
    size_t held, given;
    char buffer[DATA_CHUNK_BYTES];
};

static struct status select_shard(struct download *download, const struct download_options *options)
{
    const struct layout *layout = &download->layout;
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

/* Fetches a chunk of a shard with its halo. It goes by runs of layers that the boundary maps to evenly spaced layers of
 * the array, or fills with `pad`. */
static struct status fetch_layers(struct download *download, const struct view *chunk)
{
    const struct layout *layout = &download->layout;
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
            status = array_reader_read(&download->reader, &run, chunk);
    }
    return status;
}

/* The longest run of `whole` that starts at its cell `offset` in C order, has at most `most` cells, and is a box. */
static struct region box_from(const struct region *whole, int64_t offset, int64_t most)
{
    struct region box;
    bool inner_axes_are_whole = true;
    for (int axis = LAST_AXIS; axis >= 0; axis--) {
        int64_t extent = region_extent(whole, axis), index = offset % extent;
        int64_t taken = inner_axes_are_whole ? min64(extent - index, most) : 1;
        box.start[axis] = whole->start[axis] + index;
        box.stop[axis] = box.start[axis] + taken;
        inner_axes_are_whole &= taken == extent;
        offset /= extent;
        most /= taken;
    }
    return box;
}

static struct status fetch_chunk(struct download *download)
{
    download->held = download->given = 0;
    if (download->next >= download->stop)
        return status_ok();
    /* A range may start and stop within a cell. */
    int64_t cell_size = dtype_size(download->layout.dtype), first = download->next / cell_size;
    int64_t most = min64(ceil_div(download->stop, cell_size) - first, DATA_CHUNK_BYTES / cell_size);
    struct selection part = download->selection;
    part.cells = box_from(&download->selection.cells, first, most);
    struct view chunk = view_dense(download->buffer, &part.cells, cell_size);
    int64_t start = first * cell_size, stop = min64(start + view_bytes(&chunk), download->stop);
    download->given = (size_t)(download->next - start);
    download->held = (size_t)(stop - start);
    download->next = stop;
    return download->is_shard ? fetch_layers(download, &chunk) : array_reader_read(&download->reader, &part, &chunk);
}

/* Sets `*has_shard_etag` if If-Match may be a shard's etag of this array. That can be checked only once the layout is
 * known. */
static struct status bind_array(struct download *download, const struct download_options *options, bool *has_shard_etag)
{
    struct server *server = download->server;
    struct array *array;
    struct status status = array_find(&server->arrays, options->id, options->if_match, &array);
    *has_shard_etag =
        status.code == STATUS_FAILED_PRECONDITION && !options->region && strstr(options->if_match, array->etag) != NULL;
    if (!failed(status) || *has_shard_etag)
        status = array_reader_open(&download->reader, server, array);
    download->layout = download->reader.connections.subject.array.layout;
    return status;
}

static struct status check_shard_etag(const struct download_options *options, const char *etag)
{
    const char *found = strstr(options->if_match, etag);
    if (found && !isdigit((unsigned char)found[strlen(etag)]))
        return status_ok();
    return status_at("If-Match", status_error(STATUS_FAILED_PRECONDITION,
                                              "the shards of \"%s\" have the etag %s, not %.60s; the number of workers "
                                              "has changed, so start again",
                                              options->id, etag, options->if_match));
}

struct status download_open(struct server *server, const struct download_options *options, struct download **out,
                            struct download_contents *contents)
{
    struct download *download = calloc(1, sizeof *download);
    if (!download)
        return status_no_memory();
    download->server = server;
    bool has_shard_etag;
    pthread_mutex_lock(&server->mutex);
    struct status status = bind_array(download, options, &has_shard_etag);
    pthread_mutex_unlock(&server->mutex);
    const struct array *array = download->reader.array;
    if (!failed(status))
        status = options->region ? selection_parse(options->region, &array->info.shape, &download->selection)
                                 : select_shard(download, options);
    if (!failed(status)) {
        *contents = (struct download_contents){
            .shape = selection_shape(&download->selection, (int)array->info.shape.ndim), .dtype = array->info.dtype};
        contents->marker = array->info.nodata.marker;
        text_copy(contents->etag, sizeof contents->etag, array->etag);
        if (download->is_shard)
            text_append(contents->etag, sizeof contents->etag, "-%d", (int)download->layout.ranks);
        download->stop = region_cells(&download->selection.cells) * dtype_size(array->info.dtype);
        status = has_shard_etag ? check_shard_etag(options, contents->etag) : status;
    }
    if (failed(status))
        download_close(download);
    else
        *out = download;
    return status;
}

struct status download_narrow(struct download *download, int64_t start, int64_t stop)
{
    download->next = start;
    download->stop = stop;
    return fetch_chunk(download);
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

/* `remap` says which of the array's axes each of the file's is. */
static struct status write_chunk(struct download *download, const struct remap *remap, const struct region *chunk,
                                 struct writer *writer)
{
    struct selection part = download->selection;
    part.cells = remap_untransposed(remap, chunk);
    int64_t cell_size = dtype_size(download->reader.array->info.dtype);
    struct view fetched = view_dense(download->buffer, &part.cells, cell_size);
    struct view cells = view_dense(download->buffer, chunk, cell_size);
    struct status status = array_reader_read(&download->reader, &part, &fetched);
    return failed(status) ? status : writer_write(writer, &cells);
}

static struct status fill_draft(struct download *download, const struct remap *remap, const char *draft,
                                const struct export_request *request)
{
    int64_t cell_size = dtype_size(request->info->dtype);
    struct grid blocks = grid_of_blocks(&request->info->shape, cell_size);
    struct writer *writer = NULL;
    struct status status = writer_open(draft, request, DRAFT_BUDGET_BYTES, &writer);
    for (struct grid_walk block = grid_walk_over(&blocks, &blocks.whole); !failed(status) && grid_walk_next(&block);) {
        struct grid chunks = grid_of_chunks(&block.part, DATA_CHUNK_BYTES / cell_size);
        for (struct grid_walk walk = grid_walk_over(&chunks, &chunks.whole); !failed(status) && grid_walk_next(&walk);)
            status = write_chunk(download, remap, &walk.part, writer);
    }
    if (!failed(status))
        status = writer_finish(writer);
    writer_close(writer);
    return status;
}

static struct status write_file(struct download *download, const struct remap *remap,
                                const struct export_request *request, struct file *file)
{
    char draft[PATH_MAX], path[PATH_MAX];
    struct status status = status_at("format", draft_check(request));
    if (!failed(status))
        status = scratch_name(draft);
    if (failed(status))
        return status;
    if (mkdir(draft, 0700) != 0)
        return status_from_errno(errno, "cannot create \"%s\"", draft);
    status = draft_create(draft, request);
    if (!failed(status))
        status = fill_draft(download, remap, draft, request);
    if (!failed(status))
        status = draft_complete(draft, request, path);
    if (!failed(status))
        status = file_open_exact(path, O_RDONLY, file);
    path_remove(draft);
    return status;
}

struct status download_as_file(struct download *download, const char *format, int *fd, int64_t *size)
{
    struct array_info info = download->reader.array->info;
    struct remap remap;
    int ndim = remap_of_selection(&download->selection, &info.shape, &remap);
    if (ndim == 0)
        return status_invalid("region", "the region leaves no axis, and %s needs some; write 3:4 in place of 3",
                              format);
    json_t *attributes = json_duplicate(download->reader.array->attributes);
    bool described = array_remap(&info, attributes, &remap, ndim, download->selection.cells.stop);
    struct file_ref target = {0};
    text_copy(target.format, sizeof target.format, format);
    file_ref_describe(&target, &info, NULL);
    const struct format *found = NULL;
    format_named(format, &found);
    if (found && found->has_variables)
        text_copy(target.variable, sizeof target.variable, JSON_TEXT(attributes, "variable"));
    struct file file = {.fd = -1};
    struct status status =
        described ? status_at("format", draft_choose(&target, &info, attributes)) : status_no_memory();
    if (!failed(status))
        status = write_file(download, &remap, &(struct export_request){&target, &info, attributes, NULL, NULL}, &file);
    json_decref(attributes);
    if (!failed(status))
        status = file_size(&file, size);
    if (failed(status))
        file_close(&file);
    *fd = file.fd;
    return status;
}

void download_close(struct download *download)
{
    if (!download)
        return;
    pthread_mutex_lock(&download->server->mutex);
    array_reader_close(&download->reader);
    pthread_mutex_unlock(&download->server->mutex);
    free(download);
}
