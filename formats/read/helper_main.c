/* `halod read-file`: the helper process that opens one file with its library, and serves its cells. */
#include <stdlib.h>
#include <unistd.h>

#include "formats/read/broker.h"
#include "formats/read/helper_messages.h"
#include "formats/read/in_helper.h"
#include "os/net/socket.h"
#include "os/process/helper.h"

static struct status read_here(const struct format *reader, struct array_file *file, struct coder *coder,
                               struct helper_memory *memory, const struct reading *reading)
{
    struct view cells = view_dense(NULL, &reading->region, reading->of_mask ? 1 : dtype_size(file->info.dtype));
    /* GDAL may decode a whole band for a part of it. */
    int64_t bytes = reader == &gdal_reader ? shape_cells(&file->info.shape) * 8 : view_bytes(&cells);
    /* The limit is far more than a valid file needs. It counts CPU time, so a slow disk or a busy machine uses none of
     * it. */
    helper_limit_self(5 + (double)bytes / 1e6, isolated_memory_limit(min64(bytes, MAX_CHUNK_BYTES)));
    struct status status = helper_memory_reserve(memory, (size_t)view_bytes(&cells));
    cells.data = memory->bytes;
    return failed(status)           ? status
           : reading->of_mask       ? reader->read_mask(file, &cells)
           : file->chunk[LAST_AXIS] ? reader->read_chunk(file, coder, &cells)
                                    : reader->read(file, &cells);
}

static struct status answer(const void *head, size_t size, const char *text)
{
    struct status status = socket_send(HELPER_SOCKET, &(struct file_request){.kind = FILE_NO_MORE},
                                       sizeof(struct file_request), head, size);
    return failed(status) || !text ? status : socket_send(HELPER_SOCKET, text, strlen(text), NULL, 0);
}

static const struct format *reader_named(const char *name)
{
    return strcmp(name, fits_reader.name) == 0   ? &fits_reader
           : strcmp(name, gdal_reader.name) == 0 ? &gdal_reader
                                                 : &netcdf_reader;
}

/* Waits for a file to open. If the parent asks for a fork, this returns in the child. */
static bool await_opening(struct opening *opening)
{
    while (!failed(socket_receive(HELPER_SOCKET, opening, sizeof *opening))) {
        if (!opening->forks)
            return true;
        if (opening->has_file && !helper_receive_file())
            return false;
        helper_limit_self(0, isolated_memory_limit(0));
        if (reader_named(opening->reader)->preload)
            reader_named(opening->reader)->preload();
        if (helper_fork())
            return true;
    }
    return false;
}

int isolated_reader_main(void)
{
    static struct opening opening;
    if (!await_opening(&opening))
        _exit(EXIT_FAILURE);
    struct byte_source source = {.name = "the file", .size = opening.file_bytes, .file = {HELPER_FILE, "the file"}};
    isolated_begin(source.size);
    const struct format *reader = reader_named(opening.reader);
    struct read_options options = {
        .variable = opening.variable[0] ? opening.variable : NULL, .describe = opening.describe, .gdal = &opening.gdal};
    struct array_file *file = NULL;
    struct opened opened = {.status = reader->open(&source, &options, &file)};
    file = failed(opened.status) ? NULL : file;
    helper_limit_self(60, isolated_memory_limit(MAX_DESCRIPTION_BYTES));
    char *attributes = file && file->attributes && opening.describe ? json_dumps(file->attributes, JSON_COMPACT) : NULL;
    if (file) {
        opened = (struct opened){opened.status,
                                 file->info,
                                 {0},
                                 file->is_packed,
                                 file->has_mask,
                                 file->packing,
                                 file->row_axis,
                                 attributes ? strlen(attributes) : 0};
        memcpy(opened.chunk, file->chunk, sizeof opened.chunk);
        if (file->attributes && opening.describe && !attributes)
            opened.status = status_no_memory();
    }
    struct status link = answer(&opened, sizeof opened, attributes);
    free(attributes);
    struct coder coder = {0};
    struct helper_memory memory = {.fd = HELPER_MEMORY};
    for (struct reading reading; file && !failed(link) &&
                                 !failed(socket_receive(HELPER_SOCKET, &reading, sizeof reading)) &&
                                 !region_empty(&reading.region);) {
        struct status status = read_here(reader, file, &coder, &memory, &reading);
        link = answer(&status, sizeof status, NULL);
    }
    _exit(EXIT_SUCCESS);
}
