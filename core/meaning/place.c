#include "core/meaning/place.h"

#include <stdlib.h>

static const char *const rpc_axes[] = {"SAMP", "LINE"};

bool place_axes(const json_t *place, const struct array_info *info, int *row_axis, int *column_axis)
{
    const json_t *dims = json_object_get(place, "dims");
    *row_axis = axis_named(info, json_string_value(json_array_get(dims, 0)));
    *column_axis = axis_named(info, json_string_value(json_array_get(dims, 1)));
    return *row_axis >= 0 && *column_axis >= 0;
}

bool place_transform(const json_t *place, double transform[6])
{
    const json_t *list = json_object_get(place, "transform");
    for (size_t i = 0; i < 6; i++)
        transform[i] = json_number_value(json_array_get(list, i));
    return json_array_size(list) == 6;
}

void place_set_transform(json_t *place, const double t[6])
{
    json_object_set_new(place, "transform", json_pack("[ffffff]", t[0], t[1], t[2], t[3], t[4], t[5]));
}

static void swap_first_two(json_t *list)
{
    if (json_array_insert(list, 0, json_array_get(list, 1)) == 0)
        json_array_remove(list, 2);
}

static struct short_text rpc_key(size_t which, const char *part)
{
    struct short_text key;
    snprintf(key.text, sizeof key.text, "%s_%s", rpc_axes[which], part);
    return key;
}

void place_transpose(json_t *place)
{
    double t[6];
    if (place_transform(place, t))
        place_set_transform(place, (double[]){t[1], t[0], t[2], t[4], t[3], t[5]});
    swap_first_two(json_object_get(place, "dims"));
    json_t *points = json_object_get(place, "gcps"), *rpc = json_object_get(place, "rpc");
    for (size_t i = 0; i < json_array_size(points); i++)
        swap_first_two(json_array_get(points, i));
    for (const char *const *part = NAMES("OFF", "SCALE", "NUM_COEFF", "DEN_COEFF"); rpc && *part; part++) {
        json_t *sample = json_incref(json_object_get(rpc, rpc_key(0, *part).text));
        json_object_set(rpc, rpc_key(0, *part).text, json_object_get(rpc, rpc_key(1, *part).text));
        json_object_set_new(rpc, rpc_key(1, *part).text, sample);
    }
}

/* Polynomials count from the centre of the first cell. */
static bool move_rpc(json_t *rpc, size_t which, const char *part, double start, double step)
{
    struct short_text key = rpc_key(which, part);
    double moved = (strtod(JSON_TEXT(rpc, key.text), NULL) - start) / step;
    return !rpc || json_object_set_new(rpc, key.text, json_sprintf("%.17g", moved)) == 0;
}

/* The cells' centres stay where they are on the map. */
bool place_move(json_t *attributes, const struct array_info *before, const struct axis_change *axis_changes)
{
    json_t *place = json_object_get(attributes, "geotiff"), *points = json_object_get(place, "gcps");
    int axes[2];
    if (!place_axes(place, before, &axes[1], &axes[0]) || !axis_changes[axes[0]].kept || !axis_changes[axes[1]].kept) {
        json_object_del(attributes, "geotiff");
        return true;
    }
    double t[6];
    bool ok = true, has_transform = place_transform(place, t);
    for (size_t which = 0; which < 2; which++) {
        double start = (double)axis_changes[axes[which]].start + axis_changes[axes[which]].centre,
               step = (double)axis_changes[axes[which]].step;
        double corner = start + 0.5 - 0.5 * step;
        if (start == 0 && step == 1)
            continue;
        for (size_t row = 0; row < 6; row += 3) {
            t[row + 2] += t[row + which] * corner;
            t[row + which] *= step;
        }
        for (size_t i = 0; i < json_array_size(points); i++) {
            json_t *point = json_array_get(points, i);
            double moved = (json_number_value(json_array_get(point, which)) - corner) / step;
            ok &= json_array_set_new(point, which, json_real(moved)) == 0;
        }
        ok &= move_rpc(json_object_get(place, "rpc"), which, "OFF", start, step) &&
              move_rpc(json_object_get(place, "rpc"), which, "SCALE", 0, step);
    }
    if (has_transform)
        place_set_transform(place, t);
    return ok;
}
