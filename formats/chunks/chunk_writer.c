#include "formats/chunks/chunk_writer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "formats/cells.h"
#include "formats/chunks/chunk_table.h"
#include "formats/io/cancel_token.h"
#include "os/error.h"
#include "os/random.h"

struct pending_chunk {
    struct held_chunk held;
    const struct chunk_writer *writer;
    int64_t cells_lacking;
    LIST(struct region) parts;
    struct view halved; /* The cells for the next level, made when the chunk is encoded. */
    struct pending_chunk *next_queued;
};

struct chunk_writer {
    struct chunk_table table; /* Holds the unfinished chunks. */
    struct io_pool *pool;     /* All levels share the first level's pool. */
    struct chunk_writer *coarser;
    struct halving halving;
    struct conversion marker_conversion;
    int64_t budget;
    struct pending_chunk *first_queued, *last_queued;
    int64_t queued, most_queued;
    char draft[PATH_MAX];
    struct short_text prefix; /* Starts the names of this level's fragment files. */
    int variable, level;
    struct file fragments; /* A fragment is its struct region, and then its cells without gaps. */
    int64_t fragments_size;
    struct coder spare; /* Used only for its buffers. */
};

static void begin_level(struct chunk_writer *writer, struct array_file *file, const char *draft, int64_t budget)
{
    chunk_table_init(&writer->table, file);
    writer->most_queued = chunks_for_pool(&writer->table, writer->pool, budget);
    writer->budget = budget;
    writer->fragments.fd = -1;
    text_copy(writer->draft, sizeof writer->draft, draft);
    text_append(writer->prefix.text, sizeof writer->prefix.text, "fragments-%d-%d-", writer->variable, writer->level);
}

struct status chunk_writer_new(struct array_file *file, const char *draft, int variable,
                               const struct conversion *marker_conversion, int64_t budget, struct chunk_writer **out)
{
    struct chunk_writer *writer = calloc(1, sizeof *writer);
    struct status status = writer ? io_pool_new(IO_AWAITS_DISK, &writer->pool) : status_no_memory();
    if (!writer || failed(status)) {
        free(writer);
        return status;
    }
    writer->variable = variable;
    writer->marker_conversion = *marker_conversion;
    begin_level(writer, file, draft, budget);
    *out = writer;
    return status;
}

struct status chunk_writer_add_level(struct chunk_writer *writer, struct array_file *file,
                                     const struct halving *halving)
{
    while (writer->coarser)
        writer = writer->coarser;
    struct chunk_writer *coarser = writer->coarser = calloc(1, sizeof *coarser);
    if (!coarser)
        return status_no_memory();
    writer->halving = *halving;
    coarser->pool = writer->pool;
    coarser->variable = writer->variable;
    coarser->level = writer->level + 1;
    if (dtype_is_float(halving->dtype))
        coarser->marker_conversion = (struct conversion){halving->dtype, halving->dtype, {0}, halving->marker, true};
    /* The coarser level needs less memory: a row of its chunks is half as long, and they come a quarter as often. */
    begin_level(coarser, file, writer->draft, writer->budget / 2);
    coarser->most_queued = ceil_div(writer->most_queued, 4);
    return status_ok();
}

static void free_chunk(struct chunk_writer *writer, struct pending_chunk *chunk)
{
    free(chunk->parts.items);
    free(chunk->halved.data);
    chunk_table_free(&writer->table, &chunk->held);
}

static void free_first_queued(struct chunk_writer *writer)
{
    struct pending_chunk *chunk = writer->first_queued;
    writer->first_queued = chunk->next_queued;
    writer->queued--;
    free_chunk(writer, chunk);
}

static void drop_oldest(struct chunk_writer *writer)
{
    struct held_chunk *oldest = writer->table.oldest;
    chunk_table_unlist(&writer->table, oldest);
    free_chunk(writer, (struct pending_chunk *)oldest);
}

void chunk_writer_free(struct chunk_writer *writer)
{
    if (!writer)
        return;
    io_pool_free(writer->pool);
    for (struct chunk_writer *coarser; writer; writer = coarser) {
        while (writer->first_queued)
            free_first_queued(writer);
        while (writer->table.oldest)
            drop_oldest(writer);
        chunk_table_destroy(&writer->table);
        file_close(&writer->fragments);
        coder_free(&writer->spare);
        coarser = writer->coarser;
        free(writer);
    }
}

/* Collects the chunks that are written, and waits until at most `most` are not. */
// NOLINTNEXTLINE(misc-no-recursion): once for each level.
static struct status collect(struct chunk_writer *writer, int64_t most)
{
    struct status status = status_ok();
    while (writer->first_queued && !failed(status) &&
           (writer->queued > most || io_pool_is_done(writer->pool, &writer->first_queued->held.io_task))) {
        status = io_pool_await(writer->pool, &writer->first_queued->held.io_task);
        if (!failed(status) && writer->coarser)
            status = chunk_writer_write(writer->coarser, &writer->first_queued->halved);
        free_first_queued(writer);
    }
    return status;
}

