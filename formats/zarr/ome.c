#include "formats/zarr/ome.h"

#include <stdlib.h>

#include "core/meaning/axes.h"
#include "core/meaning/coordinates.h"
#include "formats/zarr/writer.h"

static const char *const long_units[] = {"meter",     "centimeter", "millimeter", "micrometer",
                                         "nanometer", "picometer",  "angstrom",   NULL};
static const char *const short_units[] = {"m", "cm", "mm", "µm", "nm", "pm", "Å", NULL};

json_t *zarr_multiscale(const json_t *attrs)
{
    const json_t *ome = json_object_get(attrs, "ome");
    return json_array_get(json_object_get(ome ? ome : attrs, "multiscales"), 0);
}

static void transform_axis(const json_t *owner, size_t index, double *scale, double *translation)
{
    const json_t *list = json_object_get(owner, "coordinateTransformations");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *factor = json_array_get(json_object_get(json_array_get(list, i), "scale"), index);
        *scale *= factor ? json_number_value(factor) : 1;
        *translation *= factor ? json_number_value(factor) : 1;
        *translation +=
            json_number_value(json_array_get(json_object_get(json_array_get(list, i), "translation"), index));
    }
}

static void take_axis(json_t *attributes, const json_t *image, const json_t *level, const char *dim, size_t index)
{
    const json_t *given = json_array_get(json_object_get(image, "axes"), index);
    double scale = 1, translation = 0;
    transform_axis(level, index, &scale, &translation);
    transform_axis(image, index, &scale, &translation);
    json_object_set_new(json_ensure_object(json_ensure_object(attributes, "ome"), "axes"), dim,
                        json_pack("{sO* sO* sf sf}", "type", json_object_get(given, "type"), "unit",
                                  json_object_get(given, "unit"), "scale", scale, "translation", translation));
    int unit = find_name(long_units, JSON_TEXT(given, "unit"));
    if (unit < 0 || (*JSON_TEXT(attributes, "tiff", "unit") &&
                     strcmp(JSON_TEXT(attributes, "tiff", "unit"), short_units[unit]) != 0))
        return;
    json_object_set_new(json_ensure_object(attributes, "tiff"), "unit", json_string(short_units[unit]));
    json_object_set_new(json_ensure_object(json_object_get(attributes, "tiff"), "spacing"), dim,
                        json_real(fabs(scale)));
}

/* Each channel's colour and window become a text coordinate, so that a slice cuts them with the cells. */
static void take_channels(json_t *attributes, json_t *omero, const char *dim)
{
    json_t *names = json_array(), *displays = json_array(), *channel;
    size_t index;
    json_array_foreach (json_object_get(omero, "channels"), index, channel) {
        json_array_append_new(names, json_string(JSON_TEXT(channel, "label")));
        char *text = json_dumps(channel, JSON_COMPACT);
        json_array_append_new(displays, json_string(text ? text : ""));
        free(text);
    }
    coordinate_add(attributes, "band_name", dim, "str", names);
    coordinate_add(attributes, "band_display", dim, "str", displays);
    json_remove(omero, NAMES("channels", "version"));
}

static const char *channel_dim(const json_t *attributes, const struct array_info *info)
{
    for (int axis = shape_first_axis(&info->shape); axis < MAX_AXES; axis++)
        if (axis_role_of(attributes, info->dims[axis]) == AXIS_CHANNEL)
            return info->dims[axis];
    return NULL;
}

void zarr_ome_take(json_t *attributes, const struct array_info *info)
{
    json_t *global = json_object_get(attributes, "global_attrs"), *image = zarr_multiscale(global), *level;
    size_t index;
    json_array_foreach (json_object_get(image, "datasets"), index, level) {
        const char *path = JSON_TEXT(level, "path"), *slash = strrchr(path, '/');
        if (strcmp(slash ? slash + 1 : path, JSON_TEXT(attributes, "variable")) != 0 ||
            json_object_get(attributes, "ome"))
            continue;
        json_t *ome = json_ensure_object(attributes, "ome"), *rest = json_ensure_object(ome, "rest");
        for (int first = shape_first_axis(&info->shape), axis = first; array_has_dims(info) && axis < MAX_AXES; axis++)
            take_axis(attributes, image, level, info->dims[axis], (size_t)(axis - first));
        json_object_set(ome, "name", json_object_get(image, "name"));
        json_object_update(rest, json_object_get(global, "ome"));
        for (const char *const *key = NAMES("omero", "image-label"); *key; key++)
            json_object_set(rest, *key, json_object_get(global, *key));
        json_remove(rest, NAMES("multiscales", "version"));
        if (JSON_AT(rest, "omero", "channels"))
            take_channels(attributes, json_object_get(rest, "omero"), channel_dim(attributes, info));
    }
    if (image)
        json_remove(global, NAMES("multiscales", "ome", "omero", "image-label"));
}

