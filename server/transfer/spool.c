#include "server/transfer/spool.h"

#include <unistd.h>

#include "formats/io/scratch.h"

enum { SECTION_BYTES = 8 << 20, SPOOL_BUDGET_BYTES = 48 << 20 };

/* The scratch file's name means nothing to the sender. */
static struct status blame_body(const struct spool *spool, struct status status)
{
    const char *name = failed(status) ? strstr(status.message, spool->file.path) : NULL;
    if (name) {
        struct status renamed = status_error(status.code, "%.*sbody%s", (int)(name - status.message), status.message,
                                             name + strlen(spool->file.path));
        status = status_at(status.field, renamed);
    }
    return find_name(NAMES("variable", "header"), status.field) >= 0 ? status : status_at("body", status);
}

struct status spool_append(struct spool *spool, const void *bytes, size_t size)
{
    if (!spool->format) {
        const struct format *format = NULL;
        struct status status = format_recognise(bytes, size, &format);
        if (!failed(status))
            status = scratch_open(true, &spool->file);
        if (failed(status))
            return status;
        spool->format = format;
    }
    spool->size += (int64_t)size;
    return file_write_at(&spool->file, bytes, size, spool->size - (int64_t)size);
}

struct status spool_read(struct spool *spool, const char *variable, const struct read_choices *choices)
{
    struct file_ref ref = {.choices = *choices};
    text_copy(ref.path, sizeof ref.path, spool->file.path);
    text_copy(ref.format, sizeof ref.format, spool->format->name);
    if (variable && (!*variable || !text_copy(ref.variable, sizeof ref.variable, variable)))
        return status_invalid("variable", "variable is \"%.60s\"; it must have 1 to %d bytes", variable,
                              VARIABLE_SIZE - 1);
    return blame_body(spool, reader_open(&ref, true, SPOOL_BUDGET_BYTES, &spool->reader));
}

struct status spool_send(struct spool *spool, struct data_connections *connections, char *buffer)
{
    struct reader *reader = spool->reader;
    int64_t cell_size = dtype_size(reader->file->info.dtype);
    struct grid sections = reader_sections(reader, SECTION_BYTES);
    struct status status = status_ok();
    for (struct grid_walk section = grid_walk_over(&sections, &sections.whole);
         !failed(status) && grid_walk_next(&section);) {
        struct grid chunks = grid_of_chunks(&section.part, DATA_CHUNK_BYTES / cell_size);
        if (reader->cache)
            chunk_cache_expect(reader->cache, &section.part);
        for (struct grid_walk walk = grid_walk_over(&chunks, &chunks.whole);
             !failed(status) && grid_walk_next(&walk);) {
            struct view cells = view_dense(buffer, &walk.part, cell_size);
            status = blame_body(spool, reader_read(reader, &cells));
            if (!failed(status))
                status = data_connections_write(connections, &cells);
        }
        if (reader->cache)
            chunk_cache_retire(reader->cache, &section.part, section.part.stop);
    }
    return status;
}

void spool_close(struct spool *spool)
{
    reader_close(spool->reader);
    if (spool->format) {
        unlink(spool->file.path);
        file_close(&spool->file);
    }
}
