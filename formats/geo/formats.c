/* The formats that only GDAL reads and writes. A new one needs a struct here, a row in formats/format.c, and its driver
 * in formats/geo/library.c. */
#include <stdlib.h>
#include <strings.h>

#include "formats/geo/export.h"
#include "formats/geo/raster.h"
#include "formats/read/siblings.h"

#define STARTS_WITH(start) (size >= sizeof(start) - 1 && memcmp(head, start, sizeof(start) - 1) == 0)

static bool is_png(const void *head, size_t size)
{
    return STARTS_WITH("\x89PNG");
}

static bool is_jpeg(const void *head, size_t size)
{
    return STARTS_WITH("\xff\xd8\xff");
}

static bool is_jp2(const void *head, size_t size)
{
    return STARTS_WITH("\0\0\0\x0cjP  ") || STARTS_WITH("\xff\x4f\xff\x51");
}

static bool is_erdas(const void *head, size_t size)
{
    return STARTS_WITH("EHFA_HEADER_TAG");
}

/* A bulletin's heading may come first. The eighth byte is the edition. */
static bool is_grib(const void *head, size_t size)
{
    const char *found = size < 8 ? NULL : memmem(head, size < 1024 ? size - 4 : 1020, "GRIB", 4);
    return found && (found[7] == 1 || found[7] == 2);
}

static bool is_vrt(const void *head, size_t size)
{
    return memmem(head, size, "<VRTDataset", 11);
}

static bool is_esri(const void *head, size_t size)
{
    size_t mark = STARTS_WITH("\xef\xbb\xbf") ? 3 : 0;
    const char *text = (const char *)head + mark;
    return size > mark + 6 && (strncasecmp(text, "ncols", 5) == 0 || strncasecmp(text, "nrows", 5) == 0) &&
           strchr(" \t", text[5]);
}

static struct status open_by_gdal(struct byte_source *source, const struct read_options *options,
                                  struct array_file **out)
{
    const struct gdal_driver *driver = options->format->gdal;
    struct gdal_request request = {.dims = {"S", "Y", "X"}, .interleaved = driver->is_picture};
    for (int i = 0; i < 2; i++)
        text_copy(request.drivers[i], sizeof request.drivers[i], driver->names[driver->names[i] ? i : 0]);
    struct isolated_file *file = calloc(1, sizeof *file);
    json_t *siblings = options->ref ? siblings_of(source->name, options->cache) : NULL;
    struct status status = file ? raster_open(file, source, options, &request, siblings) : status_no_memory();
    json_decref(siblings);
    if (file) {
        enum dtype dtype = file->base.info.dtype;
        file->base.sequential = driver->is_picture;
        if (dtype == DTYPE_BOOL || dtype == DTYPE_UINT8 || dtype == DTYPE_UINT16)
            json_object_set_new(file->base.attributes, "bits",
                                json_integer(dtype == DTYPE_BOOL ? 1 : 8 * dtype_size(dtype)));
    }
    return isolated_hand_over(file, status, out);
}

enum {
    BYTES = 1 << DTYPE_UINT8,
    WORDS = BYTES | 1 << DTYPE_UINT16,
    NUMBERS = WORDS | 1 << DTYPE_INT16 | 1 << DTYPE_INT32 | 1 << DTYPE_UINT32 | 1 << DTYPE_FLOAT32 | 1 << DTYPE_FLOAT64,
};

#define DRIVER(...)                                                                                 \
    .gdal = &(const struct gdal_driver){__VA_ARGS__}, .open = open_by_gdal, .close = isolated_free, \
    .read = isolated_read, .read_chunk = isolated_read_chunk
#define WRITTEN .check = raster_check, .write_whole = raster_export

const struct format png_format = {
    .name = "png",
    .extensions = NAMES("png"),
    .recognises = is_png,
    .media_type = "image/png",
    .shows_palette = true,
    DRIVER(.names = {"PNG"}, .options = NAMES("ZLEVEL=1"), .is_picture = true, .types = WORDS | 1 << DTYPE_BOOL),
    WRITTEN,
};

const struct format jpeg_format = {
    .name = "jpeg",
    .extensions = NAMES("jpg", "jpeg"),
    .recognises = is_jpeg,
    .media_type = "image/jpeg",
    DRIVER(.names = {"JPEG"}, .options = NAMES("QUALITY=95"), .is_picture = true, .types = BYTES, .is_opaque = true),
    WRITTEN,
};

const struct format jp2_format = {
    .name = "jp2",
    .extensions = NAMES("jp2"),
    .recognises = is_jp2,
    .media_type = "image/jp2",
    DRIVER(.names = {"JP2OpenJPEG"}, .options = NAMES("CODEC=JP2", "REVERSIBLE=YES", "QUALITY=100"),
           .types = WORDS | 1 << DTYPE_INT16),
    WRITTEN,
};

const struct format erdas_format = {
    .name = "erdas",
    .extensions = NAMES("img"),
    .recognises = is_erdas,
    .media_type = "application/octet-stream",
    DRIVER(.names = {"HFA"}, .options = NAMES("IGNOREUTM=NO"), .types = NUMBERS),
    WRITTEN,
};

const struct format envi_format = {
    .name = "envi",
    .extensions = NAMES("bsq", "envi"),
    DRIVER(.names = {"ENVI", "EHdr"}, .options = NAMES("SUFFIX=ADD", "INTERLEAVE=BSQ"), .types = NUMBERS),
    WRITTEN,
};

const struct format grib_format = {"grib", NAMES(NULL), is_grib, DRIVER(.names = {"GRIB"})};
const struct format vrt_format = {"vrt", NAMES(NULL), is_vrt, DRIVER(.names = {"VRT"})};
const struct format esri_format = {"esri", NAMES(NULL), is_esri, DRIVER(.names = {"AAIGrid"})};
