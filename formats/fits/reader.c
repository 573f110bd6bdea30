/* Reading FITS images, with the values that astropy gives. CFITSIO reads the headers and decodes compressed tiles. */
#include "formats/fits/reader.h"

#include "formats/read/in_helper.h"
#include "formats/read/isolation.h"

#ifdef HALOD_HAS_FITS
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "formats/cells.h"
#include "formats/fits/writer.h"
#include "os/files/file_alias.h"

enum { LEAST_CHUNK_CELLS = 1 << 16 };

struct fits_file {
    struct array_file base;
    struct byte_source *source;
    fitsfile *fits;
    int64_t data_start;
    int datatype;   /* CFITSIO's type for the stored cells. */
    bool quantised; /* Floats as scaled integers, one of which stands for NaN. */
};

/* False if the header lacks the keyword. One that is there but unreadable sets `*code`. */
static bool read_key(fitsfile *fits, int datatype, const char *keyword, void *value, int *code)
{
    if (*code)
        return false;
    if (fits_read_key(fits, datatype, keyword, value, NULL, code) != KEY_NO_EXIST && *code != VALUE_UNDEFINED)
        return *code == 0;
    *code = 0;
    fits_clear_errmsg();
    return false;
}

struct status fits_choose_image(fitsfile *fits, const char *wanted)
{
    struct long_text images = {""};
    int code = 0;
    for (int number = 0, type; fits_movabs_hdu(fits, number + 1, &type, &code) == 0; number++) {
        char name[FLEN_VALUE] = "";
        int ndim = 0;
        LONGLONG width = 0;
        int64_t wanted_number;
        isolated_progress(0);
        if (!read_key(fits, TSTRING, "EXTNAME", name, &(int){0}) && number == 0)
            text_copy(name, sizeof name, "PRIMARY");
        if (type != IMAGE_HDU || fits_get_img_paramll(fits, 1, &(int){0}, &ndim, &width, &code) || ndim == 0 ||
            width == 0)
            continue;
        if (!wanted || strcasecmp(wanted, name) == 0 ||
            (parse_integer(wanted, &wanted_number) && wanted_number == number))
            return status_ok();
        text_append(images.text, sizeof images.text, *name ? "%s%d (%s)" : "%s%d%s", *images.text ? ", " : "", number,
                    name);
    }
    struct status status = fits_status(code);
    if (code != END_OF_FILE)
        return status;
    if (!*images.text)
        return status_error(STATUS_INVALID_ARGUMENT,
                            "the FITS file has no image: it holds only tables, or is cut short");
    return status_invalid("variable", "the FITS file has no image \"%.40s\"; it has %s", wanted, images.text);
}

static int read_packing(struct fits_file *file, int bitpix)
{
    static const struct {
        int bitpix, datatype;
        enum dtype dtype, shifted;
    } types[] = {{8, TBYTE, DTYPE_UINT8, DTYPE_INT8},         {16, TSHORT, DTYPE_INT16, DTYPE_UINT16},
                 {32, TINT, DTYPE_INT32, DTYPE_UINT32},       {64, TLONGLONG, DTYPE_INT64, DTYPE_UINT64},
                 {-32, TFLOAT, DTYPE_FLOAT32, DTYPE_FLOAT32}, {-64, TDOUBLE, DTYPE_FLOAT64, DTYPE_FLOAT64}};
    size_t row = 0;
    while (types[row].bitpix != bitpix)
        if (++row == sizeof types / sizeof types[0])
            return BAD_BITPIX;
    struct packing *packing = &file->base.packing;
    *packing = packing_none(types[row].dtype);
    file->datatype = types[row].datatype;
    int code = 0;
    LONGLONG blank = 0;
    read_key(file->fits, TDOUBLE, "BSCALE", &packing->scale, &code);
    read_key(file->fits, TDOUBLE, "BZERO", &packing->offset, &code);
    bool has_blank = bitpix > 0 && (read_key(file->fits, TLONGLONG, "BLANK", &blank, &code) ||
                                    read_key(file->fits, TLONGLONG, "ZBLANK", &blank, &code));
    struct short_text marker;
    snprintf(marker.text, sizeof marker.text, "%lld", blank);
    uint64_t flipped = fits_flipped_bit(types[row].shifted);
    if (flipped && packing->scale == 1 && packing->offset == (bitpix == 8 ? -128 : (double)flipped)) {
        *packing = packing_none(types[row].shifted);
        snprintf(marker.text, sizeof marker.text, bitpix == 8 ? "%lld" : "%llu",
                 (unsigned long long)blank + (bitpix == 8 ? -flipped : flipped));
    }
    if (bitpix > 0 && (has_blank || packing_changes_cells(packing)))
        packing->dtype = bitpix > 16 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    if (has_blank)
        packing_add_marker(packing, marker.text);
    return code;
}

