/* The TIFF and COG formats, and the reading of their cells. libtiff reads the directories, and decodes all but the
 * commonest segments: plain, Deflate and zstd ones go straight from the file to a chunk. */
#include "formats/format.h"

static bool recognises_tiff(const void *head, size_t size)
{
    return size >= 4 && (memcmp(head, "II*\0", 4) == 0 || memcmp(head, "MM\0*", 4) == 0 ||
                         memcmp(head, "II+\0", 4) == 0 || memcmp(head, "MM\0+", 4) == 0);
}

#ifdef HALOD_HAS_TIFF
#include <inttypes.h>
#include <stdlib.h>

#include "formats/cells.h"
#include "formats/tiff/cog.h"
#include "formats/tiff/meaning.h"
#include "formats/tiff/predictor.h"
#include "formats/tiff/writer.h"

enum { LEAST_CHUNK_BYTES = 256 << 10 };
enum { COMPRESSED_BUFFER, SEGMENT_BUFFER, ROW_BUFFER };

struct tiff_file {
    struct array_file base;
    struct tiff_draft *draft; /* Set for a draft, which uses none of the fields below. */
    struct byte_source *source;
    struct tiff_pages pages;
    struct isolated_file gdal;
    struct tiff_handle *handles[MAX_CODERS];
};

static void close_tiff(struct array_file *file)
{
    struct tiff_file *tiff = (struct tiff_file *)file;
    for (int i = 0; i < MAX_CODERS; i++) {
        if (tiff->handles[i])
            tiff_handle_close(tiff->handles[i]);
        free(tiff->handles[i]);
    }
    isolated_close(&tiff->gdal);
    tiff_pages_free(&tiff->pages);
    tiff_draft_close(tiff->draft);
    free(tiff);
}

static struct status hand_over(struct tiff_file *tiff, struct status status, struct array_file **out)
{
    if (failed(status)) {
        json_decref(tiff->base.attributes);
        json_decref(tiff->base.companions);
        close_tiff(&tiff->base);
    } else {
        *out = &tiff->base;
    }
    return status;
}

static struct status open_tiff(struct byte_source *source, const struct read_options *options, struct array_file **out)
{
    struct tiff_file *tiff = calloc(1, sizeof *tiff);
    if (!tiff)
        return status_no_memory();
    tiff->source = source;
    struct tiff_handle handle;
    struct status status = tiff_handle_open(source, &handle);
    tiff->base.attributes = options->describe ? json_object() : NULL;
    if (!failed(status))
        status = tiff_pages_read(&handle, options->variable, &tiff->pages, &tiff->base);
    if (!failed(status) && options->describe)
        status = tiff_describe(&handle, &tiff->pages, options, &tiff->base, &tiff->gdal);
    if (!tiff->base.mask)
        isolated_close(&tiff->gdal);
    tiff_handle_close(&handle);
    const struct tiff_layout *layout = &tiff->pages.layout;
    if (!failed(status) && !tiff_is_plain(layout)) {
        int64_t strips = layout->tiled ? 1 : ceil_div(LEAST_CHUNK_BYTES, layout->segment_rows * tiff_row_bytes(layout));
        tiff_set_chunk(layout, &tiff->pages.axes, strips * layout->segment_rows, tiff->base.chunk);
    }
    return hand_over(tiff, status, out);
}

static void fill_absent(const struct tiff_file *tiff, char *cells, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        cell_bits_put(cells, dtype_size(tiff->base.info.dtype), i, tiff->pages.absent);
}

/* Reads cells that follow each other in a plain strip. */
static struct status read_run(struct tiff_file *tiff, const struct tiff_position *position, char *cells, int64_t count)
{
    const struct tiff_layout *layout = &tiff->pages.layout;
    struct tiff_segment segment = tiff_pages_segment(&tiff->pages, position);
    int64_t size = layout->bits / 8;
    if (segment.size == 0) {
        fill_absent(tiff, cells, count);
        return status_ok();
    }
    int64_t offset = (int64_t)segment.offset + position->at[TIFF_ROW] % layout->segment_rows * tiff_row_bytes(layout) +
                     (position->at[TIFF_COLUMN] * layout->extent[TIFF_SAMPLE] + position->at[TIFF_SAMPLE]) * size;
    struct status status = byte_source_read(tiff->source, cells, (size_t)(count * size), offset);
    if (!failed(status) && layout->swapped)
        swap_byte_order(cells, count, size);
    return status;
}

