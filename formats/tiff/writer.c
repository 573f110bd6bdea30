#include "formats/tiff/writer.h"

#ifdef HALOD_HAS_TIFF
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "formats/io/direct_write.h"
#include "formats/tiff/draft.h"
#include "formats/tiff/meaning.h"
#include "formats/tiff/predictor.h"

enum { TILE_UNIT = 16, TILE_SIDE = 256, COG_TILE_SIDE = 512, MOST_TILE_BYTES = 4 << 20, MAX_PAGES = 1 << 20 };
enum { TILE_BUFFER, ROW_BUFFER };

/* Of the two TIFF formats, only COG has a pyramid. */
static bool is_cog(const struct file_plan *plan)
{
    return plan->format->pyramid != NULL;
}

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
    int64_t rows = plan->chunk[head->row_axis], columns = plan->chunk[head->row_axis + 1];
    int64_t side = is_cog(plan) ? COG_TILE_SIDE : TILE_SIDE;
    while (side > TILE_UNIT &&
           side * side * layout->extent[TIFF_SAMPLE] * dtype_size(plan->info.dtype) > MOST_TILE_BYTES)
        side /= 2;
    /* Readers of a COG expect the same tiles at every level. */
    if (is_cog(plan)) {
        layout->segment_rows = round_up(rows ? rows : side, TILE_UNIT);
        layout->segment_columns = round_up(columns ? columns : side, TILE_UNIT);
        return;
    }
    layout->segment_rows = round_up(min64(rows ? rows : side, layout->extent[TIFF_ROW]), TILE_UNIT);
    columns = columns ? columns : side * (side / layout->segment_rows);
    layout->segment_columns = round_up(min64(columns, layout->extent[TIFF_COLUMN]), TILE_UNIT);
}

