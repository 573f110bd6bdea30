/* Derives a raster's place from its coordinates and its grid mapping. */
#include "core/meaning/place.h"

#include <stdlib.h>
#include <strings.h>

#include "core/meaning/axes.h"
#include "formats/cf/cf.h"

enum { POINTS_A_SIDE = 16 };

struct short_text cf_mapping_name(const json_t *attributes)
{
    struct short_text name;
    text_copy(name.text, sizeof name.text, JSON_TEXT(attributes, "attrs", "grid_mapping"));
    name.text[strcspn(name.text, ": ")] = '\0';
    /* rioxarray uses a coordinate named spatial_ref even if no attribute names it. */
    if (!*name.text && JSON_AT(attributes, "coordinates", "spatial_ref"))
        text_copy(name.text, sizeof name.text, "spatial_ref");
    return name;
}

static const json_t *mapping_of(const json_t *attributes)
{
    return JSON_AT(attributes, "coordinates", cf_mapping_name(attributes).text, "attrs");
}

bool cf_mapping_transform(const json_t *attributes, double transform[6])
{
    const char *text = JSON_TEXT(mapping_of(attributes), "GeoTransform");
    for (const char *at = "201534"; *at; at++) {
        char *end;
        if (!isfinite(transform[*at - '0'] = strtod(text, &end)) || end == text)
            return false;
        text = end;
    }
    return true;
}

/* The coordinates that go east and north: those of the array's own axes, or else longitudes and latitudes. */
struct ground {
    struct coordinate along[2];
    const char *names[2];
};

static bool find_ground(const json_t *attributes, const struct array_info *info, bool own, struct ground *ground)
{
    const char *name;
    json_t *json;
    *ground = (struct ground){0};
    json_object_foreach (json_object_get(attributes, "coordinates"), name, json) {
        struct coordinate found;
        enum axis_role role = axis_role_of(attributes, name);
        int which = role == AXIS_EAST || strcasecmp(name, "x") == 0    ? 0
                    : role == AXIS_NORTH || strcasecmp(name, "y") == 0 ? 1
                                                                       : -1;
        if (which < 0 || !coordinate_parse(json, info, &found) || found.is_text || found.ndim == 0 ||
            found.count == 0 || axis_named(info, found.dims[found.ndim - 1]) < 0 ||
            (own ? found.ndim > 1 || strcmp(name, found.dims[0]) != 0 : !is_in_degrees(attributes, name)))
            continue;
        ground->along[which] = found;
        ground->names[which] = name;
    }
    return ground->names[0] && ground->names[1];
}

/* Whether the values are evenly spaced, to a hundredth of a cell, which float32 coordinates need. */
static bool fits(const struct coordinate *coordinate, double edge, double step)
{
    for (int64_t i = 0; i < coordinate->count; i++)
        if (!(fabs(coordinate_number(coordinate, i) - edge - ((double)i + 0.5) * step) < fabs(step) / 100))
            return false;
    return true;
}

/* The factor that turns a coordinate's values into metres, which coordinate systems use. */
static double unit_of(const json_t *attributes, const struct coordinate *coordinate)
{
    const char *units = JSON_TEXT(coordinate->attrs, "units");
    const json_t *mapping = mapping_of(attributes), *height = json_object_get(mapping, "perspective_point_height");
    if (strcasestr(JSON_TEXT(mapping, "crs_wkt"), "\"kilomet") || !mapping)
        return 1;
    return strcmp(units, "km") == 0 || strncmp(units, "kilomet", 7) == 0 ? 1000
           : height && strncmp(units, "rad", 3) == 0                     ? json_number_value(height)
                                                                         : 1;
}

static bool add_transform(json_t *place, const json_t *attributes, const struct ground *ground)
{
    /* The mapping's GeoTransform has more digits, so it is used unless the array has been cut since. */
    double t[6] = {0};
    if (!cf_mapping_transform(attributes, t) || !fits(&ground->along[0], t[2], t[0]) ||
        !fits(&ground->along[1], t[5], t[4])) {
        for (size_t i = 0; i < 2; i++) {
            const struct coordinate *along = &ground->along[i];
            double first = coordinate_number(along, 0), last = coordinate_number(along, along->count - 1);
            t[4 * i] = (last - first) / (double)(along->count - 1);
            t[2 + 3 * i] = first - t[4 * i] / 2;
            t[1 + 2 * i] = 0;
            if (!fits(along, t[2 + 3 * i], t[4 * i]))
                return false;
        }
    }
    for (int i = 0; i < 6; i++)
        t[i] *= unit_of(attributes, &ground->along[i / 3]);
    place_set_transform(place, t);
    return json_object_set_new(place, "dims", json_pack("[ss]", ground->along[1].dims[0], ground->along[0].dims[0])) ==
           0;
}

