#include "formats/vfs/byte_source.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/numerics/portable.h"
#include "formats/io/io_pool.h"
#include "formats/io/scratch.h"
#include "formats/objectstore/bucket.h"
#include "os/thread.h"

enum { PAGE_BYTES = 128 << 10, PAGES = 64, DIRECT_BYTES = 32 << 10, COPY_STEP_BYTES = 4 << 20 };

struct remote_object {
    char etag[OBJECT_ETAG_SIZE];
    pthread_mutex_t mutex;
    /* A cache for small reads. Page n is kept in slot n mod PAGES. */
    struct page {
        int64_t number;
        char *bytes;
    } pages[PAGES];
};

static struct status open_object(struct byte_source *source)
{
    struct remote_object *object = source->object = calloc(1, sizeof *object);
    if (!object)
        return status_no_memory();
    pthread_mutex_init(&object->mutex, NULL);
    struct object_range range = {.size = PAGE_BYTES, .into = object->pages[0].bytes = malloc(PAGE_BYTES)};
    struct status status = range.into ? object_read(source->name, &range) : status_no_memory();
    source->size = range.object_size;
    text_copy(object->etag, sizeof object->etag, range.etag);
    return status;
}

struct status byte_source_open(const char *name, struct byte_source *source)
{
    *source = (struct byte_source){.file.fd = -1};
    text_copy(source->name, sizeof source->name, name);
    if (is_bucket_uri(name))
        return open_object(source);
    struct status status = file_open_exact(name, O_RDONLY, &source->file);
    return failed(status) ? status : file_size(&source->file, &source->size);
}

void byte_source_close(struct byte_source *source)
{
    if (source->temporary)
        unlink(source->file.path);
    file_close(&source->file);
    for (int i = 0; source->object && i < PAGES; i++)
        free(source->object->pages[i].bytes);
    free(source->object);
    source->object = NULL;
    source->temporary = false;
}

static struct status cut_short(const struct byte_source *source)
{
    return status_error(STATUS_INVALID_ARGUMENT, "\"%.300s\" ends too early; it was cut short", source->name);
}

static struct status fetch(const struct byte_source *source, void *buffer, size_t size, int64_t offset)
{
    struct object_range range = {.offset = offset, .size = size, .into = buffer, .if_etag = source->object->etag};
    struct status status = object_read(source->name, &range);
    return !failed(status) && range.received < size ? cut_short(source) : status;
}

/* The range must lie within one page. */
static struct status read_paged(struct byte_source *source, char *buffer, size_t size, int64_t offset)
{
    struct remote_object *object = source->object;
    int64_t number = offset / PAGE_BYTES, start = number * PAGE_BYTES;
    struct page *page = &object->pages[number % PAGES];
    pthread_mutex_lock(&object->mutex);
    bool cached = page->bytes && page->number == number;
    if (cached)
        memcpy(buffer, page->bytes + (offset - start), size);
    pthread_mutex_unlock(&object->mutex);
    if (cached)
        return status_ok();
    char *bytes = malloc(PAGE_BYTES);
    if (!bytes)
        return status_no_memory();
    struct status status = fetch(source, bytes, (size_t)min64(PAGE_BYTES, source->size - start), start);
    if (!failed(status)) {
        memcpy(buffer, bytes + (offset - start), size);
        pthread_mutex_lock(&object->mutex);
        char *replaced = page->bytes;
        *page = (struct page){number, bytes};
        pthread_mutex_unlock(&object->mutex);
        bytes = replaced;
    }
    free(bytes);
    return status;
}

struct status byte_source_read(struct byte_source *source, void *buffer, size_t size, int64_t offset)
{
    if (offset < 0 || offset > source->size || size > (uint64_t)(source->size - offset))
        return cut_short(source);
    if (source->file.fd >= 0)
        return file_read_at(&source->file, buffer, size, offset);
    if (size >= DIRECT_BYTES)
        return fetch(source, buffer, size, offset);
    struct status status = status_ok();
    for (size_t done = 0, step; done < size && !failed(status); done += step, offset += (int64_t)step) {
        step = (size_t)min64((int64_t)(size - done), PAGE_BYTES - offset % PAGE_BYTES);
        status = read_paged(source, (char *)buffer + done, step, offset);
    }
    return status;
}

static struct status copy_step(void *context, size_t index, struct coder *coder)
{
    const struct byte_source *source = context;
    int64_t offset = (int64_t)index * COPY_STEP_BYTES;
    size_t size = (size_t)min64(COPY_STEP_BYTES, source->size - offset);
    void *bytes = coder_buffer(coder, 0, size);
    struct status status = bytes ? fetch(source, bytes, size, offset) : status_no_memory();
    return failed(status) ? status : file_write_at(&source->file, bytes, size, offset);
}

struct status byte_source_localise(struct byte_source *source)
{
    if (source->file.fd >= 0)
        return status_ok();
    struct status status = scratch_open(true, &source->file);
    source->temporary = !failed(status);
    if (!failed(status) && source->size > 0)
        status = file_reserve(&source->file, source->size);
    return failed(status) ? status
                          : io_pool_for_each((size_t)ceil_div(source->size, COPY_STEP_BYTES), copy_step, source);
}
