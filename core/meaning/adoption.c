#include "core/meaning/adoption.h"

#include "core/meaning/coordinates.h"
#include "core/meaning/place.h"

#define PLACE_KEYS NAMES("geotiff", "tiff", "ome", "fits", "coordinates", "xarray")

/* Whether the attributes say where the cells are. A coordinate does if it has numbers along one of the last two axes,
 * unlike names of bands and times. */
static bool is_located(const json_t *attributes, const struct array_info *info)
{
    const char *name;
    json_t *json;
    json_object_foreach (json_object_get(attributes, "coordinates"), name, json) {
        struct coordinate coordinate;
        if (coordinate_parse(json, info, &coordinate) && !coordinate.is_text && coordinate.ndim > 0 &&
            axis_named(info, coordinate.dims[coordinate.ndim - 1]) >= ROW_AXIS)
            return true;
    }
    return json_object_get(attributes, "geotiff") || JSON_AT(attributes, "tiff", "spacing") ||
           json_object_get(attributes, "ome") || json_object_get(attributes, "fits");
}

/* Removes from a copy of the operand's attributes what is not true of the array that it is broadcast to. */
static bool keep_what_broadcasts(json_t *copy, const struct array_info *operand, const struct array_info *info)
{
    struct array_info renamed = *operand;
    memcpy(renamed.dims, info->dims, sizeof renamed.dims);
    if (array_has_dims(operand) && !attributes_rename(copy, operand, &renamed))
        return false;
    int axes[] = {ROW_AXIS, LAST_AXIS};
    bool is_placed = place_axes(json_object_get(copy, "geotiff"), info, &axes[0], &axes[1]);
    for (int i = 0; i < 2; i++)
        if (!is_placed || operand->shape.extent[axes[i]] != info->shape.extent[axes[i]])
            json_object_del(copy, "geotiff");
    if (!shape_equal(&operand->shape, &info->shape))
        json_object_del(copy, "fits");
    json_t *coordinates = json_object_get(copy, "coordinates"), *json;
    const char *name;
    void *next;
    json_object_foreach_safe(coordinates, next, name, json)
    {
        /* The coordinates of bands describe the operand's values. */
        if (strncmp(name, "band_", 5) == 0 || !coordinate_parse(json, info, &(struct coordinate){0}))
            json_object_del(coordinates, name);
    }
    json_object_del(json_object_get(copy, "xarray"), "attrs");
    return true;
}

bool attributes_adopt_place(json_t **attributes, struct array_info *info, const json_t *of_operand,
                            const struct array_info *operand)
{
    if (is_located(*attributes, info) || !is_located(of_operand, operand) || operand->shape.ndim > info->shape.ndim)
        return true;
    bool takes_names = !array_has_dims(info) && array_has_dims(operand);
    for (int first = shape_first_axis(&info->shape), axis = first; takes_names && axis < MAX_AXES; axis++) {
        text_copy(info->dims[axis], DIM_NAME_SIZE, operand->dims[axis]);
        if (!info->dims[axis][0])
            text_append(info->dims[axis], DIM_NAME_SIZE, "dim_%d", axis - first);
    }
    json_t *copy = json_duplicate(of_operand), *mapping = JSON_AT(copy, "attrs", "grid_mapping");
    *attributes = *attributes ? *attributes : json_object();
    bool ok = copy && *attributes && keep_what_broadcasts(copy, operand, info);
    for (const char *const *key = PLACE_KEYS; *key && ok; key++)
        if (json_object_get(copy, *key))
            ok = json_object_update_missing(json_ensure_object(*attributes, *key), json_object_get(copy, *key)) == 0;
    if (ok && mapping)
        ok = json_object_set(json_ensure_object(*attributes, "attrs"), "grid_mapping", mapping) == 0;
    json_decref(copy);
    return ok;
}
