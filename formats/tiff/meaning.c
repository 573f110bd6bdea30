#include "formats/format.h"

#ifdef HALOD_HAS_TIFF
#include <stdlib.h>

#include "core/meaning/coordinates.h"
#include "formats/read/siblings.h"
#include "formats/tiff/meaning.h"
#include "formats/tiff/prototype.h"

static const struct {
    uint16_t tag;
    TIFFDataType type;
} gdal_tags[] = {{TAG_PIXEL_SCALE, TIFF_DOUBLE}, {TAG_TIEPOINTS, TIFF_DOUBLE},   {TAG_MATRIX, TIFF_DOUBLE},
                 {TAG_KEYS, TIFF_SHORT},         {TAG_DOUBLES, TIFF_DOUBLE},     {TAG_ASCII, TIFF_ASCII},
                 {TAG_RPC, TIFF_DOUBLE},         {TAG_GDAL_METADATA, TIFF_ASCII}};

/* The roles of the first samples, by photometric interpretation. */
static const char *const *const colour_models[] = {[PHOTOMETRIC_MINISWHITE] = NAMES("white_is_zero"),
                                                   [PHOTOMETRIC_RGB] = NAMES("red", "green", "blue"),
                                                   [PHOTOMETRIC_SEPARATED] =
                                                       NAMES("cyan", "magenta", "yellow", "black")};

static const char *const extra_roles[] = {"", "premultiplied_alpha", "alpha", NULL};

static int64_t samples_of(const struct tiff_layout *layout)
{
    return layout->extent[TIFF_PLANE] * layout->extent[TIFF_SAMPLE];
}

static bool is_of_system(uint16_t tag)
{
    return tag >= TAG_KEYS && tag <= TAG_ASCII;
}

static bool has_sidecar(const json_t *siblings)
{
    return siblings_include(
        siblings, NAMES(".aux.xml", ".aux", ".msk", ".tfw", ".tifw", ".tiffw", ".wld", ".tab", ".rpb", "_rpc.txt"));
}

static bool needs_gdal(const struct tiff_handle *handle, const struct tiff_pages *pages, const json_t *siblings)
{
    uint32_t count;
    for (size_t i = 0; i < COUNT_OF(gdal_tags); i++)
        if (tiff_handle_values(handle, gdal_tags[i].tag, gdal_tags[i].type, &count))
            return true;
    return pages->has_mask || has_sidecar(siblings);
}