static double number_at(const struct coordinate *coordinate, const char *const dims[2], const int64_t index[2])
{
    int64_t at = 0;
    for (int i = 0; i < coordinate->ndim; i++)
        at = at * coordinate->extent[i] + (strcmp(coordinate->dims[i], dims[0]) == 0   ? index[0]
                                           : strcmp(coordinate->dims[i], dims[1]) == 0 ? index[1]
                                                                                       : 0);
    return coordinate_number(coordinate, at);
}

/* A grid that is curved or uneven gets control points. */
static bool add_points(json_t *place, const json_t *attributes, const struct array_info *info,
                       const struct ground *ground)
{
    const struct coordinate *east = &ground->along[0], *north = &ground->along[1];
    const char *dims[] = {north->dims[max64(north->ndim - 2, 0)], east->dims[east->ndim - 1]};
    int axes[] = {axis_named(info, dims[0]), axis_named(info, dims[1])};
    if (axes[0] < 0 || axes[0] == axes[1])
        return false;
    int64_t rows = info->shape.extent[axes[0]], columns = info->shape.extent[axes[1]];
    int64_t down = min64(rows, POINTS_A_SIDE), across = min64(columns, POINTS_A_SIDE);
    json_t *points = json_array();
    for (int64_t i = 0; i < down * across; i++) {
        int64_t index[] = {i / across * (rows - 1) / max64(down - 1, 1),
                           i % across * (columns - 1) / max64(across - 1, 1)};
        /* jansson refuses a point that is missing. */
        json_array_append_new(points, json_pack("[fffff]", (double)index[1] + 0.5, (double)index[0] + 0.5,
                                                number_at(east, dims, index) * unit_of(attributes, east),
                                                number_at(north, dims, index) * unit_of(attributes, north), 0.0));
    }
    json_object_set_new(place, "gcps", points);
    return json_object_set_new(place, "dims", json_pack("[ss]", dims[0], dims[1])) == 0;
}

static void add_system(json_t *place, const json_t *attributes, const struct ground *ground)
{
    const json_t *mapping = mapping_of(attributes);
    for (const char *const *key = NAMES("crs_wkt", "spatial_ref", "srid", "epsg_code"); *key; key++)
        if (*JSON_TEXT(mapping, *key) && !json_object_get(place, "crs"))
            json_object_set(place, "crs", json_object_get(mapping, *key));
    if (json_object_get(place, "crs") || !json_object_get(mapping, "grid_mapping_name"))
        return;
    json_t *in_metres = json_copy((json_t *)mapping);
    /* These two are in the units of the coordinates. */
    for (int i = 0; i < 2 && ground->names[i]; i++) {
        const char *key = i ? "false_northing" : "false_easting";
        double shift = json_number_value(json_object_get(mapping, key)) * unit_of(attributes, &ground->along[i]);
        json_object_set_new(in_metres, key, json_real(shift));
    }
    /* Without a figure of the earth, GDAL finds no rotated pole. */
    if (!json_object_get(mapping, "earth_radius") && !json_object_get(mapping, "semi_major_axis") &&
        strncmp(JSON_TEXT(mapping, "grid_mapping_name"), "rotated", 7) == 0)
        json_object_update_new(in_metres,
                               json_pack("{sf sf}", "semi_major_axis", 6378137.0, "inverse_flattening", 298.257223563));
    json_object_set_new(place, "mapping", in_metres);
}

json_t *cf_place(const json_t *attributes, const struct array_info *info)
{
    json_t *given = json_object_get(attributes, "geotiff");
    json_t *place = json_is_object(given) ? json_deep_copy(given) : json_object();
    struct ground own = {0}, globe;
    bool is_placed = json_object_get(place, "transform") || json_object_get(place, "gcps");
    bool has_own = !is_placed && find_ground(attributes, info, true, &own),
         in_degrees = has_own && is_in_degrees(attributes, own.names[0]);
    /* Longitudes and latitudes are preferred to axes that have no coordinate system. */
    bool by_globe = !is_placed && !in_degrees && !(has_own && mapping_of(attributes)) &&
                    find_ground(attributes, info, false, &globe) && add_points(place, attributes, info, &globe);
    if (has_own && !by_globe && !add_transform(place, attributes, &own))
        add_points(place, attributes, info, &own);
    if (!by_globe)
        add_system(place, attributes, &own);
    if ((by_globe || in_degrees) && !json_object_get(place, "crs"))
        json_object_set_new(place, "crs", json_string("EPSG:4326"));
    int row_axis, column_axis;
    if (place_axes(place, info, &row_axis, &column_axis))
        return place;
    json_decref(place);
    return NULL;
}
