#include "core/meaning/axes.h"

#include <strings.h>

#include "core/base/list.h"
#include "core/meaning/coordinates.h"
#include "core/meaning/place.h"

/* The values of `axis`, `standard_name`, `units` and OME's `type`, and the usual names, that give each role. */
static const struct {
    const char *const *metadata, *const *names;
} clues[] = {
    [AXIS_EAST] = {NAMES("X", "longitude", "grid_longitude", "projection_x_coordinate",
                         "projection_x_angular_coordinate", "degrees_east", "degree_east", "degrees_E", "degree_E",
                         "degreesE", "degreeE"),
                   NAMES("lon", "longitude", "rlon")},
    [AXIS_NORTH] = {NAMES("Y", "latitude", "grid_latitude", "projection_y_coordinate",
                          "projection_y_angular_coordinate", "degrees_north", "degree_north", "degrees_N", "degree_N",
                          "degreesN", "degreeN"),
                    NAMES("lat", "latitude", "rlat")},
    [AXIS_TIME] = {NAMES("T", "time", "forecast_period", "forecast_reference_time"),
                   NAMES("t", "time", "times", "valid_time", "time_counter", "step", "year", "month", "day", "hour",
                         "dayofyear", "season")},
    [AXIS_CHANNEL] = {NAMES("channel", "radiation_wavelength", "sensor_band_identifier"),
                      NAMES("c", "channel", "band", "s", "sample", "color", "colour", "wavelength")},
    [AXIS_OTHER] = {NAMES("realization", "air_pressure", "hPa", "millibars", "mbar", "Pa"),
                    NAMES("number", "member", "ensemble", "realization", "expver", "plev", "pressure_level")},
};

static bool is_among(const char *const *words, const char *word, int (*compare)(const char *, const char *))
{
    while (*words && compare(*words, word) != 0)
        words++;
    return *words;
}

enum axis_role axis_role_of(const json_t *attributes, const char *name)
{
    const json_t *coordinate = JSON_AT(attributes, "coordinates", name), *attrs = json_object_get(coordinate, "attrs");
    const char *type = JSON_TEXT(attributes, "ome", "axes", name, "type");
    const char *metadata[] = {type, JSON_TEXT(attrs, "axis"), JSON_TEXT(attrs, "standard_name"),
                              JSON_TEXT(attrs, "units")};
    for (size_t i = 0; i < COUNT_OF(metadata); i++)
        for (enum axis_role role = AXIS_EAST; *metadata[i] && role <= AXIS_OTHER; role++)
            if (is_among(clues[role].metadata, metadata[i], strcmp))
                return role;
    if (*type)
        return strcmp(type, "space") == 0 ? AXIS_SPACE : AXIS_OTHER;
    if (strstr(JSON_TEXT(attrs, "units"), " since "))
        return AXIS_TIME;
    for (enum axis_role role = AXIS_EAST; role <= AXIS_OTHER; role++)
        if (is_among(clues[role].names, name, strcasecmp))
            return role;
    return strcmp(JSON_TEXT(coordinate, "dtype"), "str") == 0 ? AXIS_OTHER : AXIS_SPACE;
}

bool is_in_degrees(const json_t *attributes, const char *name)
{
    const json_t *attrs = JSON_AT(attributes, "coordinates", name, "attrs");
    const char *units = JSON_TEXT(attrs, "units"), *standard = JSON_TEXT(attrs, "standard_name");
    if (*standard)
        return find_name(NAMES("longitude", "latitude"), standard) >= 0;
    return (strncmp(units, "degree", 6) == 0 && strpbrk(units, "_EN")) ||
           is_among(NAMES("lon", "longitude", "lat", "latitude"), name, strcasecmp);
}

static bool is_horizontal(enum axis_role role)
{
    return role == AXIS_EAST || role == AXIS_NORTH;
}

unsigned axes_to_filter(const json_t *attributes, const struct array_info *info)
{
    unsigned space = 0, horizontal = 0;
    int row_axis, column_axis;
    if (place_axes(json_object_get(attributes, "geotiff"), info, &row_axis, &column_axis))
        return 1U << row_axis | 1U << column_axis;
    for (int axis = shape_first_axis(&info->shape); axis < MAX_AXES; axis++) {
        enum axis_role role = array_has_dims(info) ? axis_role_of(attributes, info->dims[axis]) : AXIS_SPACE;
        space |= (unsigned)(role <= AXIS_NORTH) << axis;
        horizontal |= (unsigned)is_horizontal(role) << axis;
    }
    const char *name;
    json_t *json;
    /* In a curvilinear grid, the horizontal axes are those of its longitudes and latitudes. */
    json_object_foreach (json_object_get(attributes, "coordinates"), name, json) {
        struct coordinate grid;
        if (is_horizontal(axis_role_of(attributes, name)) && coordinate_parse(json, info, &grid) && grid.ndim > 1)
            for (int i = 0; i < grid.ndim; i++)
                horizontal |= axis_named(info, grid.dims[i]) < 0 ? 0 : 1U << axis_named(info, grid.dims[i]);
    }
    /* A file may describe only one of a map's two axes. */
    for (int axis = 0; horizontal && axis < MAX_AXES; axis++)
        horizontal |= (unsigned)is_among(NAMES("x", "y"), info->dims[axis], strcasecmp) << axis;
    return horizontal & space ? horizontal & space : space;
}
