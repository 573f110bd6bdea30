#include "formats/read/reader.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "formats/chunks/chunk_table.h"
#include "formats/io/scratch.h"
#include "formats/objectstore/bucket.h"
#include "formats/read/decoding.h"
#include "formats/read/siblings.h"

enum { SPOOL_STEP_BYTES = 1 << 20, LAST_AXIS_PREFERENCE = 4 };

/* An ENVI file has only raw cells, so it is recognised by the .hdr file beside it. */
static bool has_header(const struct file_ref *ref, struct open_cache *cache)
{
    const struct format *named = NULL;
    format_by_extension(ref->path, &named);
    json_t *siblings = ref->reach && (!named || named == &envi_format) ? siblings_of(ref->path, cache) : NULL;
    bool found = siblings_include(siblings, NAMES(".hdr"));
    json_decref(siblings);
    return found;
}

/* Chooses the format from the first bytes. A file that is said to be CSV is still read as an ESRI grid if it has that
 * header, which CSV would skip as a title. */
static struct status recognise(struct reader *reader, const struct file_ref *ref)
{
    char head[FORMAT_HEAD_BYTES];
    size_t size = (size_t)min64(reader->source.size, sizeof head);
    struct status status = byte_source_read(&reader->source, head, size, 0);
    if (failed(status) || reader->format) {
        reader->format = !failed(status) && esri_format.recognises(head, size) ? &esri_format : reader->format;
        return status;
    }
    status = format_recognise(head, size, &reader->format);
    bool is_vague =
        status.code == STATUS_INVALID_ARGUMENT || reader->format == &csv_format || reader->format == &json_format;
    return is_vague && has_header(ref, reader->shared) ? format_named(envi_format.name, &reader->format) : status;
}

