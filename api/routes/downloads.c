/* Downloads. npy and raw are streamed; text is small enough to be made whole, and other files are made on a disk. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/budget.h"
#include "api/byte_range.h"
#include "api/cell_text.h"
#include "api/routes.h"
#include "core/ops/filter.h"
#include "formats/format.h"
#include "formats/npy/header.h"
#include "os/log.h"
#include "server/transfer/download.h"

enum { STREAM_BLOCK_BYTES = 256 << 10, MAX_TEXT_CELLS = 1000000, MOST_TEXT_CELL_BYTES = 80 };

enum download_format { FORMAT_NPY, FORMAT_RAW, FORMAT_JSON, FORMAT_CSV, FIRST_FILE_FORMAT };

/* All formats that are one file. */
static const char *const format_names[] = {"npy",  "raw", "json", "csv", "tiff",  "cog", "netcdf",
                                           "fits", "png", "jpeg", "jp2", "erdas", NULL};

struct stream {
    struct download *download;
    int64_t start; /* The offset in the whole body of the first byte that is sent. */
    int64_t header_size;
    char header[NPY_WRITTEN_HEADER];
};

static ssize_t read_stream(void *argument, uint64_t position, char *bytes, size_t most)
{
    struct stream *stream = argument;
    int64_t offset = stream->start + (int64_t)position;
    size_t from_header = (size_t)max64(min64(stream->header_size - offset, (int64_t)most), 0), size;
    if (from_header)
        memcpy(bytes, stream->header + offset, from_header);
    struct status status = download_read(stream->download, bytes + from_header, most - from_header, &size);
    if (!failed(status))
        return (ssize_t)(from_header + size);
    /* The headers have gone, so the only way to report this is to hang up. The client sees fewer bytes than
     * Content-Length promised. */
    log_event(LOG_WARNING, "a download broke off: %s", status.message);
    return MHD_CONTENT_READER_END_WITH_ERROR;
}

static void close_stream(void *argument)
{
    download_close(((struct stream *)argument)->download);
    free(argument);
}

static struct MHD_Response *respond_with_stream(const struct stream *stream, int64_t size)
{
    struct stream *own = malloc(sizeof *own);
    if (!own)
        return NULL;
    *own = *stream;
    struct MHD_Response *response =
        MHD_create_response_from_callback((uint64_t)size, STREAM_BLOCK_BYTES, read_stream, own, close_stream);
    if (!response)
        free(own);
    return response;
}

static void answer_stream(struct request *request, struct download *download, const struct download_contents *contents,
                          bool as_npy)
{
    struct stream stream = {.download = download};
    int64_t header_size = as_npy ? (int64_t)npy_header_format(&contents->shape, contents->dtype, stream.header) : 0;
    int64_t total = header_size + shape_cells(&contents->shape) * dtype_size(contents->dtype);
    struct byte_range range;
    struct MHD_Response *response = NULL;
    if (request_byte_range(request, contents->etag, total, &range) &&
        request_check(request, download_narrow(download, max64(range.start - header_size, 0),
                                               max64(range.stop - header_size, 0)))) {
        stream.start = range.start;
        stream.header_size = header_size;
        response = respond_with_stream(&stream, range.stop - range.start);
        answer_with(request, MHD_HTTP_OK, "application/octet-stream", response);
        answer_byte_range(request, &range);
    }
    if (!response)
        download_close(download);
}

static struct status check_text_fits(const struct shape *shape, bool as_csv)
{
    /* An empty array still takes a pair of brackets, or a line, for each of its rows. */
    int64_t items = 1;
    for (int axis = 0; axis < MAX_AXES && shape->extent[axis] > 0; axis++)
        items *= shape->extent[axis];
    if (items > MAX_TEXT_CELLS)
        return status_invalid("format",
                              "%" PRId64 " cells are too many for text, whose limit is %d; ask for a region, "
                              "or for npy",
                              items, MAX_TEXT_CELLS);
    if (as_csv && shape->ndim > 2)
        return status_invalid("format",
                              "csv holds two axes and this has %d; pick a plane, as in region=0,:,: or ask "
                              "for json",
                              (int)shape->ndim);
    return status_ok();
}

