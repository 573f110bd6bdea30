#include "formats/zarr/upgrade.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "core/base/json.h"
#include "core/meaning/attributes.h"
#include "formats/io/scratch.h"
#include "formats/read/reader.h"
#include "formats/zarr/ome.h"

#ifdef HALOD_HAS_TIFF
#include "formats/tiff/directory.h"

static void add_list(struct tiff_directory *directory, uint16_t tag, enum dtype dtype, const json_t *list)
{
    size_t count = json_array_size(list);
    void *values = calloc(count + 1, sizeof(double));
    directory->incomplete |= !values;
    for (size_t i = 0; values && i < count; i++)
        cell_bits_put(values, dtype_size(dtype), (int64_t)i, json_to_cell(json_array_get(list, i), dtype));
    tiff_directory_add(directory, tag, dtype == DTYPE_UINT16 ? TIFF_SHORT : TIFF_DOUBLE, values, values ? count : 0);
    free(values);
}

/* Writes a TIFF of one cell with the raw tags that the old attribute kept, so that the TIFF reader can interpret
 * them. */
static struct status write_tags(const struct file *file, const json_t *old, int64_t bands)
{
    struct tiff_directory directory = {0};
    const uint32_t tags[][2] = {{TIFFTAG_IMAGEWIDTH, 1},
                                {TIFFTAG_IMAGELENGTH, 1},
                                {TIFFTAG_BITSPERSAMPLE, 8},
                                {TIFFTAG_PHOTOMETRIC, 1},
                                {TIFFTAG_STRIPOFFSETS, 8},
                                {TIFFTAG_STRIPBYTECOUNTS, (uint32_t)bands},
                                {TIFFTAG_SAMPLESPERPIXEL, (uint32_t)bands}};
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        tiff_directory_add(&directory, (uint16_t)tags[i][0], TIFF_LONG, &tags[i][1], 1);
    /* GDAL ignores a coordinate system without a transform, so this adds a dummy. The old attribute has the true
     * one. */
    if (json_object_get(old, "transform")) {
        tiff_directory_add(&directory, TAG_PIXEL_SCALE, TIFF_DOUBLE, (double[]){2, 2, 0}, 3);
        tiff_directory_add(&directory, TAG_TIEPOINTS, TIFF_DOUBLE, (double[6]){0}, 6);
    }
    add_list(&directory, TAG_TIEPOINTS, DTYPE_FLOAT64, json_object_get(old, "tiepoints"));
    add_list(&directory, TAG_KEYS, DTYPE_UINT16, json_object_get(old, "keys"));
    add_list(&directory, TAG_DOUBLES, DTYPE_FLOAT64, json_object_get(old, "doubles"));
    add_list(&directory, TAG_RPC, DTYPE_FLOAT64, json_object_get(old, "rpc"));
    tiff_directory_add_text(&directory, TAG_ASCII, json_string_value(json_object_get(old, "ascii")));
    tiff_directory_add_text(&directory, TAG_GDAL_METADATA, json_string_value(json_object_get(old, "gdal_metadata")));
    int64_t offset = round_up(8 + bands, 2), header = 'I' | 'I' << 8 | '*' << 16 | offset << 32;
    struct status status = tiff_directory_write(&directory, file, false, true, &offset);
    return failed(status) ? status : file_write_at(file, &header, sizeof header, 0);
}

static struct status read_tags(json_t *attributes, const json_t *old, const struct array_info *info, const int axes[2])
{
    int band_axis = axes[1] == ROW_AXIS ? LAST_AXIS : (int)max64(min64(axes[0], axes[1]) - 1, 0);
    struct file file;
    struct file_ref ref = {.format = "tiff", .choices.stored = true};
    struct reader *reader = NULL;
    struct status status = scratch_open(true, &file);
    if (failed(status))
        return status;
    text_copy(ref.path, sizeof ref.path, file.path);
    if (!failed(status = write_tags(&file, old, max64(min64(info->shape.extent[band_axis], UINT16_MAX), 1))))
        status = reader_open(&ref, true, FILE_BUDGET_BYTES, &reader);
    if (reader) {
        struct array_info named = reader->file->info;
        json_t *found = reader->file->attributes;
        text_copy(named.dims[LAST_AXIS], DIM_NAME_SIZE, info->dims[band_axis]);
        attributes_rename(found, &reader->file->info, &named);
        json_object_set(json_ensure_object(found, "geotiff"), "transform", json_object_get(old, "transform"));
        json_object_del(found, "bits");
        json_object_del(attributes, "geotiff");
        json_object_update_recursive(attributes, found);
    }
    reader_close(reader);
    unlink(file.path);
    file_close(&file);
    return status;
}
#else
static struct status read_tags(json_t *attributes, const json_t *old, const struct array_info *info, const int axes[2])
{
    (void)attributes, (void)old, (void)info, (void)axes;
    return package_missing("a GeoTIFF's place", "libtiff-dev");
}
#endif

struct status attributes_upgrade(json_t *attributes, const struct array_info *info, bool *changed)
{
    json_t *old = json_incref(json_object_get(attributes, "geotiff"));
    struct status status = status_ok();
    *changed = old && !json_object_get(old, "dims");
    if (*changed) {
        int axes[] = {ROW_AXIS, LAST_AXIS};
        FOR_EACH_AXIS (axis)
            for (int i = 0; i < 2; i++)
                axes[i] = strcasecmp(info->dims[axis], i ? "x" : "y") == 0 ? axis : axes[i];
        if (!failed(status = read_tags(attributes, old, info, axes)))
            json_object_set_new(json_ensure_object(attributes, "geotiff"), "dims",
                                json_pack("[ss]", info->dims[axes[0]], info->dims[axes[1]]));
    }
    json_decref(old);
    json_object_set(attributes, "bits", JSON_AT(attributes, "png", "bits"));
    json_object_del(attributes, "png");
    zarr_ome_take(attributes, info);
    return status;
}