static struct status read_plain(struct array_file *file, const struct view *into)
{
    struct tiff_file *tiff = (struct tiff_file *)file;
    const struct tiff_layout *layout = &tiff->pages.layout;
    const struct shape *shape = &file->info.shape;
    int64_t row_cells = layout->extent[TIFF_COLUMN] * layout->extent[TIFF_SAMPLE];
    struct view offsets = view_of_offsets(shape);
    struct status status = status_ok();
    struct row_walk walk;
    row_walk_begin(&walk, into, &offsets, &into->region);
    do {
        for (int64_t done = 0, count = 0; done < walk.length && !failed(status); done += count) {
            int64_t index[MAX_AXES], rest = walk.from_offset + done;
            for (int axis = LAST_AXIS; axis >= 0; rest /= shape->extent[axis--])
                index[axis] = rest % shape->extent[axis];
            struct tiff_position position = tiff_locate(layout, &tiff->pages.axes, shape, index);
            int64_t rows_left =
                tiff_rows_in_segment(layout, position.segment) - position.at[TIFF_ROW] % layout->segment_rows;
            count = min64(walk.length - done, rows_left * row_cells - (walk.from_offset + done) % row_cells);
            status = read_run(tiff, &position, walk.to + done * into->cell_size, count);
        }
    } while (!failed(status) && row_walk_next(&walk));
    return status;
}

static struct status undo_predictor(const struct tiff_layout *layout, struct coder *coder, char *segment, int64_t rows)
{
    int64_t row_bytes = tiff_row_bytes(layout), size = layout->bits / 8, samples = layout->extent[TIFF_SAMPLE];
    bool floating = layout->predictor == PREDICTOR_FLOATINGPOINT;
    char *coded = floating ? coder_buffer(coder, ROW_BUFFER, (size_t)row_bytes) : NULL;
    if (floating && !coded)
        return status_no_memory();
    for (char *row = segment; row < segment + rows * row_bytes; row += row_bytes) {
        if (floating)
            tiff_restore_floats(row, memcpy(coded, row, (size_t)row_bytes), row_bytes / size, size, samples);
        else if (layout->swapped)
            swap_byte_order(row, row_bytes / size, size);
        if (layout->predictor == PREDICTOR_HORIZONTAL)
            tiff_restore_integers(row, row_bytes / size, size, samples);
    }
    return status_ok();
}

