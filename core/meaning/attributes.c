#include "core/meaning/attributes.h"

#include <stdlib.h>

#include "core/meaning/coordinates.h"
#include "core/meaning/fits_wcs.h"
#include "core/meaning/place.h"

static void scale_cells(json_t *attributes, const char *dim, const struct axis_change *change)
{
    json_t *spacing = JSON_AT(attributes, "tiff", "spacing"), *size = json_object_get(spacing, dim);
    json_real_set(size, json_number_value(size) * (double)llabs(change->step));
    if (!change->kept)
        json_object_del(spacing, dim);
    json_t *axis = JSON_AT(attributes, "ome", "axes", dim);
    double scale = json_number_value(json_object_get(axis, "scale"));
    json_t *translation = json_object_get(axis, "translation");
    json_real_set(translation, json_number_value(translation) + scale * ((double)change->start + change->centre));
    json_real_set(json_object_get(axis, "scale"), scale * (double)change->step);
}

bool attributes_follow(json_t *attributes, const struct array_info *before, const struct axis_change *axis_changes,
                       bool only_shifted)
{
    FOR_EACH_AXIS (axis)
        scale_cells(attributes, before->dims[axis], &axis_changes[axis]);
    return place_move(attributes, before, axis_changes) &&
           fits_wcs_move(json_object_get(attributes, "fits"), only_shifted, axis_changes);
}

bool attributes_remap(json_t *attributes, const struct array_info *before, const struct remap *remap,
                      const struct array_info *after)
{
    struct axis_change axis_changes[MAX_AXES] = {0};
    bool only_shifted = before->shape.ndim == after->shape.ndim;
    FOR_EACH_AXIS (axis) {
        int from = (int)remap->axis[axis];
        bool kept = axis >= shape_first_axis(&after->shape);
        axis_changes[from] =
            (struct axis_change){remap->start[from], remap->step[from], after->shape.extent[axis], kept, 0};
        only_shifted &= !kept || (from == axis && remap->step[from] == 1);
    }
    return coordinates_cut(json_object_get(attributes, "coordinates"), before, axis_changes) &&
           attributes_follow(attributes, before, axis_changes, only_shifted);
}

/* Gives the keys that are the names of axes their new names. */
static bool rename_keys(json_t *owner, const char *field, const struct array_info *before,
                        const struct array_info *after)
{
    json_t *object = json_object_get(owner, field), *value;
    if (!object)
        return true;
    json_t *renamed = json_object();
    const char *name;
    bool ok = true;
    json_object_foreach (object, name, value) {
        int axis = axis_named(before, name);
        ok &= json_object_set(renamed, axis < 0 ? name : after->dims[axis], value) == 0;
    }
    return json_object_set_new(owner, field, renamed) == 0 && ok;
}

static bool rename_dims(const json_t *owner, const struct array_info *before, const struct array_info *after)
{
    json_t *dims = json_object_get(owner, "dims");
    bool ok = true;
    for (size_t i = 0; i < json_array_size(dims); i++) {
        int axis = axis_named(before, json_string_value(json_array_get(dims, i)));
        ok &= axis < 0 || json_array_set_new(dims, i, json_string(after->dims[axis])) == 0;
    }
    return ok;
}

bool attributes_rename(json_t *attributes, const struct array_info *before, const struct array_info *after)
{
    bool ok = rename_dims(json_object_get(attributes, "geotiff"), before, after);
    const char *name;
    json_t *coordinate;
    json_object_foreach (json_object_get(attributes, "coordinates"), name, coordinate)
        ok &= rename_dims(coordinate, before, after);
    return ok && rename_keys(attributes, "coordinates", before, after) &&
           rename_keys(json_object_get(attributes, "tiff"), "spacing", before, after) &&
           rename_keys(json_object_get(attributes, "ome"), "axes", before, after);
}

void attributes_drop_stale(json_t *attributes, enum effect effect)
{
    json_t *attrs = json_object_get(attributes, "attrs"), *coordinates = json_object_get(attributes, "coordinates");
    json_object_del(attrs, "actual_range");
    if (effect >= EFFECT_AVERAGES) {
        json_remove(attributes, NAMES("palette", "widened"));
        json_object_del(json_object_get(attributes, "xarray"), "attrs");
        json_remove(attrs,
                    NAMES("valid_min", "valid_max", "valid_range", "flag_values", "flag_masks", "flag_meanings"));
    }
    if (effect >= EFFECT_SHIFTS) {
        json_remove(attrs, NAMES("scale_factor", "add_offset"));
        json_remove(coordinates, NAMES("band_scale", "band_offset", "band_display"));
        json_t *bits = json_object_get(attributes, "bits");
        json_integer_set(bits, round_up(json_integer_value(bits), 8));
    }
    if (effect >= EFFECT_DERIVES)
        json_object_del(attrs, "standard_name");
    if (effect >= EFFECT_SCALES) {
        json_object_del(attrs, "units");
        json_object_del(coordinates, "band_unit");
    }
}

/* Replaces the value at `key` with a shallow copy, and returns that. */
static json_t *detach(json_t *owner, const char *key)
{
    json_t *value = json_object_get(owner, key);
    return value && json_object_set_new(owner, key, json_copy(value)) == 0 ? json_object_get(owner, key) : NULL;
}

json_t *attributes_shown(const json_t *attributes)
{
    json_t *trimmed = attributes ? json_copy((json_t *)attributes) : json_object();
    json_t *coordinates = detach(trimmed, "coordinates"), *coordinate;
    const char *name;
    json_object_foreach (coordinates, name, coordinate)
        json_object_del(detach(coordinates, name), "hex");
    json_object_del(detach(trimmed, "fits"), "extensions");
    json_t *shown = json_duplicate(trimmed);
    json_decref(trimmed);
    return shown;
}
