#include "formats/tiff/writer.h"

#ifdef HALOD_HAS_TIFF
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "formats/bulk.h"
#include "formats/tiff/meaning.h"
#include "formats/tiff/predictor.h"
#include "formats/tiff/series.h"

enum { TILE_UNIT = 16, TILE_SIDE = 256, MOST_TILE_BYTES = 4 << 20, MAX_PAGES = 1 << 20 };
enum { TILE_BUFFER, ROW_BUFFER };

/* What the attributes decide, which writers do not have. */
struct tiff_draft_head {
    struct tiff_layout layout;
    int64_t row_axis, pages;
};

struct tiff_draft {
    struct tiff_draft_head head;
    struct tiff_axes axes;
    struct shape shape;
    struct file file;
    struct appender *tiles;
};

static bool names_samples(const char *dim, bool or_channels)
{
    static const char *const names[] = {"s", "sample", "band", "color", "colour", "c", "channel"};
    for (size_t i = 0; i < COUNT_OF(names) - (or_channels ? 0 : 2); i++)
        if (strcasecmp(dim, names[i]) == 0)
            return true;
    return false;
}

static void choose_tiles(const struct file_plan *plan, struct tiff_draft_head *head)
{
    struct tiff_layout *layout = &head->layout;
    int64_t rows = plan->chunk[head->row_axis], columns = plan->chunk[head->row_axis + 1], side = TILE_SIDE;
    while (side > TILE_UNIT &&
           side * side * layout->extent[TIFF_SAMPLE] * dtype_size(plan->info.dtype) > MOST_TILE_BYTES)
        side /= 2;
    layout->piece_rows = round_up(min64(rows ? rows : side, layout->extent[TIFF_ROW]), TILE_UNIT);
    columns = columns ? columns : side * (side / layout->piece_rows);
    layout->piece_columns = round_up(min64(columns, layout->extent[TIFF_COLUMN]), TILE_UNIT);
}

static void choose_coding(const struct file_plan *plan, bool placed, struct tiff_layout *layout)
{
    json_int_t depth = json_integer_value(json_object_get(plan->attributes, "bits"));
    enum dtype dtype = plan->info.dtype;
    const char *name = plan->compression ? plan->compression : "deflate";
    layout->bits = (uint16_t)(dtype == DTYPE_BOOL ? 1 : 8 * dtype_size(dtype));
    /* A shallow picture's white is not a byte's. */
    if (dtype == DTYPE_UINT8 && (depth == 1 || depth == 2 || depth == 4) &&
        plan->info.nodata.marker.cell.u64 >> depth == 0)
        layout->bits = (uint16_t)depth;
    layout->sample_format = dtype_is_float(dtype)            ? SAMPLEFORMAT_IEEEFP
                            : dtype_is_signed_integer(dtype) ? SAMPLEFORMAT_INT
                                                             : SAMPLEFORMAT_UINT;
    layout->compression = strcmp(name, "none") == 0   ? COMPRESSION_NONE
                          : strcmp(name, "zstd") == 0 ? TIFF_ZSTD
                                                      : COMPRESSION_ADOBE_DEFLATE;
    /* Every GIS knows predictor 3, but tifffile needs a further package for it. Older libtiffs lack 2 for 64 bits. */
    layout->predictor = PREDICTOR_NONE;
    if (layout->compression != COMPRESSION_NONE && dtype_is_float(dtype) && placed)
        layout->predictor = PREDICTOR_FLOATINGPOINT;
    if (layout->compression != COMPRESSION_NONE && !dtype_is_float(dtype) && layout->bits >= 8 && layout->bits < 64)
        layout->predictor = PREDICTOR_HORIZONTAL;
}