/* Names an axis of colour, channel, polarisation or time, so that filters leave it alone; NULL for any other. `number`
 * is FITS's, from 1. */
static const char *name_axis(fitsfile *fits, int number)
{
    static const char *const kinds[][2] = {
        {"STOKES", "sample"}, {"RGB", "color"},    {"TIME", "time"},    {"UTC", "time"},     {"TAI", "time"},
        {"TT", "time"},       {"TDB", "time"},     {"MJD", "time"},     {"FREQ", "channel"}, {"VRAD", "channel"},
        {"VOPT", "channel"},  {"VELO", "channel"}, {"FELO", "channel"}, {"ZOPT", "channel"}, {"WAVE", "channel"},
        {"AWAV", "channel"},  {"WAVN", "channel"}, {"ENER", "channel"}};
    char keyword[] = {'C', 'T', 'Y', 'P', 'E', (char)('0' + number), '\0'}, type[FLEN_VALUE] = "";
    if (number > 2)
        read_key(fits, TSTRING, keyword, type, &(int){0});
    for (size_t i = 0; i < sizeof kinds / sizeof kinds[0]; i++)
        if (strncasecmp(type, kinds[i][0], strlen(kinds[i][0])) == 0)
            return kinds[i][1];
    return NULL;
}

static void set_axes(fitsfile *fits, int ndim, const LONGLONG *lengths, struct array_info *info)
{
    info->shape = shape_make(ndim, (int64_t[]){1, 1, 1, 1, 1});
    for (int i = 0; i < ndim; i++) {
        const char *name = name_axis(fits, i + 1);
        for (int later = LAST_AXIS; name && later > LAST_AXIS - i; later--)
            name = strcmp(info->dims[later], name) == 0 ? NULL : name;
        info->shape.extent[LAST_AXIS - i] = lengths[i];
        text_copy(info->dims[LAST_AXIS - i], DIM_NAME_SIZE, name ? name : NAMES("X", "Y", "Z", "W", "V")[i]);
    }
}

/* A chunk is whole tiles, since a tile is decoded whole. */
static struct status plan_tiles(struct fits_file *file)
{
    const struct shape *shape = &file->base.info.shape;
    int code = 0, column;
    int64_t cells = 1;
    double tiles = 1;
    for (int i = 0; i < MAX_AXES; i++) {
        char keyword[] = {'Z', 'T', 'I', 'L', 'E', (char)('1' + i), '\0'};
        LONGLONG extent = max64(shape->extent[LAST_AXIS - i], 1), length = i == 0 ? extent : 1;
        read_key(file->fits, TLONGLONG, keyword, &length, &code);
        length = min64(max64(length, 1), extent);
        tiles *= (double)ceil_div(extent, length);
        cells *= file->base.chunk[LAST_AXIS - i] =
            i == 1 ? min64(round_up(ceil_div(LEAST_CHUNK_CELLS, cells), length), extent) : length;
    }
    LONGLONG rows = 0;
    read_key(file->fits, TLONGLONG, "NAXIS2", &rows, &code);
    file->quantised = dtype_is_float(file->base.packing.stored) &&
                      (fits_get_colnum(file->fits, CASEINSEN, "ZSCALE", &column, &(int){0}) == 0 ||
                       read_key(file->fits, TDOUBLE, "ZSCALE", &(double){0}, &code));
    fits_clear_errmsg();
    fits_set_bscale(file->fits, 1, 0, &code);
    return fits_status(code ? code : (double)rows == tiles ? 0 : BAD_NAXES);
}

