#include "formats/read/isolation.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "formats/read/broker.h"
#include "formats/read/helper_messages.h"
#include "formats/read/open_cache.h"
#include "os/net/socket.h"
#include "os/process/helper.h"

enum { MOST_HELPERS = 8, BYTES_WORTH_A_HELPER = 16 << 20 };

struct isolation {
    struct opening opening;
    struct opened opened;
    int file, helper_count;
    pthread_mutex_t busy[MOST_HELPERS];
    struct helper helpers[MOST_HELPERS];
    struct broker brokers[MOST_HELPERS];
    struct file_ref ref;
    struct open_cache *cache; /* Lends the helpers, and takes them back. May be NULL. */
    bool is_open;
};

static struct status stop_failed_helper(struct isolation *isolation, int which)
{
    int signal = helper_stop(&isolation->helpers[which]);
    if (failed(isolation->brokers[which].failure))
        return isolation->brokers[which].failure;
    if (signal == SIGKILL)
        return status_error(STATUS_RESOURCE_EXHAUSTED,
                            "the process that read the file was killed, perhaps for want of memory");
    return status_error(STATUS_INVALID_ARGUMENT, "the %s file is corrupt: its library %s", isolation->opening.reader,
                        signal == SIGPROF ? "went round in circles on it" : "crashed on it");
}

/* A corrupt file may have overwritten the helper's memory, so its replies are checked. */
static bool is_valid_status(struct status *status)
{
    status->field[sizeof status->field - 1] = status->message[sizeof status->message - 1] = '\0';
    return status->code <= STATUS_DEADLINE_EXCEEDED;
}

static bool describes_an_array(struct opened *opened)
{
    struct array_info *info = &opened->info;
    bool valid = info->shape.ndim >= 1 && info->shape.ndim <= MAX_AXES && info->dtype < DTYPE_COUNT &&
                 info->nodata.origin_dtype < DTYPE_COUNT &&
                 opened->attribute_bytes <= 4 * (size_t)MAX_DESCRIPTION_BYTES;
    const struct packing *packing = &opened->packing;
    valid &= !opened->is_packed ||
             (packing->stored == info->dtype && packing->nodata.origin_dtype < DTYPE_COUNT &&
              (unsigned)packing->marker_count <= MAX_MARKERS &&
              (!packing_changes_cells(packing) || packing->dtype == DTYPE_FLOAT32 || packing->dtype == DTYPE_FLOAT64));
    valid &= opened->row_axis >= 0 && opened->row_axis < LAST_AXIS;
    FOR_EACH_AXIS (axis) {
        info->dims[axis][DIM_NAME_SIZE - 1] = '\0';
        valid &= info->shape.extent[axis] >= 0 && (opened->chunk[axis] > 0) == (opened->chunk[LAST_AXIS] != 0);
    }
    return valid;
}

/* Sends a request and receives the reply. False if the helper has gone, or if its broker has refused it a file. */
static bool round_trip(struct isolation *isolation, int which, const void *request, size_t size, void *reply,
                       size_t reply_size)
{
    int socket = isolation->helpers[which].socket;
    struct broker *broker = &isolation->brokers[which];
    bool sends_file = request == &isolation->opening && isolation->opening.has_file;
    return !failed(socket_send(socket, request, size, NULL, 0)) &&
           (!sends_file || helper_send_file(&isolation->helpers[which], isolation->file)) &&
           broker_serve(broker, socket) && !failed(socket_receive(socket, reply, reply_size)) &&
           is_valid_status(reply) && !failed(broker->failure);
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
    if (!round_trip(isolation, which, &isolation->opening, sizeof isolation->opening, opened, sizeof *opened) ||
        (!failed(opened->status) && !describes_an_array(opened)))
        return stop_failed_helper(isolation, which);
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
    return *attributes ? status_ok() : stop_failed_helper(isolation, 0);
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
    /* GDAL's formats may hold many cells in a small file, so for them the cells set the number of helpers. */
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
        status = helper_memory_reserve(&helper->memory, (size_t)view_bytes(&cells));
    if (failed(status)) {
        helper_stop(helper);
        return status;
    }
    if (!round_trip(isolation, which, &(struct reading){into->region, of_mask}, sizeof(struct reading), &status,
                    sizeof status))
        return stop_failed_helper(isolation, which);
    cells.data = helper->memory.bytes;
    if (!failed(status))
        view_copy(into, &cells, &into->region);
    return status;
}

/* Takes the first helper that is free, so that no more of them start than are used at once. */
static struct status read_through(struct isolation *isolation, int coder_number, bool of_mask, const struct view *into)
{
    int chosen = 0;
    while (chosen < isolation->helper_count && pthread_mutex_trylock(&isolation->busy[chosen]) != 0)
        chosen++;
    if (chosen == isolation->helper_count)
        pthread_mutex_lock(&isolation->busy[chosen = coder_number % (chosen ? chosen : 1)]);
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

struct status isolation_read_mask(struct isolation *isolation, int coder_number, const struct view *into)
{
    return read_through(isolation, coder_number, true, into);
}