/* The budget for unread answers counts only what is sent, so the rest is freed. `size` is not 0. */
static char *keep_part(char *text, int64_t start, size_t size)
{
    memmove(text, text + start, size);
    char *smaller = realloc(text, size);
    return smaller ? smaller : text;
}

static void answer_text(struct request *request, struct download *download, const struct download_contents *contents,
                        bool as_csv)
{
    int64_t count =
        request_check(request, check_text_fits(&contents->shape, as_csv)) ? shape_cells(&contents->shape) : 0;
    size_t size = (size_t)(count * dtype_size(contents->dtype));
    heavy_work_begin(count * MOST_TEXT_CELL_BYTES);
    char *cells = failed(request->status) ? NULL : malloc(size + 1), *text = NULL;
    if (cells && request_check(request, download_read(download, cells, size, &size)))
        text = cells_as_text(cells, &contents->shape, contents->dtype, as_csv);
    download_close(download);
    free(cells);
    struct byte_range range;
    if (!text)
        request_check(request, status_no_memory());
    if (text && request_byte_range(request, contents->etag, (int64_t)strlen(text), &range)) {
        size = (size_t)(range.stop - range.start);
        answer_bytes(request, MHD_HTTP_OK, as_csv ? "text/csv" : "application/json", keep_part(text, range.start, size),
                     size);
        answer_byte_range(request, &range);
    } else {
        free(text);
    }
    heavy_work_end(count * MOST_TEXT_CELL_BYTES);
}

/* The file is made anew for each request, and its bytes may differ each time, so parts of it would not fit together. */
static void answer_file(struct request *request, struct download *download, const char *name)
{
    const struct format *format = NULL;
    int fd = -1;
    int64_t size = 0;
    struct MHD_Response *response = NULL;
    if (request_check(request, format_named(name, &format)) &&
        request_check(request, download_as_file(download, name, &fd, &size)) &&
        !(response = MHD_create_response_from_fd64((uint64_t)size, fd)))
        close(fd);
    download_close(download);
    answer_with(request, MHD_HTTP_OK, format ? format->media_type : "", response);
    answer_header(request, MHD_HTTP_HEADER_ACCEPT_RANGES, "none");
}

static void answer_download(struct request *request, struct download_options options, enum download_format format)
{
    options.id = request->id;
    options.if_match = request_if_match(request);
    struct download *download;
    struct download_contents contents;
    if (failed(request->status) ||
        !request_check(request, download_open(request->server, &options, &download, &contents)))
        return;
    if (format >= FIRST_FILE_FORMAT)
        answer_file(request, download, format_names[format]);
    else if (format >= FORMAT_JSON)
        answer_text(request, download, &contents, format == FORMAT_CSV);
    else
        answer_stream(request, download, &contents, format == FORMAT_NPY);
    answer_etag(request, contents.etag);
    if (contents.marker.set && !failed(request->status))
        answer_header(request, "Halod-Nodata", cell_text(contents.dtype, contents.marker.cell.u64).text);
}

void download_region(struct request *request)
{
    enum download_format format = query_choice(request, "format", FORMAT_NPY, format_names);
    answer_download(request, (struct download_options){.region = query_text(request, "region", "")}, format);
}

void download_shard(struct request *request)
{
    struct download_options options = {.halo = query_integer(request, "halo", 0, 0, MAX_WINDOW)};
    options.cval = query_number(request, "cval", 0);
    request_check(request, boundary_parse(query_text(request, "boundary", "constant"), &options.boundary));
    if (!parse_integer(request->shard, &options.shard))
        request_check(request,
                      status_invalid("k", "\"%s\" is not a shard's number; count them from 0", request->shard));
    answer_download(request, options, FORMAT_NPY);
}