static void choose_coding(const struct file_plan *plan, bool placed, struct tiff_layout *layout)
{
    json_int_t depth = json_integer_value(json_object_get(plan->attributes, "bits"));
    enum dtype dtype = plan->info.dtype;
    const char *name = plan->compression ? plan->compression : "deflate";
    layout->bits = (uint16_t)(dtype == DTYPE_BOOL ? 1 : 8 * dtype_size(dtype));
    /* A picture of 1, 2 or 4 bits keeps its depth, since its white would be nearly black in a byte. */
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

struct tiff_draft_head tiff_choose_head(const struct file_plan *plan, json_t **raster)
{
    const struct array_info *info = &plan->info;
    struct shape shape = pyramid_shape(&plan->pyramid, &info->shape, plan->level);
    const int64_t *extent = shape.extent;
    bool interleaved = info->shape.ndim >= 3 && extent[LAST_AXIS] <= UINT16_MAX &&
                       (array_has_dims(info) ? names_samples(info->dims[LAST_AXIS], true)
                                             : extent[LAST_AXIS] == 3 || extent[LAST_AXIS] == 4);
    int row_axis = ROW_AXIS - interleaved;
    *raster = raster_describe(plan, row_axis, interleaved ? LAST_AXIS : -1);
    bool geo = json_object_get(*raster, "place");
    /* A GIS shows the planes of one page as bands, and other pages hardly at all. */
    bool planar = !interleaved && extent[row_axis - 1] <= UINT16_MAX &&
                  (geo || is_cog(plan) || names_samples(info->dims[row_axis - 1], false));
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
    /* Three or four unnamed samples are taken for RGB, unless the image is a map. */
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
    struct tiff_draft_head head = tiff_choose_head(plan, &raster);
    json_decref(raster);
    const struct tiff_layout *layout = &head.layout;
    if (is_cog(plan) && (head.pages > 1 || plan->info.shape.ndim < 2))
        return status_invalid("format",
                              "a COG holds rows and columns of up to %d bands, and the shape is %s; slice the array, "
                              "or use TIFF",
                              UINT16_MAX, shape_text(&plan->info.shape).text);
    if (head.pages > MAX_PAGES || max64(layout->extent[TIFF_ROW], layout->extent[TIFF_COLUMN]) > INT32_MAX)
        return status_invalid("format",
                              "a TIFF cannot hold the shape %s, since it has at most %d pages of 2^31 - 1 rows and "
                              "columns; use npy or Zarr",
                              shape_text(&plan->info.shape).text, MAX_PAGES);
    for (int64_t axis = head.row_axis; axis <= head.row_axis + 1; axis++)
        if (plan->chunk[axis] % TILE_UNIT && plan->chunk[axis] < plan->info.shape.extent[axis])
            return status_invalid("chunks", "a TIFF's tiles cannot have a side of %" PRId64 "; use a multiple of %d",
                                  plan->chunk[axis], TILE_UNIT);
    if ((double)layout->segment_rows * (double)tiff_row_bytes(layout) > MAX_CHUNK_BYTES)
        return status_invalid("chunks", "such a tile takes more than %s; use smaller ones",
                              format_size(MAX_CHUNK_BYTES).text);
    return layout->compression == COMPRESSION_NONE ? status_ok() : compression_check(compression_of(layout));
}

static int64_t index_offset(const struct tiff_draft_head *head, int64_t page, int64_t tile)
{
    return (int64_t)sizeof *head +
           (page * tiff_segments_per_page(&head->layout) + tile) * (int64_t)sizeof(struct tiff_segment);
}

struct status tiff_create(const char *path, const struct file_plan *plan)
{
    json_t *raster;
    struct tiff_draft_head head = tiff_choose_head(plan, &raster);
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
    draft->shape = pyramid_shape(&plan->pyramid, &plan->info.shape, plan->level);
    struct status status = file_open_exact(path, O_RDWR, &draft->file);
    if (!failed(status))
        status = file_read_at(&draft->file, &draft->head, sizeof draft->head, 0);
    const struct tiff_layout *layout = &draft->head.layout;
    if (!failed(status) && !tiff_match_axes(layout, draft->shape.extent, MAX_AXES, &draft->axes))
        status = status_error(STATUS_DATA_LOSS, "\"%s\" was changed while halod wrote it", path);
    if (!failed(status))
        tiff_set_chunk(layout, &draft->axes, layout->segment_rows, chunk);
    return failed(status) ? status : appender_open(path, !is_cog(plan), &draft->tiles);
}

void tiff_draft_close(struct tiff_draft *draft)
{
    if (!draft)
        return;
    file_close(&draft->file);
    appender_close(draft->tiles);
    free(draft);
}

/* Overwrites `cells`. */
static void encode_row(const struct tiff_layout *layout, uint8_t *coded, uint8_t *cells)
{
    int64_t samples = layout->extent[TIFF_SAMPLE], count = layout->segment_columns * samples, size = layout->bits / 8;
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

/* Applies the predictor, and pads the chunk to a whole tile, which is needed if the page is smaller than one. NULL if
 * out of memory. */
static const void *encode_tile(const struct tiff_layout *layout, struct coder *coder, const struct view *chunk)
{
    int64_t rows = min64(layout->segment_rows, layout->extent[TIFF_ROW]), coded_bytes = tiff_row_bytes(layout);
    size_t given = (size_t)(region_cells(&chunk->region) / rows * chunk->cell_size);
    size_t whole = (size_t)(layout->segment_columns * layout->extent[TIFF_SAMPLE] * chunk->cell_size);
    if (layout->predictor == PREDICTOR_NONE && layout->bits >= 8 && rows == layout->segment_rows && given == whole)
        return chunk->data;
    uint8_t *tile = coder_buffer(coder, TILE_BUFFER, (size_t)(layout->segment_rows * coded_bytes));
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
    memset(tile + rows * coded_bytes, 0, (size_t)((layout->segment_rows - rows) * coded_bytes));
    return tile;
}

struct status tiff_draft_write(struct tiff_draft *draft, struct coder *coder, const struct view *chunk)
{
    const struct tiff_layout *layout = &draft->head.layout;
    const void *bytes = encode_tile(layout, coder, chunk);
    size_t size = (size_t)(layout->segment_rows * tiff_row_bytes(layout));
    struct status status = bytes ? status_ok() : status_no_memory();
    if (!failed(status) && layout->compression != COMPRESSION_NONE)
        status = coder_compress(coder, compression_of(layout), bytes, size, (size_t)chunk->cell_size, &bytes, &size);
    struct tiff_position position = tiff_locate(layout, &draft->axes, &draft->shape, chunk->region.start);
    int64_t entry = index_offset(&draft->head, position.page, position.segment);
    return failed(status) ? status : appender_add(draft->tiles, coder, bytes, size, entry);
}

struct status tiff_draft_finish(struct tiff_draft *draft)
{
    return appender_finish(draft->tiles);
}

struct status tiff_draft_tiles(const struct tiff_draft *draft, int64_t page, struct tiff_segment **out)
{
    size_t count = (size_t)tiff_segments_per_page(&draft->head.layout);
    struct tiff_segment *tiles = *out = calloc(count, sizeof *tiles);
    if (!tiles)
        return status_no_memory();
    struct status status =
        file_read_at(&draft->file, tiles, count * sizeof *tiles, index_offset(&draft->head, page, 0));
    for (size_t i = 0; i < count && !failed(status); i++)
        if (tiles[i].size == 0)
            status = status_error(STATUS_DATA_LOSS, "a tile never reached \"%s\"", draft->file.path);
    return status;
}
#endif
