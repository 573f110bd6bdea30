#include "formats/geo/raster.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/json.h"
#include "core/base/list.h"
#include "core/meaning/place.h"
#include "formats/cf/cf.h"
#include "formats/read/broker.h"
#include "os/error.h"
#include "os/net/socket.h"
#include "os/process/helper.h"

struct status raster_open(struct isolated_file *file, struct byte_source *source, const struct read_options *options,
                          struct gdal_request *request, const json_t *siblings)
{
    broker_name(source->name, request->name);
    /* Without a list, GDAL asks for each name that it can think of. An upload has nothing beside it. */
    size_t used = 0;
    for (size_t i = 0; i < json_array_size(siblings) && used < sizeof request->siblings; i++) {
        const char *name = json_string_value(json_array_get(siblings, i));
        text_copy(request->siblings + used, sizeof request->siblings - used, name);
        used += strlen(name) + 1;
    }
    if (used >= sizeof request->siblings || !options->ref) {
        memset(request->siblings, 0, sizeof request->siblings);
        text_copy(request->siblings, sizeof request->siblings, options->ref ? "" : strrchr(request->name, '/') + 1);
    }
    struct read_options own = *options;
    own.gdal = request;
    return isolated_open(file, &gdal_reader, source, &own);
}

static json_t *as_tags(const json_t *attrs)
{
    json_t *tags = json_object(), *value;
    const char *key;
    json_object_foreach ((json_t *)attrs, key, value) {
        char *text = json_is_string(value) ? strdup(json_string_value(value)) : json_text_format(value);
        if (text && !json_is_string(value))
            text[strlen(text) - 1] = '\0';
        json_object_set_new(tags, key, json_string(text));
        free(text);
    }
    json_remove(tags, NAMES("long_name", "units", "scale_factor", "add_offset", "grid_mapping", "Conventions"));
    return tags;
}

static json_t *describe_band(const json_t *attributes, const char *dim, int64_t index, bool is_alone)
{
    static const char *const sources[][3] = {{"name", "band_name", "long_name"},
                                             {"unit", "band_unit", "units"},
                                             {"scale", "band_scale", "scale_factor"},
                                             {"offset", "band_offset", "add_offset"},
                                             {"colour", "band_colour", ""}};
    json_t *band = json_object(), *tags = as_tags(json_object_get(attributes, "attrs"));
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const json_t *value = coordinate_item(attributes, sources[i][1], dim, index);
        value = value || (i == 0 && !is_alone) ? value : JSON_AT(attributes, "attrs", sources[i][2]);
        if (json_is_number(value) || json_string_length(value) > 0)
            json_object_set(band, sources[i][0], (json_t *)value);
    }
    json_object_update_new(tags,
                           json_loads(JSON_TEXT(coordinate_item(attributes, "band_tags", dim, index), NULL), 0, NULL));
    json_object_set(band, "tags", json_object_size(tags) ? tags : NULL);
    json_decref(tags);
    return band;
}

json_t *raster_describe(const struct file_plan *plan, int row_axis, int band_axis)
{
    const struct array_info *info = &plan->info;
    json_t *place = cf_place(plan->attributes, info), *bands = json_array();
    int rows = -1, columns = -1;
    place_axes(place, info, &rows, &columns);
    if (rows == row_axis + 1 && columns == row_axis)
        place_transpose(place);
    int64_t count = band_axis < 0 ? 1 : info->shape.extent[band_axis];
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(
            bands, describe_band(plan->attributes, band_axis < 0 ? NULL : info->dims[band_axis], i, count == 1));
    bool has_palette =
        count == 1 && (info->dtype == DTYPE_BOOL || info->dtype == DTYPE_UINT8 || info->dtype == DTYPE_UINT16);
    json_t *raster = json_pack("{sO* so so sO*}", "place",
                               min64(rows, columns) == row_axis && abs(rows - columns) == 1 ? place : NULL, "bands",
                               bands, "tags", as_tags(json_object_get(plan->attributes, "global_attrs")), "palette",
                               has_palette ? json_object_get(plan->attributes, "palette") : NULL);
    json_decref(place);
    return raster;
}

const char *raster_colour(const json_t *raster, size_t band)
{
    return JSON_TEXT(json_array_get(json_object_get(raster, "bands"), band), "colour");
}

struct status raster_write(json_t *raster, const char *cells, const char *path)
{
    char folder[PATH_MAX];
    path_split(path, folder);
    json_object_set_new(raster, "path", json_from_path(path));
    json_object_set_new(raster, "cells", cells ? json_from_path(cells) : NULL);
    char *text = json_dumps(raster, JSON_COMPACT);
    size_t size = text ? strlen(text) : 0;
    struct helper helper = {0};
    struct broker broker = {.draft = folder};
    struct status status = text ? helper_start(&helper, RASTER_WRITER_COMMAND, -1) : status_no_memory();
    if (!failed(status) &&
        (failed(socket_send(helper.socket, &size, sizeof size, text, size)) || !broker_serve(&broker, helper.socket) ||
         failed(socket_receive(helper.socket, &status, sizeof status))))
        status = status_error(STATUS_INTERNAL, "GDAL crashed while it wrote the file");
    status.message[sizeof status.message - 1] = '\0';
    helper_stop(&helper);
    broker_close(&broker);
    free(text);
    return failed(broker.failure) ? broker.failure : status;
}