/* Adds each band's colour from the tags, unless GDAL has found roles that the tags cannot express. */
static void add_roles(struct tiff_handle *handle, const struct tiff_layout *layout, const char *dim, json_t *attributes)
{
    bool is_jpeg = layout->photometric == PHOTOMETRIC_YCBCR && layout->compression == COMPRESSION_JPEG;
    size_t photometric = is_jpeg ? PHOTOMETRIC_RGB : layout->photometric;
    const char *const *model =
        photometric < COUNT_OF(colour_models) && colour_models[photometric] ? colour_models[photometric] : NAMES(NULL);
    uint16_t extras = 0, *kinds = NULL;
    TIFFGetField(handle->tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    json_t *roles = json_array();
    bool named = false, overrules = photometric == PHOTOMETRIC_MINISWHITE || photometric == PHOTOMETRIC_SEPARATED;
    for (int64_t i = 0, extra = extras - samples_of(layout); i < samples_of(layout); i++, extra++) {
        const char *role = *model                                                 ? *model++
                           : extra >= 0 && kinds[extra] <= EXTRASAMPLE_UNASSALPHA ? extra_roles[kinds[extra]]
                                                                                  : "";
        named |= *role;
        overrules |= role == extra_roles[EXTRASAMPLE_ASSOCALPHA];
        json_array_append_new(roles, json_string(role));
    }
    if (named && (overrules || !JSON_AT(attributes, "coordinates", "band_colour")))
        coordinate_add(attributes, "band_colour", dim, "str", json_incref(roles));
    json_decref(roles);
}

/* Writers scale 8-bit colours to the map's 16 bits by 257, by 256, or not at all. GDAL 3.6 would make those scaled by
 * 256 one level too dark, so halod reads the map itself. */
static void add_palette(const struct tiff_handle *handle, const struct tiff_layout *layout, json_t *attributes)
{
    uint16_t *map[3], all = 0;
    size_t count = layout->bits <= 16 && TIFFGetField(handle->tiff, TIFFTAG_COLORMAP, &map[0], &map[1], &map[2])
                       ? 1U << layout->bits
                       : 0;
    for (size_t i = 0; i < 3 * count; i++)
        all |= map[i % 3][i / 3];
    int shift = all > UINT8_MAX ? 8 : 0;
    json_t *entries = count ? json_array() : NULL;
    for (size_t i = 0; i < count; i++)
        json_array_append_new(
            entries, json_pack("[iiii]", map[0][i] >> shift, map[1][i] >> shift, map[2][i] >> shift, UINT8_MAX));
    json_object_set_new(attributes, "palette", entries);
}

/* Keeps the raw geo keys of a coordinate system that PROJ has no EPSG code for, so that a TIFF export can pass them on.
 * A code newer than PROJ's database would otherwise be lost. */
static void keep_keys(const struct tiff_handle *handle, json_t *place)
{
    for (size_t i = 0; i < COUNT_OF(gdal_tags) && place && !json_object_get(place, "epsg"); i++) {
        uint32_t count;
        const void *values = tiff_handle_values(handle, gdal_tags[i].tag, gdal_tags[i].type, &count);
        if (values && is_of_system(gdal_tags[i].tag))
            json_object_set_new(json_ensure_object(place, "geokeys"), cell_text(DTYPE_UINT16, gdal_tags[i].tag).text,
                                hex_of_bytes(values, count * (size_t)TIFFDataWidth(gdal_tags[i].type)));
    }
}

/* Sets `gdal->base` as raster_open does. A file of a collection uses a cached prototype if one matches. */
static struct status ask_gdal(struct tiff_handle *handle, const struct tiff_pages *pages,
                              const struct read_options *options, const struct array_info *info,
                              struct gdal_request *request, const json_t *siblings, struct isolated_file *gdal)
{
    struct raster_prototype own = {0};
    bool is_plain =
        options->cache && !pages->has_mask && !has_sidecar(siblings) && tiff_prototype_read(handle, pages, info, &own);
    const struct raster_prototype *prototype = is_plain ? open_cache_find_prototype(options->cache, own.key) : NULL;
    struct status status = status_ok();
    if (prototype) {
        gdal->base.packing = prototype->packing;
        status = (gdal->base.attributes = tiff_prototype_attributes(prototype, &own)) ? status : status_no_memory();
    } else if (!failed(status = raster_open(gdal, handle->source, options, request, siblings)) && is_plain &&
               !gdal->base.mask && json_object_size(gdal->base.companions) == 0 &&
               JSON_AT(gdal->base.attributes, "geotiff", "transform")) {
        own.attributes = gdal->base.attributes;
        own.packing = gdal->base.packing;
        open_cache_add_prototype(options->cache, &own);
    }
    free(own.metadata);
    return status;
}

struct status tiff_describe(struct tiff_handle *handle, const struct tiff_pages *pages,
                            const struct read_options *options, struct array_file *file, struct isolated_file *gdal)
{
    const struct tiff_layout *layout = &pages->layout;
    const int *axes = pages->axes.of;
    int band_axis = (int)max64(axes[TIFF_PLANE], axes[TIFF_SAMPLE]);
    file->row_axis = axes[TIFF_ROW] >= 0     ? axes[TIFF_ROW]
                     : axes[TIFF_COLUMN] > 0 ? axes[TIFF_COLUMN] - 1
                                             : ROW_AXIS - (band_axis == LAST_AXIS);
    json_t *siblings = options->ref && pages->is_first ? siblings_of(handle->source->name, options->cache) : NULL;
    struct status status = status_ok();
    if (pages->is_first && needs_gdal(handle, pages, siblings)) {
        struct gdal_request request = {.drivers = {"GTiff", "GTiff"}};
        const int named[] = {band_axis < 0 ? 0 : band_axis, file->row_axis, file->row_axis + 1};
        for (int i = 0; i < 3; i++)
            text_copy(request.dims[i], DIM_NAME_SIZE, file->info.dims[named[i]]);
        status = ask_gdal(handle, pages, options, &file->info, &request, siblings, gdal);
        json_object_update(file->attributes, gdal->base.attributes);
        json_decref(gdal->base.attributes);
        file->companions = gdal->base.companions;
        file->mask = pages->pages.count == 1 ? gdal->base.mask : NULL;
        file->needs_meaning = true;
        if (!siblings_include(siblings, NAMES(".aux.xml", ".aux")))
            keep_keys(handle, json_object_get(file->attributes, "geotiff"));
        /* GDAL's doubles do not hold a marker of 64 bits. */
        if (!failed(status) && gdal->base.packing.stored == file->info.dtype && dtype_fits_double(file->info.dtype))
            file->packing = gdal->base.packing;
    }
    json_decref(siblings);
    /* GDAL makes up a palette for a picture of one bit, or whose white is zero, and that is dropped. Any other picture
     * may get a true one from a sidecar. */
    if (pages->has_palette)
        add_palette(handle, layout, file->attributes);
    else if (layout->photometric != PHOTOMETRIC_MINISBLACK || layout->bits == 1)
        json_object_del(file->attributes, "palette");
    add_roles(handle, layout, band_axis < 0 ? NULL : file->info.dims[band_axis], file->attributes);
    if (layout->bits <= 16 && (dtype_kind(file->info.dtype) == 'u' || layout->bits == 1))
        json_object_set_new(file->attributes, "bits", json_integer(layout->bits > 8 ? 16 : layout->bits));
    return status;
}

static size_t model_size(const char *const *model)
{
    size_t size = 0;
    while (model && model[size])
        size++;
    return size;
}

int tiff_photometric(const json_t *raster)
{
    bool named = false;
    for (size_t photometric = 0; photometric < COUNT_OF(colour_models); photometric++) {
        const char *const *model = colour_models[photometric];
        size_t matching = 0;
        while (model && model[matching] && strcmp(raster_colour(raster, matching), model[matching]) == 0)
            matching++;
        if (model && !model[matching])
            return (int)photometric;
        named |= *raster_colour(raster, photometric);
    }
    return json_object_get(raster, "palette") ? PHOTOMETRIC_PALETTE : named ? PHOTOMETRIC_MINISBLACK : -1;
}

void tiff_add_colours(struct tiff_directory *directory, const struct tiff_layout *layout, const json_t *raster)
{
    size_t first = (size_t)max64((int64_t)model_size(colour_models[layout->photometric]), 1),
           extras = (size_t)samples_of(layout) - first;
    size_t entries = layout->photometric == PHOTOMETRIC_PALETTE ? (size_t)1 << layout->bits : 0;
    uint16_t *values = calloc(extras + 3 * entries + 1, sizeof *values);
    directory->incomplete |= !values;
    if (!values)
        return;
    /* If four colour samples have no names, the fourth is alpha. */
    bool unnamed = layout->photometric == PHOTOMETRIC_RGB && !*raster_colour(raster, 0);
    for (size_t i = 0; i < extras; i++)
        values[i] = unnamed ? EXTRASAMPLE_UNASSALPHA
                            : (uint16_t)max64(find_name(extra_roles, raster_colour(raster, first + i)), 0);
    for (size_t i = 0; i < 3 * entries; i++)
        values[extras + i] =
            (uint16_t)(257 * json_integer_value(json_array_get(
                                 json_array_get(json_object_get(raster, "palette"), i % entries), i / entries)));
    tiff_directory_add(directory, TIFFTAG_PHOTOMETRIC, TIFF_SHORT, &layout->photometric, 1);
    tiff_directory_add(directory, TIFFTAG_EXTRASAMPLES, TIFF_SHORT, values, extras);
    tiff_directory_add(directory, TIFFTAG_COLORMAP, TIFF_SHORT, values + extras, 3 * entries);
    free(values);
}

/* Removes from `raster` what the colour tags already say, and returns whether the rest needs GDAL's tags. */
static bool needs_tags(json_t *raster, const struct tiff_layout *layout)
{
    /* halod gives every dataset a history, so that alone must not make an export need GDAL. */
    const json_t *tags = json_object_get(raster, "tags");
    bool needed =
        json_object_get(raster, "place") || json_object_size(tags) > (json_object_get(tags, "history") != NULL);
    json_object_del(raster, "palette");
    for (size_t i = 0; i < json_array_size(json_object_get(raster, "bands")); i++) {
        json_t *band = json_array_get(json_object_get(raster, "bands"), i);
        bool in_model = i < model_size(colour_models[layout->photometric]),
             is_alpha = strstr(JSON_TEXT(band, "colour"), "alpha");
        if (in_model && layout->photometric != PHOTOMETRIC_RGB)
            json_object_del(band, "colour");
        needed |= json_object_size(band) > (json_object_get(band, "colour") && (in_model || is_alpha));
    }
    return needed;
}

static void copy_tag(struct tiff_directory *directory, const struct tiff_handle *stub, const json_t *kept, uint16_t tag,
                     TIFFDataType type)
{
    uint32_t count;
    const void *values = tiff_handle_values(stub, tag, type, &count);
    const char *hex = kept && is_of_system(tag) ? JSON_TEXT(kept, cell_text(DTYPE_UINT16, tag).text) : NULL;
    size_t width = (size_t)TIFFDataWidth(type), size = hex ? strlen(hex) / 2 : count * width;
    char *bytes = calloc(1, size + 1);
    directory->incomplete |= !bytes;
    if (!bytes || size == 0) {
        free(bytes);
        return;
    }
    if (hex)
        hex_to_bytes(hex, bytes, size);
    else
        memcpy(bytes, values, size);
    tiff_directory_add(directory, tag, type, bytes, type == TIFF_ASCII ? strlen(bytes) + 1 : size / width);
    free(bytes);
}

struct status tiff_add_gdal_tags(struct tiff_directory *directory, const struct tiff_layout *layout, enum dtype dtype,
                                 json_t *raster, const char *path)
{
    if (!needs_tags(raster, layout))
        return status_ok();
    /* GDAL writes a file of one cell, whose tags are copied. */
    char stub[PATH_MAX] = "", sidecars[2][PATH_MAX] = {"", ""};
    text_append(stub, sizeof stub, "%s-tags.tif", path);
    json_object_update_new(
        raster, json_pack("{ss s[s] si si si}", "driver", "GTiff", "options",
                          layout->photometric == PHOTOMETRIC_RGB ? "PHOTOMETRIC=RGB" : "PHOTOMETRIC=MINISBLACK", "rows",
                          1, "columns", 1, "type", dtype_is_float(dtype) ? DTYPE_FLOAT32 : DTYPE_INT32));
    struct byte_source source = {.file.fd = -1};
    struct tiff_handle handle = {0};
    struct status status = raster_write(raster, NULL, stub);
    if (!failed(status) && !failed(status = byte_source_open(stub, &source)))
        status = tiff_handle_open(&source, &handle);
    for (size_t i = 0; i < COUNT_OF(gdal_tags) && !failed(status); i++)
        copy_tag(directory, &handle, JSON_AT(raster, "place", "geokeys"), gdal_tags[i].tag, gdal_tags[i].type);
    tiff_handle_close(&handle);
    byte_source_close(&source);
    for (int i = 0; i < 2; i++)
        text_append(sidecars[i], PATH_MAX, "%s.aux.xml", i ? path : stub);
    rename(sidecars[0], sidecars[1]);
    return status;
}
#endif