/* In a bucket, a directory is only the start of other keys. */
static bool may_be_directory(const char *path, struct status opening)
{
    struct stat about;
    return is_bucket_uri(path) ? opening.code == STATUS_NOT_FOUND : lstat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

static struct status open_source(struct reader *reader, const struct file_ref *ref)
{
    struct status status = ref->format[0] ? format_named(ref->format, &reader->format) : status_ok();
    if (failed(status))
        return status;
    text_copy(reader->source.name, sizeof reader->source.name, ref->path);
    if (reader->format && reader->format->is_directory)
        return status;
    status = byte_source_open(ref->path, &reader->source);
    if (failed(status) && !reader->format && may_be_directory(ref->path, status))
        return format_named("zarr", &reader->format);
    if (!failed(status) && (!reader->format || reader->format == &csv_format))
        status = recognise(reader, ref);
    return !failed(status) && reader->format && reader->format->needs_path ? byte_source_localise(&reader->source)
                                                                           : status;
}

static struct status check_opened(const struct array_file *file)
{
    struct status status = array_size_check(&file->info.shape, file->info.dtype);
    if (!failed(status))
        status = chunk_size_check(file->chunk, file->info.dtype);
    size_t attribute_bytes = file->attributes ? json_dumpb(file->attributes, NULL, 0, JSON_COMPACT) : 0;
    if (!failed(status) && attribute_bytes > MAX_DESCRIPTION_BYTES)
        return status_error(STATUS_INVALID_ARGUMENT,
                            "the file's attributes and coordinates take %s as JSON, and the limit is %s; save the "
                            "variable without them",
                            format_size((int64_t)attribute_bytes).text, format_size(MAX_DESCRIPTION_BYTES).text);
    return status;
}

static struct status open_file(struct reader *reader, const struct file_ref *ref, bool describe)
{
    struct read_options options = {ref->variable[0] ? ref->variable : NULL,
                                   ref->follow_links,
                                   describe || ref->needs_meaning,
                                   reader->format,
                                   ref->reach ? ref : NULL,
                                   NULL,
                                   ref->choices,
                                   reader->shared};
    if (options.variable && !reader->format->has_variables && !reader->format->has_series)
        return status_invalid("variable", "a %s file holds one array, so it has no \"%.100s\"; leave out variable",
                              reader->format->name, ref->variable);
    if (ref->choices.header && reader->format != &csv_format)
        return status_invalid("header", "only CSV has a line of headers, and this is %s; leave out header",
                              reader->format->name);
    struct array_file *file = NULL;
    struct status status = reader->format->open(&reader->source, &options, &file);
    if (failed(status))
        return status;
    reader->file = file;
    file->format = reader->format;
    if (options.describe && !file->attributes)
        file->attributes = json_object();
    return failed(status = decoding_begin(&reader->file, &ref->choices)) ? status : check_opened(reader->file);
}

static struct reader *reader_new(void)
{
    struct reader *reader = calloc(1, sizeof *reader);
    if (reader)
        reader->source.file.fd = reader->spool.fd = -1;
    return reader;
}

static struct status hand_over(struct reader *reader, struct status status, struct reader **out)
{
    if (failed(status))
        reader_close(reader);
    else
        *out = reader;
    return status;
}

struct status reader_open_in_collection(const struct file_ref *ref, bool describe, struct open_cache *shared,
                                        struct reader **out)
{
    struct reader *reader = reader_new();
    if (!reader)
        return status_no_memory();
    reader->shared = shared;
    struct status status = open_source(reader, ref);
    if (!failed(status) && reader->format)
        status = open_file(reader, ref, describe);
    return hand_over(reader, status, out);
}

struct status reader_open(const struct file_ref *ref, bool describe, int64_t budget, struct reader **out)
{
    struct reader *reader = NULL;
    struct status status = reader_open_in_collection(ref, describe, NULL, &reader);
    if (reader && reader->file && reader->file->chunk[LAST_AXIS])
        status = chunk_cache_new(reader->file, is_bucket_uri(ref->path), budget, &reader->cache);
    return hand_over(reader, status, out);
}

struct status reader_of_chunks(struct array_file *file, bool remote, int64_t budget, struct reader **out)
{
    struct reader *reader = reader_new();
    if (!reader) {
        file->format->close(file);
        return status_no_memory();
    }
    reader->file = file;
    reader->format = file->format;
    return hand_over(reader, chunk_cache_new(file, remote, budget, &reader->cache), out);
}

void reader_close(struct reader *reader)
{
    if (!reader)
        return;
    chunk_cache_free(reader->cache);
    if (reader->file) {
        json_decref(reader->file->attributes);
        json_decref(reader->file->companions);
        reader->file->format->close(reader->file);
    }
    byte_source_close(&reader->source);
    file_close(&reader->spool);
    free(reader);
}

static struct status spool_layers(struct reader *reader, int64_t stop)
{
    const struct array_info *info = &reader->file->info;
    struct region whole = shape_region(&info->shape);
    int axis = shape_first_axis(&info->shape);
    int64_t layer_bytes = region_cells(&whole) / whole.stop[axis] * dtype_size(info->dtype);
    int64_t step = ceil_div(SPOOL_STEP_BYTES, layer_bytes);
    struct status status = reader->spool.fd < 0 ? scratch_open(false, &reader->spool) : status_ok();
    char *buffer = malloc((size_t)(step * layer_bytes));
    if (!buffer)
        return status_no_memory();
    while (!failed(status) && reader->layers_spooled < stop) {
        int64_t start = reader->layers_spooled;
        reader->layers_spooled = min64(start + step, whole.stop[axis]);
        struct region layers = region_with(&whole, axis, start, reader->layers_spooled);
        struct view cells = view_dense(buffer, &layers, dtype_size(info->dtype));
        status = reader->file->format->read(reader->file, &cells);
        if (!failed(status))
            status = file_write_at(&reader->spool, buffer, (size_t)view_bytes(&cells), start * layer_bytes);
    }
    free(buffer);
    return status;
}

static struct status read_spooled(struct reader *reader, const struct view *into)
{
    const struct shape *shape = &reader->file->info.shape;
    int64_t stop = into->region.stop[shape_first_axis(shape)];
    struct status status = reader->layers_spooled < stop ? spool_layers(reader, stop) : status_ok();
    struct view offsets = view_of_offsets(shape);
    struct row_walk walk;
    row_walk_begin(&walk, into, &offsets, &into->region);
    for (bool more = true; more && !failed(status); more = row_walk_next(&walk))
        status = file_read_at(&reader->spool, walk.to, (size_t)(walk.length * into->cell_size),
                              walk.from_offset * into->cell_size);
    return status;
}

static void close_spooled(struct array_file *file)
{
    free(file);
}

struct status reader_spool(struct reader *reader)
{
    static const struct format spooled = {.close = close_spooled};
    struct array_file *file = reader->file;
    struct status status = spool_layers(reader, file->info.shape.extent[shape_first_axis(&file->info.shape)]);
    if (failed(status))
        return status;
    struct array_file *rest = malloc(sizeof *rest);
    if (!rest)
        return status_no_memory();
    *rest =
        (struct array_file){&spooled, file->info, file->attributes, .sequential = true, .companions = file->companions};
    file->format->close(file);
    byte_source_close(&reader->source);
    reader->file = rest;
    return status;
}

struct status reader_read(struct reader *reader, const struct view *into)
{
    if (reader->cache)
        return chunk_cache_read(reader->cache, into);
    return reader->file->sequential ? read_spooled(reader, into) : reader->file->format->read(reader->file, into);
}

struct grid reader_sections(const struct reader *reader, int64_t bytes)
{
    const struct array_file *file = reader->file;
    struct region whole = shape_region(&file->info.shape);
    int64_t most_cells = bytes / dtype_size(file->info.dtype);
    if (!reader->cache)
        return grid_of_chunks(&whole, most_cells);
    struct grid grid = {.whole = whole};
    int64_t cells = 1;
    FOR_EACH_AXIS (axis)
        cells *= grid.step[axis] = max64(file->chunk[axis], 1);
    /* The boxes double along their shortest axis, which keeps them compact, with a preference for the last axis. */
    for (; 2 * cells <= most_cells; cells *= 2) {
        int shortest = -1;
        FOR_EACH_AXIS (axis)
            if (grid.step[axis] < whole.stop[axis] &&
                (shortest < 0 ||
                 grid.step[axis] <= grid.step[shortest] * (axis == LAST_AXIS ? LAST_AXIS_PREFERENCE : 1)))
                shortest = axis;
        if (shortest < 0)
            break;
        grid.step[shortest] *= 2;
    }
    return grid;
}