static struct status read_image(struct fits_file *file)
{
    struct array_info *info = &file->base.info;
    int bitpix = 0, ndim = 0, code = 0;
    LONGLONG lengths[MAX_AXES], header_start, data_start = 0, data_end = 0;
    fits_get_img_paramll(file->fits, MAX_AXES, &bitpix, &ndim, lengths, &code);
    fits_get_hduaddrll(file->fits, &header_start, &data_start, &data_end, &code);
    if (code || (code = read_packing(file, bitpix)))
        return fits_status(code);
    if (ndim > MAX_AXES)
        return status_error(STATUS_INVALID_ARGUMENT, "the FITS image has %d axes; the limit is %d", ndim, MAX_AXES);
    for (int i = 0; i < ndim; i++)
        if (lengths[i] < 0)
            return fits_status(BAD_NAXES);
    set_axes(file->fits, ndim, lengths, info);
    info->dtype = file->base.packing.stored;
    file->base.is_packed = true;
    file->data_start = data_start;
    struct status status = array_size_check(&info->shape, info->dtype);
    if (failed(status))
        return status;
    /* Some writers leave out the padding after an image. */
    bool compressed = fits_is_compressed_image(file->fits, &code);
    int64_t end =
        compressed ? data_end : data_start + shape_cells(&info->shape) * dtype_size(file->base.packing.stored);
    if (end > file->source->size)
        return status_error(STATUS_INVALID_ARGUMENT,
                            "the FITS file is cut short: its header promises %" PRId64 " bytes, and it has %" PRId64,
                            end, file->source->size);
    return compressed ? plan_tiles(file) : status;
}

static struct status open_fits(struct byte_source *source, const struct read_options *options, struct array_file **out)
{
    struct fits_file *file = calloc(1, sizeof *file);
    if (!file)
        return status_no_memory();
    file->source = source;
    int code = 0;
    struct status status =
        fits_status(fits_open_diskfile(&file->fits, file_alias(&source->file).text, READONLY, &code));
    if (!failed(status))
        status = fits_choose_image(file->fits, options->variable);
    if (!failed(status) && options->describe)
        status = fits_describe(file->fits, source, &file->base.attributes);
    if (!failed(status))
        status = read_image(file);
    *out = &file->base;
    return status;
}

static struct status read_plain(const struct fits_file *file, const struct view *stored)
{
    struct view offsets = view_of_offsets(&file->base.info.shape);
    struct status status;
    struct row_walk walk;
    row_walk_begin(&walk, stored, &offsets, &stored->region);
    do {
        status = byte_source_read(file->source, walk.to, (size_t)(walk.length * stored->cell_size),
                                  file->data_start + walk.from_offset * stored->cell_size);
        swap_byte_order(walk.to, walk.length, stored->cell_size);
    } while (!failed(status) && row_walk_next(&walk));
    return status;
}

static struct status read_tiles(const struct fits_file *file, const struct view *stored)
{
    long first[MAX_AXES + 1] = {1, 1, 1, 1, 1, 1}, last[MAX_AXES + 1] = {1, 1, 1, 1, 1, 1}, step[] = {1, 1, 1, 1, 1, 1};
    FOR_EACH_AXIS (axis) {
        first[LAST_AXIS - axis] = stored->region.start[axis] + 1;
        last[LAST_AXIS - axis] = stored->region.stop[axis];
    }
    union cell missing = {.u64 = cell_bits(file->base.packing.stored, NAN)};
    int code = 0;
    fits_read_subset(file->fits, file->datatype, first, last, step, file->quantised ? &missing : NULL, stored->data,
                     &(int){0}, &code);
    return fits_status(code);
}

static struct status read_fits(struct array_file *base, const struct view *into)
{
    const struct fits_file *file = (struct fits_file *)base;
    struct status status = base->chunk[LAST_AXIS] ? read_tiles(file, into) : read_plain(file, into);
    fits_flip(into->data, region_cells(&into->region), base->info.dtype);
    return status;
}

static struct status read_fits_chunk(struct array_file *file, struct coder *coder, struct view *chunk)
{
    return isolated_read_part(file, coder, chunk, read_fits);
}
#endif

const struct format fits_reader = {
    .name = "FITS",
#ifdef HALOD_HAS_FITS
    .open = open_fits,
    .read = read_fits,
    .read_chunk = read_fits_chunk,
#endif
};