static struct status encode(struct io_task *io_task, struct coder *coder)
{
    struct pending_chunk *chunk = (struct pending_chunk *)io_task;
    struct array_file *file = chunk->writer->table.file;
    struct region inside = region_intersect(&chunk->held.cells.region, &chunk->writer->table.grid.whole);
    struct view cells = view_part(&chunk->held.cells, &inside);
    remark_cells(&chunk->writer->marker_conversion, &cells);
    if (chunk->writer->coarser) {
        struct region coarse = halved_region(&chunk->writer->halving, &inside);
        chunk->halved = view_dense(malloc((size_t)(region_cells(&coarse) * cells.cell_size)), &coarse, cells.cell_size);
        if (!chunk->halved.data)
            return status_no_memory();
        halve(&chunk->writer->halving, &chunk->halved, &cells);
    }
    return file->format->write_chunk(file, coder, &chunk->held.cells);
}

// NOLINTNEXTLINE(misc-no-recursion): once for each level.
static struct status queue(struct chunk_writer *writer, struct pending_chunk *chunk)
{
    chunk_table_unlist(&writer->table, &chunk->held);
    *(writer->first_queued ? &writer->last_queued->next_queued : &writer->first_queued) = chunk;
    writer->last_queued = chunk;
    writer->queued++;
    chunk->held.io_task.run = encode;
    io_pool_submit(writer->pool, &chunk->held.io_task);
    return collect(writer, writer->most_queued);
}

static struct status append_fragment(struct chunk_writer *writer, const struct view *chunk, const struct region *part)
{
    struct view dense = view_dense(NULL, part, chunk->cell_size);
    size_t size = sizeof *part + (size_t)view_bytes(&dense);
    char *record = coder_buffer(&writer->spare, 0, size);
    if (!record)
        return status_no_memory();
    memcpy(record, part, sizeof *part);
    dense.data = record + sizeof *part;
    view_copy(&dense, chunk, part);
    writer->fragments_size += (int64_t)size;
    return file_write_at(&writer->fragments, record, size, writer->fragments_size - (int64_t)size);
}

static struct status set_aside_oldest(struct chunk_writer *writer)
{
    struct status status = status_ok();
    if (writer->fragments.fd < 0) {
        char path[PATH_MAX];
        struct short_text name = writer->prefix;
        random_hex(name.text + strlen(name.text), 17);
        writer->fragments_size = 0;
        status = path_join(writer->draft, name.text, path);
        if (!failed(status))
            status = file_open_exact(path, O_WRONLY | O_CREAT | O_EXCL, &writer->fragments);
    }
    const struct pending_chunk *chunk = (struct pending_chunk *)writer->table.oldest;
    for (size_t i = 0; i < chunk->parts.count && !failed(status); i++)
        status = append_fragment(writer, &chunk->held.cells, &chunk->parts.items[i]);
    drop_oldest(writer);
    return status;
}

static struct status begin_chunk(struct chunk_writer *writer, const struct grid_walk *walk, struct pending_chunk **out)
{
    struct status status = status_ok();
    while (writer->table.oldest && writer->table.bytes + writer->table.chunk_bytes > writer->budget && !failed(status))
        status = set_aside_oldest(writer);
    if (failed(status))
        return status;
    struct region region = chunk_region(walk), inside = region_intersect(&region, &walk->grid.whole);
    struct pending_chunk *chunk =
        (struct pending_chunk *)chunk_table_add(&writer->table, sizeof *chunk, chunk_number(walk), &region);
    if (!chunk)
        return status_no_memory();
    chunk->writer = writer;
    chunk->cells_lacking = region_cells(&inside);
    if (!region_contains(&inside, &region))
        memset(chunk->held.buffer, 0, (size_t)chunk->held.bytes);
    *out = chunk;
    return status;
}

// NOLINTNEXTLINE(misc-no-recursion): once for each level.
struct status chunk_writer_write(struct chunk_writer *writer, const struct view *cells)
{
    struct status status = status_ok();
    struct grid_walk walk = grid_walk_over(&writer->table.grid, &cells->region);
    while (!failed(status) && grid_walk_next(&walk)) {
        struct pending_chunk *chunk =
            (struct pending_chunk *)chunk_table_find(&writer->table, chunk_number(&walk), NULL);
        if (!chunk)
            status = begin_chunk(writer, &walk, &chunk);
        if (!chunk)
            break;
        view_copy(&chunk->held.cells, cells, &walk.part);
        chunk_table_touch(&writer->table, &chunk->held);
        chunk->cells_lacking -= region_cells(&walk.part);
        if (chunk->cells_lacking == 0)
            status = queue(writer, chunk);
        else if (!LIST_APPEND(chunk->parts, walk.part))
            status = status_no_memory();
    }
    return status;
}

