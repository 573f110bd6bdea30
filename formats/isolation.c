/* The parent sends a struct opening, and gets a struct opened and the attributes as JSON. Then, any number of times, it
 * sends a region, and gets a status once the region's cells are dense in the shared memory. */
#include "formats/isolation.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "os/helper.h"
#include "os/socket.h"

enum { MOST_HELPERS = 8, BYTES_WORTH_A_HELPER = 16 << 20, LARGEST_HEADER = 64 << 20 };

struct opening {
    char reader[16], variable[VARIABLE_SIZE];
    bool describe;
};

struct opened {
    struct status status;
    struct array_info info;
    int64_t chunk[MAX_AXES];
    size_t attribute_bytes;
};

struct isolation {
    struct opening opening;
    struct opened opened;
    int file, helper_count;
    pthread_mutex_t busy[MOST_HELPERS];
    struct helper helpers[MOST_HELPERS];
};

static int64_t memory_for(int64_t bytes)
{
    return (INT64_C(1) << 30) + 16 * bytes;
}

static int64_t header_bytes; /* At most. */

void isolated_progress(double seconds)
{
    /* A small file can have links that make a great many objects of a few. */
    helper_limit_self(2 + fmin(seconds, (double)header_bytes / 1e5), memory_for(header_bytes));
}

void isolated_begin(int64_t file_bytes)
{
    header_bytes = min64(file_bytes, LARGEST_HEADER);
    isolated_progress(0);
}

static struct status read_here(const struct format *reader, struct array_file *file, struct coder *coder,
                               struct shared_memory *memory, const struct region *region)
{
    struct view cells = view_dense(NULL, region, dtype_size(file->info.dtype));
    /* Far more than sound bytes take. It is CPU time, so a slow disk or a busy machine uses none of it. */
    helper_limit_self(5 + (double)view_bytes(&cells) / 1e6, memory_for(view_bytes(&cells)));
    struct status status = shared_memory_reserve(memory, (size_t)view_bytes(&cells));
    cells.data = memory->bytes;
    return failed(status)           ? status
           : file->chunk[LAST_AXIS] ? reader->read_chunk(file, coder, &cells)
                                    : reader->read(file, &cells);
}

int isolated_reader_main(void)
{
    struct byte_source source = {.name = "the file", .file = {HELPER_FILE, "the file"}};
    struct opening opening;
    if (failed(socket_receive(HELPER_SOCKET, &opening, sizeof opening)) ||
        failed(file_size(&source.file, &source.size)))
        return EXIT_FAILURE;
    isolated_begin(source.size);
    const struct format *reader = strcmp(opening.reader, fits_reader.name) == 0 ? &fits_reader : &netcdf_reader;
    struct read_options options = {.variable = opening.variable[0] ? opening.variable : NULL,
                                   .describe = opening.describe};
    struct array_file *file = NULL;
    struct opened opened = {.status = reader->open(&source, &options, &file)};
    file = failed(opened.status) ? NULL : file;
    isolated_progress(0);
    char *attributes = file && file->attributes ? json_dumps(file->attributes, JSON_COMPACT) : NULL;
    if (file) {
        opened.info = file->info;
        memcpy(opened.chunk, file->chunk, sizeof opened.chunk);
        opened.attribute_bytes = attributes ? strlen(attributes) : 0;
        if (file->attributes && !attributes)
            opened.status = status_no_memory();
    }
    struct status link = socket_send(HELPER_SOCKET, &opened, sizeof opened, attributes, opened.attribute_bytes);
    free(attributes);
    struct coder coder = {0};
    struct shared_memory memory = {.fd = HELPER_MEMORY};
    for (struct region region;
         file && !failed(link) && !failed(socket_receive(HELPER_SOCKET, &region, sizeof region));) {
        struct status status = read_here(reader, file, &coder, &memory, &region);
        link = socket_send(HELPER_SOCKET, &status, sizeof status, NULL, 0);
    }
    _exit(EXIT_SUCCESS);
}

static struct status lost(const struct isolation *isolation, struct helper *helper)
{
    int signal = helper_stop(helper);
    if (signal == SIGKILL)
        return status_error(STATUS_RESOURCE_EXHAUSTED,
                            "the process that read the file was killed, perhaps for want of memory");
    return status_error(STATUS_INVALID_ARGUMENT, "the %s file is corrupt: its library %s", isolation->opening.reader,
                        signal == SIGPROF ? "went round in circles on it" : "crashed on it");
}

/* A helper's memory may have been written over by then. */
static bool is_sound(struct status *status)
{
    status->field[sizeof status->field - 1] = status->message[sizeof status->message - 1] = '\0';
    return status->code <= STATUS_DEADLINE_EXCEEDED;
}