static struct status decode_by_libtiff(struct tiff_file *tiff, struct coder *coder,
                                       const struct tiff_position *position, char *into)
{
    const struct tiff_layout *layout = &tiff->pages.layout;
    struct tiff_handle **own = &tiff->handles[coder->number];
    if (!*own && !(*own = calloc(1, sizeof **own)))
        return status_no_memory();
    struct tiff_handle *handle = *own;
    struct status status = handle->tiff ? status_ok() : tiff_handle_open(tiff->source, handle);
    uint64_t directory = tiff->pages.pages.items[position->page].directory;
    if (!failed(status) && TIFFCurrentDirOffset(handle->tiff) != directory)
        status = tiff_handle_outcome(handle, TIFFSetSubDirectory(handle->tiff, directory));
    if (!failed(status) && layout->compression == COMPRESSION_JPEG && layout->photometric == PHOTOMETRIC_YCBCR)
        TIFFSetField(handle->tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    if (!failed(status)) {
        tmsize_t size = tiff_rows_in_segment(layout, position->segment) * tiff_row_bytes(layout);
        tmsize_t got = layout->tiled ? TIFFReadEncodedTile(handle->tiff, (uint32_t)position->segment, into, size)
                                     : TIFFReadEncodedStrip(handle->tiff, (uint32_t)position->segment, into, size);
        status = tiff_handle_outcome(handle, got == size);
    }
    if (failed(status)) {
        tiff_handle_close(handle);
        return status;
    }
    /* With a codec such as PackBits, libtiff undoes no predictor, though it has put the bytes in the host's order. */
    const TIFFField *field = TIFFFindField(handle->tiff, TIFFTAG_PREDICTOR, TIFF_ANY);
    if (layout->predictor == PREDICTOR_NONE || (field && !TIFFFieldPassCount(field)))
        return status;
    int64_t rows = tiff_rows_in_segment(layout, position->segment), size = layout->bits / 8;
    if (layout->swapped)
        swap_byte_order(into, rows * tiff_row_bytes(layout) / size, size);
    return undo_predictor(layout, coder, into, rows);
}

/* `into` has room for a whole segment, since some writers pad the last strip. */
static struct status decode_segment(struct tiff_file *tiff, struct coder *coder, const struct tiff_position *position,
                                    char *into)
{
    const struct tiff_layout *layout = &tiff->pages.layout;
    enum compression compression = layout->compression == TIFF_ZSTD ? COMPRESSION_ZSTD : COMPRESSION_ZLIB;
    bool compressed = layout->compression == TIFF_ZSTD || layout->compression == COMPRESSION_ADOBE_DEFLATE ||
                      layout->compression == COMPRESSION_DEFLATE;
    if (layout->bits % 8 || layout->fill_order != FILLORDER_MSB2LSB ||
        (compressed ? failed(compression_check(compression)) : layout->compression != COMPRESSION_NONE))
        return decode_by_libtiff(tiff, coder, position, into);
    struct tiff_segment segment = tiff_pages_segment(&tiff->pages, position);
    int64_t rows = tiff_rows_in_segment(layout, position->segment);
    size_t wanted = (size_t)(rows * tiff_row_bytes(layout)), produced = wanted;
    char *bytes = compressed ? coder_buffer(coder, COMPRESSED_BUFFER, segment.size) : into;
    struct status status =
        bytes ? byte_source_read(tiff->source, bytes, compressed ? segment.size : wanted, (int64_t)segment.offset)
              : status_no_memory();
    if (failed(status))
        return status;
    if (compressed)
        status = coder_decompress(coder, compression, bytes, segment.size, into,
                                  (size_t)(layout->segment_rows * tiff_row_bytes(layout)), &produced);
    if (!failed(status) && produced < wanted)
        status = status_error(STATUS_INVALID_ARGUMENT, "it holds %zu bytes of %zu", produced, wanted);
    if (failed(status))
        return status_error(status.code, "strip or tile %" PRId64 " of the TIFF's page %" PRId64 " is corrupt: %s",
                            position->segment, position->page + 1, status.message);
    return undo_predictor(layout, coder, into, rows);
}

/* Samples that do not fill their bytes follow each other, highest bit first. */
static void unpack_bits(void *cells, int64_t cell_size, const uint8_t *packed, int64_t count, int bits)
{
    uint32_t held = 0;
    int have = 0;
    for (int64_t i = 0; i < count; i++) {
        for (; have < bits; have += 8)
            held = held << 8 | *packed++;
        have -= bits;
        cell_bits_put(cells, cell_size, i, held >> have & ((1U << bits) - 1));
    }
}

/* Reads one segment into rows of `row_cells` cells. The chunk has `room` rows left. */
static struct status read_segment(struct tiff_file *tiff, struct coder *coder, const struct tiff_position *position,
                                  char *cells, int64_t room, int64_t row_cells)
{
    const struct tiff_layout *layout = &tiff->pages.layout;
    int64_t rows = min64(room, tiff_rows_in_segment(layout, position->segment)),
            size = dtype_size(tiff->base.info.dtype);
    int64_t row_bytes = tiff_row_bytes(layout);
    if (tiff_pages_segment(&tiff->pages, position).size == 0) {
        fill_absent(tiff, cells, rows * row_cells);
        return status_ok();
    }
    if (layout->bits % 8 == 0 && row_bytes == row_cells * size && room >= layout->segment_rows)
        return decode_segment(tiff, coder, position, cells);
    char *segment = coder_buffer(coder, SEGMENT_BUFFER, (size_t)(layout->segment_rows * row_bytes));
    if (!segment)
        return status_no_memory();
    struct status status = decode_segment(tiff, coder, position, segment);
    for (int64_t row = 0; row < rows && !failed(status); row++, cells += row_cells * size, segment += row_bytes) {
        if (layout->bits % 8)
            unpack_bits(cells, size, (const uint8_t *)segment, row_cells, layout->bits);
        else
            memcpy(cells, segment, (size_t)(row_cells * size));
    }
    return status;
}

static struct status read_tiff_chunk(struct array_file *file, struct coder *coder, struct view *chunk)
{
    struct tiff_file *tiff = (struct tiff_file *)file;
    const struct tiff_layout *layout = &tiff->pages.layout;
    int row_axis = tiff->pages.axes.of[TIFF_ROW];
    int64_t rows = row_axis < 0 ? 1 : file->chunk[row_axis], row_cells = region_cells(&chunk->region) / rows;
    struct tiff_position position = tiff_locate(layout, &tiff->pages.axes, &file->info.shape, chunk->region.start);
    struct status status = status_ok();
    /* A chunk is one tile, or several strips. */
    for (int64_t row = 0; row < min64(rows, layout->extent[TIFF_ROW] - position.at[TIFF_ROW]) && !failed(status);
         row += layout->segment_rows, position.segment++)
        status = read_segment(tiff, coder, &position, chunk->data + row * row_cells * chunk->cell_size, rows - row,
                              row_cells);
    return status;
}

static struct status open_tiff_draft(const char *path, const struct file_plan *plan, struct array_file **out)
{
    struct tiff_file *tiff = calloc(1, sizeof *tiff);
    if (!tiff)
        return status_no_memory();
    tiff->base.info = plan->info;
    tiff->base.info.shape = pyramid_shape(&plan->pyramid, &plan->info.shape, plan->level);
    return hand_over(tiff, tiff_draft_open(path, plan, tiff->base.chunk, &tiff->draft), out);
}

static struct status open_cog_draft(const char *path, const struct file_plan *plan, struct array_file **out)
{
    char level_path[PATH_MAX];
    struct status status = cog_level_path(path, plan, level_path);
    return failed(status) ? status : open_tiff_draft(level_path, plan, out);
}

static struct status write_tiff_chunk(struct array_file *file, struct coder *coder, const struct view *chunk)
{
    return tiff_draft_write(((struct tiff_file *)file)->draft, coder, chunk);
}

static struct status finish_tiff(struct array_file *file)
{
    return tiff_draft_finish(((struct tiff_file *)file)->draft);
}

#define ANY_TIFF                                                                                                  \
    .media_type = "image/tiff", .has_series = true, .has_chunks = true,                                           \
    .compressions = NAMES("deflate", "zstd", "none"), .open = open_tiff, .close = close_tiff, .read = read_plain, \
    .read_chunk = read_tiff_chunk, .check = tiff_check, .write_chunk = write_tiff_chunk, .finish = finish_tiff
#define TIFF_FIELDS ANY_TIFF, .create = tiff_create, .open_draft = open_tiff_draft, .complete = tiff_complete
#define COG_FIELDS \
    ANY_TIFF, .pyramid = cog_pyramid, .create = cog_create, .open_draft = open_cog_draft, .complete = cog_complete
#else
#define TIFF_FIELDS .missing_package = "libtiff-dev"
#define COG_FIELDS TIFF_FIELDS
#endif

const struct format tiff_format = {
    .name = "tiff", .extensions = NAMES("tif", "tiff", "btf", "tf8"), .recognises = recognises_tiff, TIFF_FIELDS};

const struct format cog_format = {.name = "cog", .extensions = NAMES("cog"), COG_FIELDS};