static struct status finish_level(struct chunk_writer *writer)
{
    struct status status = status_ok();
    while (writer->table.oldest && !failed(status))
        status = set_aside_oldest(writer);
    file_close(&writer->fragments);
    return failed(status) ? status : collect(writer, 0);
}

struct status chunk_writer_finish(struct chunk_writer *writer)
{
    struct status status = status_ok();
    for (; writer && !failed(status); writer = writer->coarser)
        status = finish_level(writer);
    return status;
}

struct fragment {
    int64_t chunk, offset;
    size_t file;
    struct region region;
};

struct gathering {
    struct chunk_writer *writer;
    LIST(struct file) files;
    LIST(struct fragment) fragments;
};

static struct status list_fragments(struct gathering *gathering, const char *name)
{
    const struct chunk_table *table = &gathering->writer->table;
    char path[PATH_MAX];
    if (!LIST_RESERVE(gathering->files, 1))
        return status_no_memory();
    struct fragment fragment = {.file = gathering->files.count};
    struct file *file = &gathering->files.items[fragment.file];
    struct status status = path_join(gathering->writer->draft, name, path);
    if (!failed(status))
        status = file_open_exact(path, O_RDONLY, file);
    if (failed(status))
        return status;
    gathering->files.count++;
    int64_t size = 0;
    status = file_size(file, &size);
    while (!failed(status) && fragment.offset < size) {
        status = file_read_at(file, &fragment.region, sizeof fragment.region, fragment.offset);
        if (failed(status))
            break;
        struct grid_walk walk = grid_walk_over(&table->grid, &fragment.region);
        if (!grid_walk_next(&walk) || !region_contains(&walk.part, &fragment.region))
            return status_error(STATUS_DATA_LOSS, "\"%.300s\" was changed while the export ran; run it again", path);
        fragment.chunk = chunk_number(&walk);
        fragment.offset += (int64_t)sizeof fragment.region;
        status = LIST_APPEND(gathering->fragments, fragment) ? status : status_no_memory();
        fragment.offset += region_cells(&fragment.region) * dtype_size(table->file->info.dtype);
    }
    return status;
}

static int by_chunk(const void *a, const void *b)
{
    int64_t first = ((const struct fragment *)a)->chunk, second = ((const struct fragment *)b)->chunk;
    return (first > second) - (first < second);
}

static struct status write_fragments(struct gathering *gathering)
{
    struct chunk_writer *writer = gathering->writer;
    struct status status = status_ok();
    if (gathering->fragments.count > 0)
        qsort(gathering->fragments.items, gathering->fragments.count, sizeof(struct fragment), by_chunk);
    for (size_t i = 0; i < gathering->fragments.count && !failed(status); i++) {
        const struct fragment *fragment = &gathering->fragments.items[i];
        struct view cells = view_dense(NULL, &fragment->region, dtype_size(writer->table.file->info.dtype));
        size_t size = (size_t)view_bytes(&cells);
        cells.data = coder_buffer(&writer->spare, 1, size);
        status = cells.data ? file_read_at(&gathering->files.items[fragment->file], cells.data, size, fragment->offset)
                            : status_no_memory();
        if (!failed(status) && !failed(status = cancel_token_check()))
            status = chunk_writer_write(writer, &cells);
    }
    if (!failed(status) && (writer->table.oldest || writer->fragments.fd >= 0))
        return status_error(STATUS_DATA_LOSS, "a worker's part of the export is missing; all hosts must see the same "
                                              "files root");
    return failed(status) ? status : collect(writer, 0);
}

static struct status gather_level(struct chunk_writer *writer)
{
    DIR *directory = opendir(writer->draft);
    if (!directory)
        return status_from_errno(errno, "cannot list \"%s\"", writer->draft);
    struct gathering gathering = {.writer = writer};
    struct status status = status_ok();
    for (const struct dirent *entry; !failed(status) && (entry = readdir(directory));)
        if (strncmp(entry->d_name, writer->prefix.text, strlen(writer->prefix.text)) == 0)
            status = list_fragments(&gathering, entry->d_name);
    closedir(directory);
    if (!failed(status))
        status = write_fragments(&gathering);
    for (size_t i = 0; i < gathering.files.count; i++)
        file_close(&gathering.files.items[i]);
    free(gathering.files.items);
    free(gathering.fragments.items);
    return status;
}

/* Each level first sets aside what the level before has given it, so that those cells join the other writers'
 * fragments. */
struct status chunk_writer_gather(struct chunk_writer *writer)
{
    struct status status = status_ok();
    for (; writer && !failed(status); writer = writer->coarser)
        if (!failed(status = finish_level(writer)))
            status = gather_level(writer);
    return status;
}
