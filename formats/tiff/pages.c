#include "formats/format.h"

#ifdef HALOD_HAS_TIFF
#include <inttypes.h>
#include <stdlib.h>

#include "core/base/json.h"
#include "core/meaning/coordinates.h"
#include "formats/tiff/description.h"
#include "formats/tiff/ome.h"
#include "formats/tiff/pages.h"

enum { MAX_SEGMENTS = 1 << 24, TAG_METAMORPH_PLANES = 33629, TAG_ZEISS_INFO = 34412 };

static uint16_t short_tag(TIFF *tiff, uint32_t tag, uint16_t otherwise)
{
    TIFFGetField(tiff, tag, &otherwise);
    return otherwise;
}

static uint32_t long_tag(TIFF *tiff, uint32_t tag, uint32_t otherwise)
{
    TIFFGetField(tiff, tag, &otherwise);
    return otherwise;
}

static struct tiff_layout layout_of(struct tiff_handle *handle)
{
    TIFF *tiff = handle->tiff;
    int64_t rows = long_tag(tiff, TIFFTAG_IMAGELENGTH, 0), columns = long_tag(tiff, TIFFTAG_IMAGEWIDTH, 0),
            samples = short_tag(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    bool planar = short_tag(tiff, TIFFTAG_PLANARCONFIG, 1) == PLANARCONFIG_SEPARATE, tiled = TIFFIsTiled(tiff);
    return (struct tiff_layout){
        .extent = {planar ? samples : 1, rows, columns, planar ? 1 : samples},
        .segment_rows = tiled ? long_tag(tiff, TIFFTAG_TILELENGTH, 0)
                              : min64(long_tag(tiff, TIFFTAG_ROWSPERSTRIP, UINT32_MAX), rows),
        .segment_columns = tiled ? long_tag(tiff, TIFFTAG_TILEWIDTH, 0) : columns,
        .bits = short_tag(tiff, TIFFTAG_BITSPERSAMPLE, 1),
        .sample_format = short_tag(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT),
        .compression = short_tag(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE),
        .predictor = tiff_handle_predictor(handle),
        .photometric = short_tag(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK),
        .fill_order = short_tag(tiff, TIFFTAG_FILLORDER, FILLORDER_MSB2LSB),
        .tiled = tiled,
        .swapped = TIFFIsByteSwapped(tiff) != 0,
    };
}

bool tiff_is_plain(const struct tiff_layout *layout)
{
    return !layout->tiled && layout->compression == COMPRESSION_NONE && layout->bits % 8 == 0 &&
           layout->fill_order == FILLORDER_MSB2LSB;
}

static struct status unsupported(const char *what)
{
    return status_error(STATUS_INVALID_ARGUMENT, "the TIFF has %s, which halod does not read; convert it first", what);
}

static struct status choose_dtype(const struct tiff_layout *layout, enum dtype *dtype)
{
    static const char kinds[] = {
        [SAMPLEFORMAT_UINT] = 'u', [SAMPLEFORMAT_INT] = 'i', [SAMPLEFORMAT_IEEEFP] = 'f', [SAMPLEFORMAT_VOID] = 'u'};
    if (layout->sample_format >= sizeof kinds)
        return unsupported("complex samples");
    char kind = kinds[layout->sample_format];
    bool packed = kind == 'u' && layout->bits > 0 && layout->bits < 16;
    for (*dtype = DTYPE_INT8; *dtype < DTYPE_COUNT; ++*dtype) {
        if (dtype_kind(*dtype) == kind &&
            dtype_size(*dtype) * 8 == (packed ? round_up(layout->bits, 8) : layout->bits)) {
            *dtype = layout->bits == 1 ? DTYPE_BOOL : *dtype;
            return status_ok();
        }
    }
    char what[64];
    snprintf(what, sizeof what, "%s of %d bits", kind == 'f' ? "floats" : "integers", layout->bits);
    return unsupported(what);
}

static struct status check_layout(TIFF *tiff, const struct tiff_layout *layout)
{
    uint16_t across = 1, down = 1;
    if (layout->photometric == PHOTOMETRIC_YCBCR && (layout->compression != COMPRESSION_JPEG || layout->extent[0] > 1))
        TIFFGetFieldDefaulted(tiff, TIFFTAG_YCBCRSUBSAMPLING, &across, &down);
    if (across != 1 || down != 1)
        return unsupported("subsampled YCbCr outside JPEG");
    if (long_tag(tiff, TIFFTAG_IMAGEDEPTH, 1) != 1 || long_tag(tiff, TIFFTAG_TILEDEPTH, 1) != 1)
        return unsupported("pages of three dimensions (ImageDepth)");
    if (TIFFFindField(tiff, TAG_METAMORPH_PLANES, TIFF_ANY) || TIFFFindField(tiff, TAG_ZEISS_INFO, TIFF_ANY))
        return unsupported("the private layout of a MetaMorph STK or Zeiss LSM file");
    if (!TIFFIsCODECConfigured(layout->compression) || layout->compression == COMPRESSION_OJPEG ||
        layout->compression == COMPRESSION_SGILOG || layout->compression == COMPRESSION_SGILOG24) {
        char what[64];
        snprintf(what, sizeof what, "compression number %d", layout->compression);
        return unsupported(what);
    }
    bool predictable = layout->predictor == PREDICTOR_HORIZONTAL      ? layout->bits % 8 == 0
                       : layout->predictor == PREDICTOR_FLOATINGPOINT ? layout->sample_format == SAMPLEFORMAT_IEEEFP
                                                                      : layout->predictor == PREDICTOR_NONE;
    /* Readers disagree on whether a predictor applies to uncompressed cells. */
    if (layout->predictor != PREDICTOR_NONE && layout->compression == COMPRESSION_NONE)
        return unsupported("a predictor without compression");
    if (!predictable)
        return unsupported("a predictor other than 2 on whole bytes or 3 on floats");
    if (layout->segment_rows < 1 || layout->segment_columns < 1 || layout->extent[TIFF_ROW] < 1 ||
        layout->extent[TIFF_COLUMN] < 1 || layout->extent[TIFF_PLANE] * layout->extent[TIFF_SAMPLE] < 1)
        return status_error(STATUS_INVALID_ARGUMENT, "the TIFF is corrupt: its image or its tiles have no cells");
    double bytes = (double)layout->segment_rows * (double)layout->segment_columns *
                   (double)layout->extent[TIFF_SAMPLE] * (double)ceil_div(layout->bits, 8);
    if (bytes > (tiff_is_plain(layout) ? (double)MAX_ARRAY_BYTES : MAX_CHUNK_BYTES))
        return status_error(STATUS_INVALID_ARGUMENT,
                            "each strip or tile of the TIFF takes %.3g bytes, and the limit is %s; if the file is not "
                            "corrupt, save it with smaller tiles",
                            bytes, format_size(MAX_CHUNK_BYTES).text);
    return status_ok();
}

static struct status list_segments(struct tiff_handle *handle, struct tiff_pages *pages)
{
    const struct tiff_layout *layout = &pages->layout;
    int64_t count = layout->tiled ? TIFFNumberOfTiles(handle->tiff) : TIFFNumberOfStrips(handle->tiff);
    uint64_t end = (uint64_t)handle->source->size;
    if (count == 0 || (int64_t)pages->segments.count + count > min64(MAX_SEGMENTS, handle->source->size))
        return status_error(STATUS_INVALID_ARGUMENT,
                            "the TIFF claims more strips or tiles than it has room for, or than the limit of %d",
                            MAX_SEGMENTS);
    if (!LIST_RESERVE(pages->segments, (size_t)count))
        return status_no_memory();
    /* Some writers pad the last strip. */
    uint64_t most = 2 * (uint64_t)(layout->segment_rows * tiff_row_bytes(layout)) + (1 << 20);
    for (uint32_t i = 0; i < count; i++) {
        struct tiff_segment segment = {TIFFGetStrileOffset(handle->tiff, i), TIFFGetStrileByteCount(handle->tiff, i)};
        uint64_t whole = (uint64_t)(tiff_rows_in_segment(layout, i) * tiff_row_bytes(layout));
        if (segment.offset > end || segment.size > end - segment.offset)
            return status_error(STATUS_INVALID_ARGUMENT,
                                "the TIFF is cut short: it has %" PRIu64
                                " bytes, and page %zu has cells up to byte %" PRIu64,
                                end, pages->pages.count + 1, segment.offset + segment.size);
        if ((segment.offset == 0) != (segment.size == 0) || segment.size > most ||
            (segment.size && layout->compression == COMPRESSION_NONE && segment.size < whole))
            return status_error(STATUS_INVALID_ARGUMENT,
                                "the TIFF is corrupt: strip or tile %" PRIu32 " of page %zu has %" PRIu64
                                " bytes at offset %" PRIu64 ", for cells that take %" PRIu64,
                                i, pages->pages.count + 1, segment.size, segment.offset, whole);
        pages->segments.items[pages->segments.count++] = segment;
    }
    return tiff_handle_outcome(handle, true);
}

/* Overviews, masks and thumbnails differ from the first page, so they get no segments. */
static struct status list_pages(struct tiff_handle *handle, struct tiff_pages *pages)
{
    for (;;) {
        struct tiff_layout layout = layout_of(handle);
        bool alike = memcmp(&layout, &pages->layout, sizeof layout) == 0;
        pages->has_mask |= long_tag(handle->tiff, TIFFTAG_SUBFILETYPE, 0) & FILETYPE_MASK;
        struct tiff_page page = {TIFFCurrentDirOffset(handle->tiff), alike ? (int64_t)pages->segments.count : -1};
        struct status status = alike ? list_segments(handle, pages) : status_ok();
        if (!failed(status) && !LIST_APPEND(pages->pages, page))
            status = status_no_memory();
        if (failed(status) || TIFFLastDirectory(handle->tiff))
            return status;
        status = tiff_handle_outcome(handle, TIFFReadDirectory(handle->tiff));
        if (failed(status))
            return status;
    }
}

static void stack_alike_pages(struct tiff_pages *pages, struct tiff_series *series)
{
    size_t kept = 0;
    for (size_t i = 0; i < pages->pages.count; i++)
        if (pages->pages.items[i].first_segment >= 0)
            pages->pages.items[kept++] = pages->pages.items[i];
    pages->pages.count = kept;
    tiff_series_free(series);
    tiff_series_add(series, 'I', (int64_t)kept);
    tiff_series_add_page(series, &pages->layout);
}

/* Past 4 GB, ImageJ writes one directory, and then the cells of all pages without gaps. */
static bool follow_first_page(struct tiff_pages *pages, int64_t wanted, int64_t file_size)
{
    const struct tiff_layout *layout = &pages->layout;
    if (pages->pages.count != 1 || !tiff_is_plain(layout))
        return false;
    int64_t start = (int64_t)pages->segments.items[0].offset, bytes = 0;
    for (size_t i = 0; i < pages->segments.count; i++) {
        if (start == 0 || pages->segments.items[i].offset != (uint64_t)(start + bytes))
            return false;
        bytes += tiff_rows_in_segment(layout, (int64_t)i) * tiff_row_bytes(layout);
    }
    pages->page_bytes = bytes;
    return bytes > 0 && wanted <= (file_size - start) / bytes;
}

static struct status pick_pages(struct tiff_pages *pages, const struct tiff_series *series, int64_t wanted,
                                int64_t file_size)
{
    if (wanted > (int64_t)pages->pages.count)
        return follow_first_page(pages, wanted, file_size)
                   ? status_ok()
                   : status_error(STATUS_INVALID_ARGUMENT,
                                  "the TIFF is cut short: its description promises %" PRId64 " pages, and it has %zu",
                                  wanted, pages->pages.count);
    struct tiff_page *picked = malloc((size_t)wanted * sizeof *picked);
    if (!picked)
        return status_no_memory();
    bool alike = true;
    for (int64_t i = 0; i < wanted; i++) {
        picked[i] = pages->pages.items[series->pages ? series->pages[i] : i];
        alike &= picked[i].first_segment >= 0;
    }
    free(pages->pages.items);
    pages->pages.items = picked;
    pages->pages.count = pages->pages.capacity = (size_t)wanted;
    return alike ? status_ok() : unsupported("a stack whose pages differ in size, type or compression");
}

static struct status shape_array(struct tiff_pages *pages, const struct tiff_series *series, int64_t file_size,
                                 struct array_info *info)
{
    if (series->count > MAX_AXES)
        return status_error(STATUS_INVALID_ARGUMENT, "the TIFF has %d axes; the limit is %d", series->count, MAX_AXES);
    info->shape = shape_make(series->count, series->extent);
    for (int i = 0; i < series->count; i++)
        text_copy(info->dims[shape_first_axis(&info->shape) + i], DIM_NAME_SIZE, series->names[i]);
    struct status status = array_size_check(&info->shape, info->dtype);
    if (failed(status))
        return status;
    tiff_match_axes(&pages->layout, info->shape.extent, MAX_AXES, &pages->axes);
    int64_t wanted = shape_cells(&info->shape);
    for (int role = 0; role < TIFF_ROLES; role++)
        wanted /= pages->layout.extent[role];
    return pick_pages(pages, series, wanted, file_size);
}

static void read_nodata(const struct tiff_handle *handle, struct tiff_pages *pages, struct array_file *file)
{
    char *text = tiff_handle_text(handle, TAG_GDAL_NODATA), *comma = text ? strchr(text, ',') : NULL;
    struct packing *packing = &file->packing;
    if (comma)
        *comma = '.';
    *packing = packing_none(file->info.dtype);
    packing_add_marker(packing, text ? text : "");
    pages->absent = packing->marker_count ? packing->markers[0]
                    : packing->nodata.set ? cell_bits(packing->stored, NAN)
                                          : 0;
    packing_settle(packing);
    file->is_packed = true;
    free(text);
}

static void describe_series(const struct tiff_handle *handle, struct tiff_series *series, struct array_file *file)
{
    json_t *attributes = file->attributes;
    float resolution[2] = {0};
    TIFFGetField(handle->tiff, TIFFTAG_XRESOLUTION, &resolution[0]);
    TIFFGetField(handle->tiff, TIFFTAG_YRESOLUTION, &resolution[1]);
    int channel_axis = axis_named(&file->info, "C");
    if (series->has_channel_names &&
        (int64_t)json_array_size(series->channels) == (channel_axis < 0 ? 1 : file->info.shape.extent[channel_axis]))
        coordinate_add(attributes, "band_name", channel_axis < 0 ? NULL : "C", "str", json_incref(series->channels));
    if (series->name[0])
        json_object_set_new(json_ensure_object(attributes, "tiff"), "name", json_from_text(series->name));
    /* ImageJ keeps its unit in the description, and the cells to each unit in the tags. */
    for (int i = 0; i < 2 && series->unit[0] && !series->pages; i++)
        if (resolution[i] > 0)
            tiff_series_set_spacing(series, i ? "Y" : "X", strtod(format_number(1 / resolution[i], true).text, NULL));
    if (series->spacing && series->unit[0])
        json_object_update_new(json_ensure_object(attributes, "tiff"),
                               json_pack("{sO so}", "spacing", series->spacing, "unit", json_from_text(series->unit)));
}

/* Moves to the page that a series of OME starts with. */
static struct status find_series(struct tiff_handle *handle, const char *description, const char *variable,
                                 struct tiff_choice *choice)
{
    struct status status = tiff_ome_choose(description, variable, choice);
    if (failed(status) || choice->page == 0)
        return status;
    return tiff_handle_outcome(handle, TIFFSetDirectory(handle->tiff, (tdir_t)choice->page));
}

static struct status read_series(struct tiff_handle *handle, const char *description, const char *variable,
                                 struct tiff_pages *pages, struct tiff_series *series, struct array_file *file)
{
    struct tiff_choice choice = {0};
    struct status status = find_series(handle, description, variable, &choice);
    if (failed(status))
        return status;
    uint64_t first = TIFFCurrentDirOffset(handle->tiff);
    pages->layout = layout_of(handle);
    pages->is_first = choice.page == 0;
    file->has_others = choice.images > 1;
    if (failed(status = choose_dtype(&pages->layout, &file->info.dtype)) ||
        failed(status = check_layout(handle->tiff, &pages->layout)))
        return status;
    read_nodata(handle, pages, file);
    if (!pages->is_first)
        status = tiff_handle_outcome(handle, TIFFSetDirectory(handle->tiff, 0));
    if (!failed(status) && !failed(status = list_pages(handle, pages)))
        status = tiff_description_parse(description, choice.image, &pages->layout, (int64_t)pages->pages.count, series);
    /* ImageJ's colour table is only a way to display intensities, so it is not a palette. */
    pages->has_palette = pages->layout.photometric == PHOTOMETRIC_PALETTE && !series->is_of_microscope;
    if (!failed(status) && series->count == 0)
        stack_alike_pages(pages, series);
    if (!failed(status))
        status = shape_array(pages, series, handle->source->size, &file->info);
    return failed(status) || TIFFCurrentDirOffset(handle->tiff) == first
               ? status
               : tiff_handle_outcome(handle, TIFFSetSubDirectory(handle->tiff, first));
}

struct status tiff_pages_read(struct tiff_handle *handle, const char *variable, struct tiff_pages *pages,
                              struct array_file *file)
{
    char *description = tiff_handle_text(handle, TIFFTAG_IMAGEDESCRIPTION);
    struct tiff_series series = {0};
    struct status status = read_series(handle, description ? description : "", variable, pages, &series, file);
    if (!failed(status) && file->attributes)
        describe_series(handle, &series, file);
    tiff_series_free(&series);
    free(description);
    return status;
}

void tiff_pages_free(struct tiff_pages *pages)
{
    free(pages->pages.items);
    free(pages->segments.items);
}

struct tiff_segment tiff_pages_segment(const struct tiff_pages *pages, const struct tiff_position *position)
{
    int64_t first = pages->page_bytes ? 0 : pages->pages.items[position->page].first_segment;
    struct tiff_segment segment = pages->segments.items[first + position->segment];
    segment.offset += (uint64_t)(position->page * pages->page_bytes);
    return segment;
}
#endif