static json_t *describe_channels(const struct file_plan *plan)
{
    static const char *const colours[] = {"FFFFFF", "FF0000", "00FF00", "0000FF"};
    const char *dim = channel_dim(plan->attributes, &plan->info);
    json_t *channels = json_array();
    double most = dtype_is_float(plan->info.dtype) ? 0 : (double)integer_most(plan->info.dtype);
    json_int_t bits = json_integer_value(json_object_get(plan->attributes, "bits"));
    most = bits > 0 && bits <= 16 ? (double)((1 << bits) - 1) : fmax(most, 1);
    for (int64_t i = 0; i < (dim ? plan->info.shape.extent[axis_named(&plan->info, dim)] : 1); i++) {
        const json_t *name = coordinate_item(plan->attributes, "band_name", dim, i),
                     *role = coordinate_item(plan->attributes, "band_colour", dim, i);
        const char *colour = colours[1 + find_name(NAMES("red", "green", "blue"), JSON_TEXT(role, NULL))];
        if (!(name = name ? name : role))
            break;
        json_t *channel = json_pack("{ss s{sf sf sf sf}}", "color", colour, "window", "min", 0.0, "max", most, "start",
                                    0.0, "end", most);
        json_object_update_new(
            channel, json_loads(JSON_TEXT(coordinate_item(plan->attributes, "band_display", dim, i), NULL), 0, NULL));
        json_object_set(channel, "label", (json_t *)name);
        json_array_append_new(channels, channel);
    }
    return channels;
}

static void add_axis(const struct file_plan *plan, const char *dim, json_t *name, json_t *lists[3])
{
    const json_t *own = JSON_AT(plan->attributes, "ome", "axes", dim),
                 *size = JSON_AT(plan->attributes, "tiff", "spacing", dim);
    enum axis_role role = axis_role_of(plan->attributes, dim);
    int unit = size ? find_name(short_units, JSON_TEXT(plan->attributes, "tiff", "unit")) : -1;
    json_t *axis = json_pack("{sO ss* ss*}", "name", name, "type",
                             role == AXIS_TIME      ? "time"
                             : role == AXIS_CHANNEL ? "channel"
                             : role == AXIS_OTHER   ? NULL
                                                    : "space",
                             "unit", unit < 0 ? NULL : long_units[unit]);
    json_object_set(axis, "type", json_object_get(own, "type"));
    json_object_set(axis, "unit", json_object_get(own, "unit"));
    size = own ? json_object_get(own, "scale") : size;
    json_array_append_new(lists[0], axis);
    json_array_append_new(lists[1], json_real(size ? json_number_value(size) : 1));
    json_array_append_new(lists[2], json_real(json_number_value(json_object_get(own, "translation"))));
}

/* A translation is that of the first cell's centre, which moves as cells are merged. */
static json_t *describe_levels(const struct file_plan *plan, const json_t *scales, const json_t *translations)
{
    json_t *levels = json_array();
    for (struct file_plan own = *plan; own.level < max64(plan->pyramid.levels, 1); own.level++) {
        json_t *scale = json_array(), *translation = json_array();
        for (size_t i = 0; i < json_array_size(scales); i++) {
            double side = json_number_value(json_array_get(scales, i));
            double merged = i + 2 < json_array_size(scales) ? side : ldexp(side, own.level);
            json_array_append_new(scale, json_real(merged));
            json_array_append_new(translation,
                                  json_real(json_number_value(json_array_get(translations, i)) + (merged - side) / 2));
        }
        json_array_append_new(levels, json_pack("{ss s[{ss so} {ss so}]}", "path", zarr_level_name(&own).text,
                                                "coordinateTransformations", "type", "scale", "scale", scale, "type",
                                                "translation", "translation", translation));
    }
    return levels;
}

void zarr_ome_put(json_t *attrs, int version, const struct file_plan *plan, const json_t *dims)
{
    if (!zarr_ome_allows(plan))
        return;
    json_t *lists[] = {json_array(), json_array(), json_array()}, *channels = describe_channels(plan);
    for (size_t i = 0; i < json_array_size(dims); i++)
        add_axis(plan, plan->info.dims[shape_first_axis(&plan->info.shape) + (int)i], json_array_get(dims, i), lists);
    const json_t *rest = JSON_AT(plan->attributes, "ome", "rest");
    json_t *ome = rest ? json_deep_copy(rest) : json_object();
    const char *method = plan->pyramid.resampling == RESAMPLING_MODE ? "mode" : "mean";
    json_object_set_new(ome, "multiscales",
                        json_pack("[{ss* sO* so so ss*}]", "version", version == 2 ? "0.4" : NULL, "name",
                                  JSON_AT(plan->attributes, "ome", "name"), "axes", lists[0], "datasets",
                                  describe_levels(plan, lists[1], lists[2]), "type",
                                  plan->pyramid.levels > 1 ? method : NULL));
    if (json_array_size(channels) > 0)
        json_object_set(json_ensure_object(ome, "omero"), "channels", channels);
    else
        json_object_del(ome, "omero");
    json_object_set_new(ome, "version", version == 2 ? NULL : json_string("0.5"));
    version == 2 ? json_object_update(attrs, ome) : json_object_set(attrs, "ome", ome);
    json_decref(lists[1]);
    json_decref(lists[2]);
    json_decref(channels);
    json_decref(ome);
}