/* For an array that is not empty. The caller releases `*raster`. */
static struct tiff_draft_head choose_head(const struct file_plan *plan, json_t **raster)
{
    const struct array_info *info = &plan->info;
    const int64_t *extent = info->shape.extent;
    bool interleaved = info->shape.ndim >= 3 && extent[LAST_AXIS] <= UINT16_MAX &&
                       (array_has_dims(info) ? names_samples(info->dims[LAST_AXIS], true)
                                             : extent[LAST_AXIS] == 3 || extent[LAST_AXIS] == 4);
    int row_axis = ROW_AXIS - interleaved;
    *raster = raster_describe(plan, row_axis, interleaved ? LAST_AXIS : -1);
    bool geo = json_object_get(*raster, "place");
    /* A GIS shows the planes of one page as bands, and other pages hardly at all. */
    bool planar =
        !interleaved && extent[row_axis - 1] <= UINT16_MAX && (geo || names_samples(info->dims[row_axis - 1], false));
    struct tiff_draft_head head = {
        .layout.extent = {planar ? extent[row_axis - 1] : 1, extent[row_axis], extent[row_axis + 1],
                          interleaved ? extent[LAST_AXIS] : 1},
        .layout.tiled = true,
        .row_axis = row_axis,
        .pages = 1,
    };
    for (int axis = 0; axis < row_axis - planar; axis++)
        head.pages *= extent[axis];
    int64_t samples = head.layout.extent[TIFF_PLANE] * head.layout.extent[TIFF_SAMPLE];
    if (planar && samples > 1) {
        json_decref(*raster);
        *raster = raster_describe(plan, row_axis, row_axis - 1);
    }
    /* Samples that nothing names are colours, but a map's bands are not. */
    int named = tiff_photometric(*raster);
    bool colour = !geo && interleaved && (samples == 3 || samples == 4) && info->dtype != DTYPE_BOOL;
    head.layout.photometric = (uint16_t)(named >= 0 ? named : colour ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    choose_tiles(plan, &head);
    choose_coding(plan, geo, &head.layout);
    return head;
}

static enum compression compression_of(const struct tiff_layout *layout)
{
    return layout->compression == TIFF_ZSTD ? COMPRESSION_ZSTD : COMPRESSION_ZLIB;
}

struct status tiff_check(const struct file_plan *plan)
{
    if (shape_cells(&plan->info.shape) == 0)
        return status_invalid("format", "a TIFF cannot hold an array without cells; use npy or Zarr");
    json_t *raster;
    struct tiff_draft_head head = choose_head(plan, &raster);
    json_decref(raster);
    const struct tiff_layout *layout = &head.layout;
    if (head.pages > MAX_PAGES || max64(layout->extent[TIFF_ROW], layout->extent[TIFF_COLUMN]) > INT32_MAX)
        return status_invalid("format",
                              "a TIFF cannot hold the shape %s, since it has at most %d pages of 2^31 - 1 rows and "
                              "columns; use npy or Zarr",
                              shape_text(&plan->info.shape).text, MAX_PAGES);
    for (int64_t axis = head.row_axis; axis <= head.row_axis + 1; axis++)
        if (plan->chunk[axis] % TILE_UNIT && plan->chunk[axis] < plan->info.shape.extent[axis])
            return status_invalid("chunks", "a TIFF's tiles cannot have a side of %" PRId64 "; use a multiple of %d",
                                  plan->chunk[axis], TILE_UNIT);
    if ((double)layout->piece_rows * (double)tiff_row_bytes(layout) > MAX_CHUNK_BYTES)
        return status_invalid("chunks", "such a tile takes more than %s; use smaller ones",
                              format_size(MAX_CHUNK_BYTES).text);
    return layout->compression == COMPRESSION_NONE ? status_ok() : compression_check(compression_of(layout));
}

static int64_t index_offset(const struct tiff_draft_head *head, int64_t page, int64_t tile)
{
    return (int64_t)sizeof *head +
           (page * tiff_pieces_per_page(&head->layout) + tile) * (int64_t)sizeof(struct tiff_piece);
}

struct status tiff_create(const char *path, const struct file_plan *plan)
{
    json_t *raster;
    struct tiff_draft_head head = choose_head(plan, &raster);
    json_decref(raster);
    struct file file;
    struct status status = file_open_exact(path, O_WRONLY | O_CREAT | O_EXCL, &file);
    if (!failed(status))
        status = file_reserve(&file, index_offset(&head, head.pages, 0));
    if (!failed(status))
        status = file_write_at(&file, &head, sizeof head, 0);
    file_close(&file);
    return status;
}

struct status tiff_draft_open(const char *path, const struct file_plan *plan, int64_t chunk[MAX_AXES],
                              struct tiff_draft **out)
{
    struct tiff_draft *draft = *out = calloc(1, sizeof *draft);
    if (!draft)
        return status_no_memory();
    draft->shape = plan->info.shape;
    struct status status = file_open_exact(path, O_RDWR, &draft->file);
    if (!failed(status))
        status = file_read_at(&draft->file, &draft->head, sizeof draft->head, 0);
    const struct tiff_layout *layout = &draft->head.layout;
    if (!failed(status) && !tiff_match_axes(layout, draft->shape.extent, MAX_AXES, &draft->axes))
        status = status_error(STATUS_DATA_LOSS, "\"%s\" was changed while halod wrote it", path);
    if (!failed(status))
        tiff_set_chunk(layout, &draft->axes, layout->piece_rows, chunk);
    return failed(status) ? status : appender_open(path, &draft->tiles);
}

void tiff_draft_close(struct tiff_draft *draft)
{
    if (!draft)
        return;
    file_close(&draft->file);
    appender_close(draft->tiles);
    free(draft);
}

/* Spoils `cells`. */
static void encode_row(const struct tiff_layout *layout, uint8_t *coded, uint8_t *cells)
{
    int64_t samples = layout->extent[TIFF_SAMPLE], count = layout->piece_columns * samples, size = layout->bits / 8;
    if (layout->predictor == PREDICTOR_FLOATINGPOINT) {
        tiff_predict_floats(coded, cells, count, size, samples);
    } else if (layout->predictor == PREDICTOR_HORIZONTAL) {
        tiff_predict_integers(coded, cells, count, size, samples);
    } else if (layout->bits < 8) {
        for (int64_t i = 0, bit = 0; i < count; i++, bit += layout->bits)
            coded[bit / 8] = (uint8_t)((bit % 8 ? coded[bit / 8] : 0) | min64(cells[i], (1 << layout->bits) - 1)
                                                                            << (8 - layout->bits - bit % 8));
    } else {
        memcpy(coded, cells, (size_t)(count * size));
    }
}

/* The chunk is smaller than the tile where the whole page is. NULL if out of memory. */
static const void *encode_tile(const struct tiff_layout *layout, struct coder *coder, const struct view *chunk)
{
    int64_t rows = min64(layout->piece_rows, layout->extent[TIFF_ROW]), coded_bytes = tiff_row_bytes(layout);
    size_t given = (size_t)(region_cells(&chunk->region) / rows * chunk->cell_size);
    size_t whole = (size_t)(layout->piece_columns * layout->extent[TIFF_SAMPLE] * chunk->cell_size);
    if (layout->predictor == PREDICTOR_NONE && layout->bits >= 8 && rows == layout->piece_rows && given == whole)
        return chunk->data;
    uint8_t *tile = coder_buffer(coder, TILE_BUFFER, (size_t)(layout->piece_rows * coded_bytes));
    uint8_t *padded = coder_buffer(coder, ROW_BUFFER, whole);
    if (!tile || !padded)
        return NULL;
    for (int64_t row = 0; row < rows; row++) {
        uint8_t *cells = (uint8_t *)chunk->data + (size_t)row * given;
        if (given < whole) {
            cells = memcpy(padded, cells, given);
            memset(padded + given, 0, whole - given);
        }
        encode_row(layout, tile + row * coded_bytes, cells);
    }
    memset(tile + rows * coded_bytes, 0, (size_t)((layout->piece_rows - rows) * coded_bytes));
    return tile;
}

struct status tiff_draft_write(struct tiff_draft *draft, struct coder *coder, const struct view *chunk)
{
    const struct tiff_layout *layout = &draft->head.layout;
    const void *bytes = encode_tile(layout, coder, chunk);
    size_t size = (size_t)(layout->piece_rows * tiff_row_bytes(layout));
    struct status status = bytes ? status_ok() : status_no_memory();
    if (!failed(status) && layout->compression != COMPRESSION_NONE)
        status = coder_pack(coder, compression_of(layout), bytes, size, (size_t)chunk->cell_size, &bytes, &size);
    struct tiff_place place = tiff_locate(layout, &draft->axes, &draft->shape, chunk->region.start);
    int64_t entry = index_offset(&draft->head, place.page, place.piece);
    return failed(status) ? status : appender_add(draft->tiles, coder, bytes, size, entry);
}

struct status tiff_draft_finish(struct tiff_draft *draft)
{
    return appender_finish(draft->tiles);
}

static void add_repeated(struct tiff_directory *directory, uint16_t tag, uint16_t value, int64_t count)
{
    uint16_t *values = malloc((size_t)count * sizeof *values + 1);
    directory->incomplete |= !values;
    for (int64_t i = 0; values && i < count; i++)
        values[i] = value;
    tiff_directory_add(directory, tag, TIFF_SHORT, values, values ? (size_t)count : 0);
    free(values);
}

static void add_layout(struct tiff_directory *directory, const struct tiff_layout *layout)
{
    int64_t samples = layout->extent[TIFF_PLANE] * layout->extent[TIFF_SAMPLE];
    tiff_directory_add(directory, TIFFTAG_IMAGEWIDTH, TIFF_LONG, &layout->extent[TIFF_COLUMN], 1);
    tiff_directory_add(directory, TIFFTAG_IMAGELENGTH, TIFF_LONG, &layout->extent[TIFF_ROW], 1);
    tiff_directory_add(directory, TIFFTAG_TILEWIDTH, TIFF_LONG, &layout->piece_columns, 1);
    tiff_directory_add(directory, TIFFTAG_TILELENGTH, TIFF_LONG, &layout->piece_rows, 1);
    add_repeated(directory, TIFFTAG_SAMPLESPERPIXEL, (uint16_t)samples, 1);
    add_repeated(directory, TIFFTAG_BITSPERSAMPLE, layout->bits, samples);
    add_repeated(directory, TIFFTAG_SAMPLEFORMAT, layout->sample_format, samples);
    add_repeated(directory, TIFFTAG_COMPRESSION, layout->compression, 1);
    add_repeated(directory, TIFFTAG_PREDICTOR, layout->predictor, layout->predictor != PREDICTOR_NONE);
    add_repeated(directory, TIFFTAG_PLANARCONFIG,
                 layout->extent[TIFF_PLANE] > 1 ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG, 1);
}

static void add_description(struct tiff_directory *directory, const struct file_plan *plan,
                            const struct tiff_draft_head *head, bool geo)
{
    struct array_info info = plan->info;
    int64_t bands = head->layout.extent[TIFF_PLANE] * head->layout.extent[TIFF_SAMPLE];
    int band_axis = head->row_axis == ROW_AXIS ? ROW_AXIS - 1 : LAST_AXIS;
    /* The transform speaks of the page's rows and columns, by these names. */
    for (int i = 0; geo && i < 2; i++)
        text_copy(info.dims[head->row_axis + i], DIM_NAME_SIZE, i ? "X" : "Y");
    /* GDAL would copy a description into whatever it makes of the file, so a plain GeoTIFF has none. */
    if (!geo || info.shape.ndim != 2 + (bands > 1) || (bands > 1 && strcmp(info.dims[band_axis], "S") != 0)) {
        char *description = tiff_series_describe(&info, &head->layout, plan->attributes);
        directory->incomplete |= !description;
        tiff_directory_add_text(directory, TIFFTAG_IMAGEDESCRIPTION, description);
        free(description);
    }
}

static void add_nodata(struct tiff_directory *directory, const struct array_info *info)
{
    struct short_text text =
        info->nodata.marker.set ? cell_text(info->dtype, info->nodata.marker.cell.u64) : (struct short_text){"nan"};
    tiff_directory_add_text(directory, TAG_GDAL_NODATA, info->nodata.set ? text.text : NULL);
}

static struct status add_tiles(struct tiff_directory *directory, const struct tiff_draft *draft, int64_t page, bool big)
{
    int64_t count = tiff_pieces_per_page(&draft->head.layout), word = big ? 8 : 4;
    struct tiff_piece *tiles = calloc((size_t)count, sizeof *tiles);
    char *words = malloc((size_t)(2 * count * word));
    struct status status = status_no_memory();
    if (tiles && words) {
        status = file_read_at(&draft->file, tiles, (size_t)count * sizeof *tiles, index_offset(&draft->head, page, 0));
        for (int64_t i = 0; i < count; i++) {
            if (tiles[i].size == 0 && !failed(status))
                status = status_error(STATUS_DATA_LOSS, "a tile never reached \"%s\"", draft->file.path);
            cell_bits_put(words, word, i, tiles[i].offset);
            cell_bits_put(words, word, count + i, tiles[i].size);
        }
        tiff_directory_add(directory, TIFFTAG_TILEOFFSETS, big ? TIFF_LONG8 : TIFF_LONG, words, (size_t)count);
        tiff_directory_add(directory, TIFFTAG_TILEBYTECOUNTS, big ? TIFF_LONG8 : TIFF_LONG, words + count * word,
                           (size_t)count);
    }
    free(tiles);
    free(words);
    return status;
}

static struct status write_directories(const struct tiff_draft *draft, const struct file_plan *plan, int64_t first)
{
    const struct tiff_draft_head *head = &draft->head;
    int64_t samples = head->layout.extent[TIFF_PLANE] * head->layout.extent[TIFF_SAMPLE], offset = first;
    int64_t most_per_page = 512 + 6 * samples + 8 * tiff_pieces_per_page(&head->layout);
    bool big = first + head->pages * most_per_page + 8 * (int64_t)MAX_ATTRIBUTE_BYTES > UINT32_MAX;
    json_t *raster, *colours;
    choose_head(plan, &raster);
    struct status status = (colours = json_deep_copy(raster)) ? status_ok() : status_no_memory();
    for (int64_t page = 0; page < head->pages && !failed(status); page++) {
        struct tiff_directory directory = {0};
        add_layout(&directory, &head->layout);
        tiff_add_colours(&directory, &head->layout, colours);
        add_nodata(&directory, &plan->info);
        struct status listed = add_tiles(&directory, draft, page, big);
        if (page == 0 && !failed(listed)) {
            add_description(&directory, plan, head, json_object_get(raster, "place"));
            listed = tiff_add_gdal_tags(&directory, &head->layout, plan->info.dtype, raster, draft->file.path);
        }
        status = tiff_directory_write(&directory, &draft->file, big, page + 1 == head->pages, &offset);
        status = failed(listed) ? listed : status;
    }
    json_decref(raster);
    json_decref(colours);
    char header[16] = {'I', 'I', big ? '+' : '*', 0, 8};
    memcpy(header + (big ? 8 : 4), &first, big ? 8 : 4);
    return failed(status) ? status : file_write_at(&draft->file, header, sizeof header, 0);
}

struct status tiff_complete(const char *path, const struct file_plan *plan)
{
    struct tiff_draft *draft;
    int64_t chunk[MAX_AXES], end;
    struct status status = tiff_draft_open(path, plan, chunk, &draft);
    if (!draft)
        return status;
    if (!failed(status))
        status = file_size(&draft->file, &end);
    if (!failed(status))
        status = write_directories(draft, plan, round_up(end, 2));
    tiff_draft_close(draft);
    return status;
}
#endif
