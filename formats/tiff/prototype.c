#include "formats/format.h"

#ifdef HALOD_HAS_TIFF
#include <xxhash.h>

#include "core/base/json.h"
#include "core/meaning/place.h"
#include "formats/tiff/prototype.h"

static bool read_transform(const struct tiff_handle *handle, double t[6])
{
    uint32_t scales, ties, entries;
    const double *scale = tiff_handle_values(handle, TAG_PIXEL_SCALE, TIFF_DOUBLE, &scales);
    const double *tie = tiff_handle_values(handle, TAG_TIEPOINTS, TIFF_DOUBLE, &ties);
    const double *m = tiff_handle_values(handle, TAG_MATRIX, TIFF_DOUBLE, &entries);
    if (entries == 16 && scales == 0 && ties == 0) {
        memcpy(t, (double[]){m[0], m[1], m[3], m[4], m[5], m[7]}, 6 * sizeof *t);
        return true;
    }
    /* GDAL turns a vertical scale or tie point into a band's scale and offset, so it must read such a file. */
    if (entries > 0 || scales != 3 || ties != 6 || !(scale[0] > 0 && scale[1] > 0) || tie[2] != 0 || tie[5] != 0)
        return false;
    memcpy(t, (double[]){scale[0], 0, tie[3] - tie[0] * scale[0], 0, -scale[1], tie[4] + tie[1] * scale[1]},
           6 * sizeof *t);
    return true;
}

static void hash_tag(uint64_t *key, const struct tiff_handle *handle, uint32_t tag, TIFFDataType type)
{
    uint32_t count;
    const void *values = tiff_handle_values(handle, tag, type, &count);
    *key = XXH3_64bits_withSeed(values, count * (size_t)TIFFDataWidth(type), *key + tag);
}

/* Hashes the metadata items with a role: a band's scale, offset, unit and colour. Its name is left out, since that may
 * differ between tiles. */
static void hash_roles(uint64_t *key, const char *metadata)
{
    for (const char *item = metadata, *next; (item = strstr(item, "<Item")); item = next) {
        size_t length = 1 + strcspn(item + 1, "<");
        next = item + length;
        if ((memmem(item, length, "role=", 5) && !memmem(item, length, "\"description\"", 13)) ||
            memmem(item, length, "NODATA_VALUES", 13))
            *key = XXH3_64bits_withSeed(item, length, *key);
    }
}

bool tiff_prototype_read(const struct tiff_handle *handle, const struct tiff_pages *pages,
                         const struct array_info *info, struct raster_prototype *own)
{
    const struct tiff_layout *layout = &pages->layout;
    uint32_t polynomials, scales;
    uint16_t extras = 0, *kinds = NULL;
    TIFFGetField(handle->tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    const double *scale = tiff_handle_values(handle, TAG_PIXEL_SCALE, TIFF_DOUBLE, &scales);
    char *metadata = tiff_handle_text(handle, TAG_GDAL_METADATA);
    *own = (struct raster_prototype){.metadata = metadata ? metadata : strdup("")};
    if (!own->metadata || tiff_handle_values(handle, TAG_RPC, TIFF_DOUBLE, &polynomials) ||
        !read_transform(handle, own->tagged))
        return false;
    const double facts[] = {(double)layout->extent[TIFF_PLANE],
                            (double)layout->extent[TIFF_SAMPLE],
                            layout->bits,
                            layout->sample_format,
                            layout->photometric,
                            scales == 3 ? scale[2] : 0};
    own->key = XXH3_64bits_withSeed(kinds, extras * sizeof *kinds, XXH3_64bits(facts, sizeof facts));
    FOR_EACH_AXIS (axis)
        own->key = XXH3_64bits_withSeed(info->dims[axis], strlen(info->dims[axis]) + 1, own->key);
    hash_tag(&own->key, handle, TAG_KEYS, TIFF_SHORT);
    hash_tag(&own->key, handle, TAG_DOUBLES, TIFF_DOUBLE);
    hash_tag(&own->key, handle, TAG_ASCII, TIFF_ASCII);
    hash_tag(&own->key, handle, TAG_GDAL_NODATA, TIFF_ASCII);
    hash_roles(&own->key, own->metadata);
    return true;
}

/* Drops the prototype's tags that this file does not share, such as a name or a date. */
static void drop_unshared(json_t *tags, const struct raster_prototype *prototype, const struct raster_prototype *own)
{
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(tags, next, name, value)
    {
        struct long_text text = {""};
        text_append(text.text, sizeof text.text, ">%s<", JSON_TEXT(value, NULL));
        if (strstr(prototype->metadata, text.text) && !strstr(own->metadata, text.text))
            json_object_del(tags, name);
    }
}

json_t *tiff_prototype_attributes(const struct raster_prototype *prototype, const struct raster_prototype *own)
{
    json_t *attributes = json_duplicate(prototype->attributes), *place = json_object_get(attributes, "geotiff");
    double t[6];
    place_transform(place, t);
    /* GDAL may have shifted the prototype's transform, as it does for cells that are points. The same shift applies
     * here. */
    for (int i = 0; i < 6; i++)
        t[i] = own->tagged[i] + (t[i] - prototype->tagged[i]);
    place_set_transform(place, t);
    drop_unshared(json_object_get(attributes, "global_attrs"), prototype, own);
    drop_unshared(json_object_get(attributes, "attrs"), prototype, own);
    return attributes;
}
#endif
