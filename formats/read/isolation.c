/* The parent sends a struct opening, and gets a struct opened and the attributes as JSON. Then, any number of times, it
 * sends a struct reading, and gets a status once the region's cells are dense in the shared memory. Before each answer
 * the helper may ask for files, as formats/geo/broker.h says.
 *
 * A collection's helper forks for each file. The file's descriptor then follows the opening, and after a reading of no
 * cells, which has no answer, the helper waits for the next opening. */
#include "formats/read/isolation.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/geo/broker.h"
#include "formats/read/open_cache.h"
#include "os/helper.h"
#include "os/socket.h"

enum { MOST_HELPERS = 8, BYTES_WORTH_A_HELPER = 16 << 20, LARGEST_HEADER = 64 << 20 };

struct opening {
    char reader[16], variable[VARIABLE_SIZE];
    bool describe, forks, has_file;
    int64_t file_bytes;
    struct gdal_order gdal;
};

struct reading {
    struct region region;
    bool of_mask;
};

struct opened {
    struct status status;
    struct array_info info;
    int64_t chunk[MAX_AXES];
    bool is_packed, has_mask;
    struct packing packing;
    int row_axis;
    size_t attribute_bytes;
};

struct isolation {
    struct opening opening;
    struct opened opened;
    int file, helper_count;
    pthread_mutex_t busy[MOST_HELPERS];
    struct helper helpers[MOST_HELPERS];
    struct broker brokers[MOST_HELPERS];
    struct file_ref ref;
    struct open_cache *cache; /* Where its helpers come from and go to, or NULL. */
    bool is_open;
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

struct status isolated_read_part(struct array_file *file, struct coder *coder, const struct view *chunk,
                                 struct status (*read)(struct array_file *, const struct view *))
{
    struct region whole = shape_region(&file->info.shape), inside = region_intersect(&whole, &chunk->region);
    struct view part = view_dense(coder_buffer(coder, 0, (size_t)view_bytes(chunk)), &inside, chunk->cell_size);
    struct status status = part.data ? read(file, &part) : status_no_memory();
    if (!failed(status))
        view_copy(chunk, &part, &inside);
    return status;
}

static struct status read_here(const struct format *reader, struct array_file *file, struct coder *coder,
                               struct shared_memory *memory, const struct reading *reading)
{
    struct view cells = view_dense(NULL, &reading->region, reading->of_mask ? 1 : dtype_size(file->info.dtype));
    /* GDAL may decode a whole band for a part of it. */
    int64_t bytes = reader == &gdal_reader ? shape_cells(&file->info.shape) * 8 : view_bytes(&cells);
    /* Far more than sound bytes take. It is CPU time, so a slow disk or a busy machine uses none of it. */
    helper_limit_self(5 + (double)bytes / 1e6, memory_for(min64(bytes, MAX_CHUNK_BYTES)));
    struct status status = shared_memory_reserve(memory, (size_t)view_bytes(&cells));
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

/* Returns in the process that is to read a file. */
static bool await_opening(struct opening *opening)
{
    while (!failed(socket_receive(HELPER_SOCKET, opening, sizeof *opening))) {
        if (!opening->forks)
            return true;
        if (opening->has_file && !helper_receive_file())
            return false;
        helper_limit_self(0, memory_for(0));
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
    helper_limit_self(60, memory_for(MAX_DESCRIPTION_BYTES));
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
    struct shared_memory memory = {.fd = HELPER_MEMORY};
    for (struct reading reading; file && !failed(link) &&
                                 !failed(socket_receive(HELPER_SOCKET, &reading, sizeof reading)) &&
                                 !region_empty(&reading.region);) {
        struct status status = read_here(reader, file, &coder, &memory, &reading);
        link = answer(&status, sizeof status, NULL);
    }
    _exit(EXIT_SUCCESS);
}

static struct status lost(struct isolation *isolation, int which)
{
    int signal = helper_stop(&isolation->helpers[which]);
    if (failed(isolation->brokers[which].trouble))
        return isolation->brokers[which].trouble;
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
                 info->nodata.origin_dtype < DTYPE_COUNT &&
                 opened->attribute_bytes <= 4 * (size_t)MAX_DESCRIPTION_BYTES;
    const struct packing *packing = &opened->packing;
    sound &= !opened->is_packed ||
             (packing->stored == info->dtype && packing->nodata.origin_dtype < DTYPE_COUNT &&
              (unsigned)packing->marker_count <= MAX_MARKERS &&
              (!packing_changes_cells(packing) || packing->dtype == DTYPE_FLOAT32 || packing->dtype == DTYPE_FLOAT64));
    sound &= opened->row_axis >= 0 && opened->row_axis < LAST_AXIS;
    FOR_EACH_AXIS (axis) {
        info->dims[axis][DIM_NAME_SIZE - 1] = '\0';
        sound &= info->shape.extent[axis] >= 0 && (opened->chunk[axis] > 0) == (opened->chunk[LAST_AXIS] != 0);
    }
    return sound;
}

/* False if the helper has gone, or its broker has refused it something. */
static bool exchange(struct isolation *isolation, int which, const void *question, size_t size, void *reply,
                     size_t reply_size)
{
    int socket = isolation->helpers[which].socket;
    struct broker *broker = &isolation->brokers[which];
    bool sends_file = question == &isolation->opening && isolation->opening.has_file;
    return !failed(socket_send(socket, question, size, NULL, 0)) &&
           (!sends_file || helper_send_file(&isolation->helpers[which], isolation->file)) &&
           broker_serve(broker, socket) && !failed(socket_receive(socket, reply, reply_size)) && is_sound(reply) &&
           !failed(broker->trouble);
}

static struct status start(struct isolation *isolation, int which, struct opened *opened)
{
    struct helper *helper = &isolation->helpers[which];
    struct status status =
        isolation->cache && open_cache_take_helper(isolation->cache, isolation->opening.reader, helper)
            ? status_ok()
            : helper_start(helper, ISOLATED_READER_COMMAND, isolation->cache ? -1 : isolation->file);
    if (failed(status))
        return status;
    if (!exchange(isolation, which, &isolation->opening, sizeof isolation->opening, opened, sizeof *opened) ||
        (!failed(opened->status) && !describes_an_array(opened)))
        return lost(isolation, which);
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
    return *attributes ? status_ok() : lost(isolation, 0);
}

struct status isolated_open(struct isolated_file *file, const struct format *reader, struct byte_source *source,
                            const struct read_options *options)
{
    struct isolation *isolation = file->isolation = calloc(1, sizeof *isolation);
    if (!isolation)
        return status_no_memory();
    if (options->ref)
        isolation->ref = *options->ref;
    for (int i = 0; i < MOST_HELPERS; i++) {
        pthread_mutex_init(&isolation->busy[i], NULL);
        isolation->brokers[i] = (struct broker){.ref = options->ref ? &isolation->ref : NULL, .source = source};
    }
    struct opening *opening = &isolation->opening;
    opening->file_bytes = source->size;
    if (options->gdal)
        opening->gdal = *options->gdal;
    isolation->brokers[0].touched = file->base.companions = options->gdal ? json_object() : NULL;
    text_copy(opening->reader, sizeof opening->reader, reader->name);
    text_copy(opening->variable, sizeof opening->variable, options->variable ? options->variable : "");
    opening->describe = options->describe;
    isolation->file = source->file.fd;
    isolation->cache = options->cache;
    opening->forks = options->cache;
    opening->has_file = opening->forks && !options->gdal;
    struct opened *opened = &isolation->opened;
    struct status status = start(isolation, 0, opened);
    /* A small file may stand for many cells. */
    double bytes = options->gdal ? 1 : (double)source->size;
    for (int axis = 0; options->gdal && axis < MAX_AXES; axis++)
        bytes *= (double)opened->info.shape.extent[axis];
    isolation->helper_count = failed(status) ? 1 : (int)fmin(1 + bytes / BYTES_WORTH_A_HELPER, MOST_HELPERS);
    isolation->brokers[0].touched = NULL;
    opening->describe = false;
    if (!failed(status) && isolation->opened.attribute_bytes)
        status = receive_attributes(isolation, &file->base.attributes);
    file->base.info = opened->info;
    file->base.is_packed = opened->is_packed;
    file->base.packing = opened->packing;
    file->base.mask = opened->has_mask ? isolation : NULL;
    file->base.row_axis = opened->row_axis;
    memcpy(file->base.chunk, isolation->opened.chunk, sizeof file->base.chunk);
    isolation->is_open = !failed(status);
    return status;
}

static void release_helper(struct isolation *isolation, struct helper *helper)
{
    if (helper->pid && isolation->cache && isolation->is_open &&
        !failed(socket_send(helper->socket, &(struct reading){0}, sizeof(struct reading), NULL, 0)))
        open_cache_keep_helper(isolation->cache, isolation->opening.reader, helper);
    helper_stop(helper);
}

void isolated_close(struct isolated_file *file)
{
    for (int i = 0; file->isolation && i < MOST_HELPERS; i++) {
        release_helper(file->isolation, &file->isolation->helpers[i]);
        broker_close(&file->isolation->brokers[i]);
        pthread_mutex_destroy(&file->isolation->busy[i]);
    }
    free(file->isolation);
    file->isolation = NULL;
}

void isolated_free(struct array_file *file)
{
    isolated_close((struct isolated_file *)file);
    free(file);
}

struct status isolated_hand_over(struct isolated_file *file, struct status status, struct array_file **out)
{
    if (!failed(status)) {
        *out = &file->base;
    } else if (file) {
        json_decref(file->base.attributes);
        json_decref(file->base.companions);
        isolated_free(&file->base);
    }
    return status;
}

static struct status ask(struct isolation *isolation, int which, bool of_mask, const struct view *into)
{
    struct helper *helper = &isolation->helpers[which];
    struct opened opened = isolation->opened;
    struct status status = helper->pid ? status_ok() : start(isolation, which, &opened);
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
    if (!exchange(isolation, which, &(struct reading){into->region, of_mask}, sizeof(struct reading), &status,
                  sizeof status))
        return lost(isolation, which);
    cells.data = helper->memory.bytes;
    if (!failed(status))
        view_copy(into, &cells, &into->region);
    return status;
}

/* Takes the first helper that is free, so that no more of them start than are used at once. */
static struct status read_through(struct isolation *isolation, int turn, bool of_mask, const struct view *into)
{
    int chosen = 0;
    while (chosen < isolation->helper_count && pthread_mutex_trylock(&isolation->busy[chosen]) != 0)
        chosen++;
    if (chosen == isolation->helper_count)
        pthread_mutex_lock(&isolation->busy[chosen = turn % (chosen ? chosen : 1)]);
    struct status status = ask(isolation, chosen, of_mask, into);
    pthread_mutex_unlock(&isolation->busy[chosen]);
    return status;
}

struct status isolated_read(struct array_file *file, const struct view *into)
{
    return read_through(((struct isolated_file *)file)->isolation, 0, false, into);
}

struct status isolated_read_chunk(struct array_file *file, struct coder *coder, struct view *chunk)
{
    return read_through(((struct isolated_file *)file)->isolation, coder->number, false, chunk);
}

struct status isolation_read_mask(struct isolation *isolation, int turn, const struct view *into)
{
    return read_through(isolation, turn, true, into);
}
