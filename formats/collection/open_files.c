#include "formats/collection/open_files.h"

#include <stdlib.h>

#include "formats/chunks/chunk_table.h"
#include "formats/read/open_cache.h"
#include "os/thread.h"

/* A file that keeps a helper process counts as this many. */
enum { MOST_OPEN = 96, WEIGHT_OF_HELPER = 8 };

struct open_file {
    const struct manifest_entry *entry;
    pthread_mutex_t mutex; /* Held while the file is opened, and while one without chunks is read. */
    struct reader *reader;
    int users, weight;
};

struct open_files {
    const struct file_ref *ref;
    const struct manifest *manifest;
    struct open_cache *cache;
    pthread_mutex_t mutex;
    LIST(struct open_file *) open; /* Ordered from the least to the most recently used. */
};

struct open_files *open_files_new(const struct file_ref *ref, const struct manifest *manifest)
{
    struct open_files *files = malloc(sizeof *files);
    if (files)
        *files = (struct open_files){ref, manifest, open_cache_new(), PTHREAD_MUTEX_INITIALIZER, {0}};
    if (files && files->cache)
        return files;
    free(files);
    return NULL;
}

static void close_file(struct open_file *file)
{
    reader_close(file->reader);
    pthread_mutex_destroy(&file->mutex);
    free(file);
}

void open_files_free(struct open_files *files)
{
    if (!files)
        return;
    for (size_t i = 0; i < files->open.count; i++)
        close_file(files->open.items[i]);
    open_cache_free(files->cache);
    free(files->open.items);
    free(files);
}

/* NULL if out of memory. */
static struct open_file *acquire(struct open_files *files, const struct manifest_entry *entry)
{
    struct open_file *file = NULL;
    pthread_mutex_lock(&files->mutex);
    for (size_t at = files->open.count; at-- > 0 && !file;) {
        if (files->open.items[at]->entry == entry) {
            file = files->open.items[at];
            LIST_REMOVE(files->open, at);
        }
    }
    if (!file && LIST_RESERVE(files->open, 1) && (file = malloc(sizeof *file)))
        *file = (struct open_file){.entry = entry, .mutex = PTHREAD_MUTEX_INITIALIZER};
    if (file) {
        file->users++;
        files->open.items[files->open.count++] = file;
    }
    pthread_mutex_unlock(&files->mutex);
    return file;
}

/* Takes the file that is to be closed next off the list. NULL if there is room for all. */
static struct open_file *evict(struct open_files *files)
{
    int weight = 0;
    for (size_t at = 0; at < files->open.count; at++)
        weight += files->open.items[at]->weight;
    for (size_t at = 0; weight > MOST_OPEN && at < files->open.count; at++) {
        struct open_file *file = files->open.items[at];
        if (file->users == 0) {
            LIST_REMOVE(files->open, at);
            return file;
        }
    }
    return NULL;
}

static void release(struct open_files *files, struct open_file *file, const struct reader *reader)
{
    bool has_helper = reader && !reader->file->sequential &&
                      (reader->format->gdal || reader->format->needs_path || reader->file->mask);
    pthread_mutex_lock(&files->mutex);
    file->weight = has_helper ? WEIGHT_OF_HELPER : 1;
    file->users--;
    while ((file = evict(files))) {
        pthread_mutex_unlock(&files->mutex);
        close_file(file);
        pthread_mutex_lock(&files->mutex);
    }
    pthread_mutex_unlock(&files->mutex);
}

static struct status open_entry(const struct open_files *files, const char *path, struct open_file *file)
{
    const struct manifest_entry *entry = file->entry;
    struct file_ref ref;
    struct reader *reader = NULL;
    entry_ref(files->ref, path, entry->reach, &ref);
    text_copy(ref.format, sizeof ref.format, entry->format);
    ref.needs_meaning = entry->needs_meaning;
    struct status status = reader_open_in_collection(&ref, false, files->cache, &reader);
    if (!reader)
        return status;
    bool unchanged = reader->file->info.dtype == entry->dtype;
    FOR_EACH_AXIS (axis)
        unchanged &= reader->file->info.shape.extent[axis] == region_extent(&entry->region, axis);
    if (!unchanged)
        status = status_error(STATUS_FAILED_PRECONDITION,
                              "the shape or the type has changed since the job was queued; submit it again");
    else if (reader->file->sequential)
        status = reader_spool(reader);
    if (failed(status))
        reader_close(reader);
    else
        file->reader = reader;
    return status;
}

static struct status read_chunks(struct array_file *file, struct coder *coder, const struct view *into)
{
    struct grid grid = {.whole = shape_region(&file->info.shape)};
    memcpy(grid.step, file->chunk, sizeof grid.step);
    struct status status = status_ok();
    for (struct grid_walk walk = grid_walk_over(&grid, &into->region); !failed(status) && grid_walk_next(&walk);) {
        struct region region = chunk_region(&walk);
        struct view chunk = view_dense(NULL, &region, into->cell_size);
        chunk.data = coder_buffer(coder, FILE_CHUNK_BUFFER, (size_t)view_bytes(&chunk));
        if (!failed(status = chunk.data ? file->format->read_chunk(file, coder, &chunk) : status_no_memory()))
            view_copy(into, &chunk, &walk.part);
    }
    return status;
}

struct status open_files_read(struct open_files *files, const struct manifest_entry *entry, struct coder *coder,
                              const struct view *into)
{
    const char *path = (const char *)files->manifest + entry->path;
    struct view own = *into;
    FOR_EACH_AXIS (axis) {
        own.region.start[axis] -= entry->region.start[axis];
        own.region.stop[axis] -= entry->region.start[axis];
    }
    struct open_file *file = acquire(files, entry);
    if (!file)
        return status_no_memory();
    pthread_mutex_lock(&file->mutex);
    struct status status = file->reader ? status_ok() : open_entry(files, path, file);
    struct reader *reader = file->reader;
    if (reader && !reader->file->chunk[LAST_AXIS])
        status = reader_read(reader, &own);
    pthread_mutex_unlock(&file->mutex);
    if (reader && reader->file->chunk[LAST_AXIS])
        status = read_chunks(reader->file, coder, &own);
    release(files, file, reader);
    return status_in_file(path, status);
}
