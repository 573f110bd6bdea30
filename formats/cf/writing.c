/* Makes the attributes and coordinates that describe an array by the CF conventions. */
#include <stdlib.h>

#include "core/base/json.h"
#include "core/meaning/place.h"
#include "formats/cf/cf.h"

static json_t *copy_of(const json_t *owner, const char *key)
{
    json_t *object = json_object_get(owner, key);
    return json_is_object(object) ? json_copy(object) : json_object();
}

/* Replaces a coordinate's attributes with a copy that may be changed, and returns that. */
static json_t *own_attrs(json_t *dataset, const char *name)
{
    json_t *coordinates = json_object_get(dataset, "coordinates"), *coordinate = copy_of(coordinates, name);
    json_object_set_new(coordinate, "attrs", copy_of(coordinate, "attrs"));
    json_object_set_new(coordinates, name, coordinate);
    return JSON_AT(coordinates, name, "attrs");
}

static void add_axis(json_t *dataset, const json_t *place, const struct array_info *info, int axis, bool east,
                     double edge, double step)
{
    struct coordinate form = {1, {info->dims[axis]}, {info->shape.extent[axis]}, .dtype = DTYPE_FLOAT64};
    double *centres = malloc((size_t)form.extent[0] * sizeof *centres + 1);
    for (int64_t i = 0; centres && i < form.extent[0]; i++)
        centres[i] = edge + step * ((double)i + 0.5);
    json_t *coordinate = centres ? coordinate_of_cells(&form, centres) : NULL;
    bool degrees = json_is_true(json_object_get(place, "geographic"));
    const char *name = degrees ? (east ? "longitude" : "latitude")
                       : east  ? "projection_x_coordinate"
                               : "projection_y_coordinate";
    json_object_set_new(coordinate, "attrs",
                        json_pack("{ss ss* ss*}", "axis", east ? "X" : "Y", "standard_name",
                                  json_object_get(place, "crs") ? name : NULL, "units",
                                  !degrees ? NULL
                                  : east   ? "degrees_east"
                                           : "degrees_north"));
    json_object_set_new(json_object_get(dataset, "coordinates"), info->dims[axis], coordinate);
    free(centres);
}

/* Adds the place in the form that GDAL and rioxarray read. What coordinates can express is removed from `place`, which
 * would go stale if another program cut the array. */
static void add_place(json_t *dataset, json_t *place, const struct array_info *info)
{
    int row_axis, column_axis;
    double t[6];
    if (!place_axes(place, info, &row_axis, &column_axis) || !place_transform(place, t))
        return;
    struct short_text name = cf_mapping_name(dataset);
    if (!JSON_AT(dataset, "coordinates", name.text)) {
        text_copy(name.text, sizeof name.text, "spatial_ref");
        coordinate_add(dataset, name.text, NULL, "int32", json_pack("[i]", 0));
        json_object_set_new(json_object_get(dataset, "attrs"), "grid_mapping", json_string(name.text));
    }
    json_t *mapping = own_attrs(dataset, name.text);
    json_object_set(mapping, "crs_wkt", json_object_get(place, "crs"));
    json_object_set(mapping, "spatial_ref", json_object_get(place, "crs"));
    if (json_is_true(json_object_get(place, "geographic")))
        json_object_set_new(mapping, "grid_mapping_name", json_string("latitude_longitude"));
    if (t[1] == 0 && t[3] == 0) {
        add_axis(dataset, place, info, column_axis, true, t[2], t[0]);
        add_axis(dataset, place, info, row_axis, false, t[5], t[4]);
        json_remove(place, NAMES("transform", "crs", "epsg", "geographic", "point", "geokeys"));
    } else if (row_axis > column_axis) {
        place_transpose(place);
        place_transform(place, t);
    }
    json_object_set_new(mapping, "GeoTransform",
                        json_sprintf("%.17g %.17g %.17g %.17g %.17g %.17g", t[2], t[0], t[1], t[5], t[3], t[4]));
}