static bool describes_an_array(struct opened *opened)
{
    struct array_info *info = &opened->info;
    bool sound = info->shape.ndim >= 1 && info->shape.ndim <= MAX_AXES && info->dtype < DTYPE_COUNT &&
                 info->nodata.origin_dtype < DTYPE_COUNT && opened->attribute_bytes <= 64 * (size_t)MAX_ATTRIBUTE_BYTES;
    FOR_EACH_AXIS (axis) {
        info->dims[axis][DIM_NAME_SIZE - 1] = '\0';
        sound &= info->shape.extent[axis] >= 0 && (opened->chunk[axis] > 0) == (opened->chunk[LAST_AXIS] != 0);
    }
    return sound;
}

static struct status start(const struct isolation *isolation, struct helper *helper, struct opened *opened)
{
    struct status status = helper_start(helper, ISOLATED_READER_COMMAND, isolation->file);
    if (failed(status))
        return status;
    if (failed(socket_send(helper->socket, &isolation->opening, sizeof isolation->opening, NULL, 0)) ||
        failed(socket_receive(helper->socket, opened, sizeof *opened)) || !is_sound(&opened->status) ||
        (!failed(opened->status) && !describes_an_array(opened)))
        return lost(isolation, helper);
    return opened->status;
}

static struct status receive_attributes(struct isolation *isolation, json_t **attributes)
{
    size_t size = isolation->opened.attribute_bytes;
    char *text = malloc(size);
    if (!text)
        return status_no_memory();
    if (!failed(socket_receive(isolation->helpers[0].socket, text, size)))
        *attributes = json_loadb(text, size, 0, NULL);
    free(text);
    return *attributes ? status_ok() : lost(isolation, &isolation->helpers[0]);
}

struct status isolated_open(struct isolated_file *file, const struct format *reader, struct byte_source *source,
                            const struct read_options *options)
{
    struct isolation *isolation = file->isolation = calloc(1, sizeof *isolation);
    if (!isolation)
        return status_no_memory();
    for (int i = 0; i < MOST_HELPERS; i++)
        pthread_mutex_init(&isolation->busy[i], NULL);
    struct opening *opening = &isolation->opening;
    text_copy(opening->reader, sizeof opening->reader, reader->name);
    text_copy(opening->variable, sizeof opening->variable, options->variable ? options->variable : "");
    opening->describe = options->describe;
    isolation->file = source->file.fd;
    isolation->helper_count = (int)min64(1 + source->size / BYTES_WORTH_A_HELPER, MOST_HELPERS);
    struct status status = start(isolation, &isolation->helpers[0], &isolation->opened);
    opening->describe = false;
    if (!failed(status) && isolation->opened.attribute_bytes)
        status = receive_attributes(isolation, &file->base.attributes);
    file->base.info = isolation->opened.info;
    memcpy(file->base.chunk, isolation->opened.chunk, sizeof file->base.chunk);
    return status;
}

void isolated_close(struct isolated_file *file)
{
    for (int i = 0; file->isolation && i < MOST_HELPERS; i++) {
        helper_stop(&file->isolation->helpers[i]);
        pthread_mutex_destroy(&file->isolation->busy[i]);
    }
    free(file->isolation);
}

static struct status ask(const struct isolation *isolation, struct helper *helper, const struct view *into)
{
    struct opened opened = isolation->opened;
    struct status status = helper->pid ? status_ok() : start(isolation, helper, &opened);
    if (!failed(status) && (!shape_equal(&opened.info.shape, &isolation->opened.info.shape) ||
                            opened.info.dtype != isolation->opened.info.dtype ||
                            memcmp(opened.chunk, isolation->opened.chunk, sizeof opened.chunk) != 0))
        status = status_error(STATUS_INVALID_ARGUMENT, "the file changed while halod read it");
    struct view cells = view_dense(NULL, &into->region, into->cell_size);
    if (!failed(status))
        status = shared_memory_reserve(&helper->memory, (size_t)view_bytes(&cells));
    if (failed(status)) {
        helper_stop(helper);
        return status;
    }
    if (failed(socket_send(helper->socket, &into->region, sizeof into->region, NULL, 0)) ||
        failed(socket_receive(helper->socket, &status, sizeof status)) || !is_sound(&status))
        return lost(isolation, helper);
    cells.data = helper->memory.bytes;
    if (!failed(status))
        view_copy(into, &cells, &into->region);
    return status;
}

/* Takes the first helper that is free, so that no more of them start than are used at once. */
static struct status read_through(struct isolation *isolation, int turn, const struct view *into)
{
    int chosen = 0;
    while (chosen < isolation->helper_count && pthread_mutex_trylock(&isolation->busy[chosen]) != 0)
        chosen++;
    if (chosen == isolation->helper_count)
        pthread_mutex_lock(&isolation->busy[chosen = turn % (chosen ? chosen : 1)]);
    struct status status = ask(isolation, &isolation->helpers[chosen], into);
    pthread_mutex_unlock(&isolation->busy[chosen]);
    return status;
}

struct status isolated_read(struct array_file *file, const struct view *into)
{
    return read_through(((struct isolated_file *)file)->isolation, 0, into);
}

struct status isolated_read_chunk(struct array_file *file, struct coder *coder, struct view *chunk)
{
    return read_through(((struct isolated_file *)file)->isolation, coder->number, chunk);
}