/* Sets the attribute "coordinates", by which readers find the coordinates that are not named after an axis. */
static void list_coordinates(json_t *dataset, const struct file_plan *plan, bool lists_mapping)
{
    json_t *coordinates = json_object_get(dataset, "coordinates"), *attrs = json_object_get(dataset, "attrs");
    json_t *bounds = json_object(), *json;
    char listed[4096] = "";
    const char *name;
    void *next;
    json_object_foreach_safe(coordinates, next, name, json)
    {
        struct coordinate coordinate;
        if (!coordinate_parse(json, &plan->info, &coordinate) || (plan->variable && strcmp(name, plan->variable) == 0))
            json_object_del(coordinates, name);
    }
    json_object_foreach (coordinates, name, json) {
        for (const char *const *key = NAMES("bounds", "climatology"); *key; key++) {
            const char *other = JSON_TEXT(coordinates, name, "attrs", *key);
            json_object_set_new(bounds, other, json_true());
            if (*other && !json_object_get(coordinates, other))
                json_object_del(own_attrs(dataset, name), *key);
        }
    }
    json_object_foreach (coordinates, name, json)
        if (axis_named(&plan->info, name) < 0 && !json_object_get(bounds, name) &&
            (lists_mapping || strcmp(name, cf_mapping_name(dataset).text) != 0))
            text_append(listed, sizeof listed, "%s%s", *listed ? " " : "", name);
    json_object_set_new(attrs, "coordinates", *listed ? json_from_text(listed) : NULL);
    if (!json_object_get(coordinates, cf_mapping_name(dataset).text))
        json_object_del(attrs, "grid_mapping");
    json_decref(bounds);
}

void cf_add_history(json_t *global_attrs, const char *line)
{
    json_t *history = json_object_get(global_attrs, "history");
    const char *old = JSON_TEXT(history, NULL);
    if (line && json_is_array(history)) {
        json_array_append_new(history = json_copy(history), json_string(line));
        json_object_set_new(global_attrs, "history", history);
    } else if (line) {
        json_object_set_new(global_attrs, "history",
                            json_sprintf("%s%s%s", old, *old && old[strlen(old) - 1] != '\n' ? "\n" : "", line));
    }
}

static json_t *gather(const struct array_info *info, const json_t *attributes, bool has_coordinates)
{
    json_t *own = json_object(), *place = json_deep_copy(json_object_get(attributes, "geotiff"));
    json_t *dataset = json_pack("{so so so}", "attrs", copy_of(attributes, "attrs"), "global_attrs",
                                copy_of(attributes, "global_attrs"), "coordinates",
                                copy_of(has_coordinates ? attributes : NULL, "coordinates"));
    json_t *attrs = json_object_get(dataset, "attrs");
    json_remove(attrs, NAMES("coordinates", "_FillValue", "missing_value"));
    for (const char *const *key = CF_OWN_KEYS; *key; key++)
        json_object_set(own, *key, json_object_get(attributes, *key));
    if (has_coordinates) {
        add_place(dataset, place, info);
        json_remove(own, NAMES("coordinates", "geotiff"));
        if (json_object_size(place) > 1)
            json_object_set(own, "geotiff", place);
    }
    char *text = json_object_size(own) > 0 ? json_dumps(own, JSON_COMPACT) : NULL;
    json_object_set_new(attrs, CF_OWN_ATTRIBUTE, json_string(text));
    free(text);
    json_decref(place);
    json_decref(own);
    return dataset;
}

json_t *cf_labels(const struct array_info *info, const json_t *attributes)
{
    return gather(info, attributes, true);
}

json_t *cf_dataset(const struct file_plan *plan, bool has_coordinates, bool lists_mapping)
{
    json_t *dataset = gather(&plan->info, plan->attributes, has_coordinates);
    if (has_coordinates)
        list_coordinates(dataset, plan, lists_mapping);
    cf_add_history(json_object_get(dataset, "global_attrs"), plan->history);
    return dataset;
}
