#include "core/meaning/spacing.h"

#include <stdlib.h>

#include "core/meaning/axes.h"
#include "core/meaning/coordinates.h"
#include "core/meaning/fits_wcs.h"
#include "core/meaning/place.h"
#include "core/meaning/units.h"

/* These are the values of the WGS 84 ellipsoid. */
static const double equator_metres_in_degree = 111319.49079327357, eccentricity_squared = 0.00669437999014;

/* A grid of degrees has a size in metres only if that is within this share of the truth everywhere. */
static const double most_distortion = 0.05;

struct spacing {
    struct quantity size;
    bool is_uneven;
    /* On a grid of longitudes and latitudes: which of them the axis has, and the first and the last latitude. */
    enum axis_role role;
    double latitudes[2];
};

static struct quantity times(struct quantity unit, double count)
{
    unit.amount *= fabs(count);
    return unit.amount > 0 && isfinite(unit.amount) ? unit : (struct quantity){0};
}

/* The unit of a coordinate system's axes, from either version of well-known text. */
static struct quantity unit_of_system(const char *wkt)
{
    const char *axes = strstr(wkt, "CS[Cartesian"), *unit = axes ? strstr(axes, "UNIT[") : NULL;
    const char *projection = strstr(wkt, "PROJECTION[");
    unit = unit || !projection ? unit : strstr(projection, "UNIT[");
    const char *factor = unit ? strstr(unit, "\",") : NULL;
    if (factor)
        return times(unit_named("m"), strtod(factor + 2, NULL));
    return strstr(wkt, "GEOGC") || strcmp(wkt, "EPSG:4326") == 0 ? unit_named("deg") : (struct quantity){0};
}

static struct spacing spacing_of_place(const json_t *place, const struct array_info *info, int axis)
{
    int row_axis, column_axis;
    double t[6];
    if (!place_axes(place, info, &row_axis, &column_axis) || !place_transform(place, t) ||
        (axis != row_axis && axis != column_axis))
        return (struct spacing){0};
    double east = t[axis == row_axis], north = t[3 + (axis == row_axis)];
    struct spacing cell = {.size = times(unit_of_system(JSON_TEXT(place, "crs")), hypot(east, north))};
    if (json_is_true(json_object_get(place, "geographic")) && east * north == 0) {
        cell.role = north == 0 ? AXIS_EAST : AXIS_NORTH;
        cell.latitudes[0] = t[5];
        cell.latitudes[1] =
            t[5] + t[3] * (double)info->shape.extent[column_axis] + t[4] * (double)info->shape.extent[row_axis];
    }
    return cell;
}

static bool find_line(const json_t *attributes, const struct array_info *info, int axis, struct coordinate *line)
{
    return coordinate_parse(JSON_AT(attributes, "coordinates", info->dims[axis]), info, line) && !line->is_text &&
           line->ndim == 1 && line->count > 0;
}

static struct quantity unit_of_line(const json_t *attributes, const char *dim)
{
    const char *units = JSON_TEXT(attributes, "coordinates", dim, "attrs", "units"), *name;
    enum axis_role role = axis_role_of(attributes, dim);
    json_t *json;
    if (*units || is_in_degrees(attributes, dim))
        return unit_named(*units ? units : "deg");
    json_object_foreach (json_object_get(attributes, "coordinates"), name, json)
        if (*JSON_TEXT(json, "attrs", "crs_wkt") &&
            (role == AXIS_EAST || role == AXIS_NORTH || find_name(NAMES("x", "y"), dim) >= 0))
            return unit_of_system(JSON_TEXT(json, "attrs", "crs_wkt"));
    return (struct quantity){0};
}

static struct spacing spacing_of_coordinate(const json_t *attributes, const struct array_info *info, int axis)
{
    struct coordinate line;
    if (!find_line(attributes, info, axis, &line) || line.count < 2)
        return (struct spacing){0};
    double first = coordinate_number(&line, 0);
    double step = (coordinate_number(&line, line.count - 1) - first) / (double)(line.count - 1);
    struct spacing cell = {.size = times(unit_of_line(attributes, info->dims[axis]), step)};
    /* The tolerance allows for coordinates that were rounded to float32. */
    for (int64_t i = 0; i < line.count; i++)
        cell.is_uneven |= !(fabs(coordinate_number(&line, i) - first - step * (double)i) <= fabs(step) / 100);
    FOR_EACH_AXIS (other) {
        if (is_in_degrees(attributes, info->dims[axis]) && axis_role_of(attributes, info->dims[other]) == AXIS_NORTH &&
            find_line(attributes, info, other, &line)) {
            cell.role = axis_role_of(attributes, info->dims[axis]);
            cell.latitudes[0] = coordinate_number(&line, 0);
            cell.latitudes[1] = coordinate_number(&line, line.count - 1);
        }
    }
    return cell;
}

static struct spacing spacing_along(const json_t *attributes, const struct array_info *info, int axis)
{
    const char *dim = info->dims[axis];
    const json_t *ome = JSON_AT(attributes, "ome", "axes", dim);
    const struct spacing candidates[] = {
        {.size = times(unit_named(JSON_TEXT(attributes, "tiff", "unit")),
                       json_number_value(JSON_AT(attributes, "tiff", "spacing", dim)))},
        {.size = times(unit_named(JSON_TEXT(ome, "unit")), json_number_value(json_object_get(ome, "scale")))},
        spacing_of_place(json_object_get(attributes, "geotiff"), info, axis),
        {.size = times(unit_named("deg"), fits_wcs_degrees_in_cell(json_object_get(attributes, "fits"), axis))},
    };
    for (const struct spacing *cell = candidates; cell < candidates + sizeof candidates / sizeof *candidates; cell++)
        if (cell->size.dimension)
            return *cell;
    return spacing_of_coordinate(attributes, info, axis);
}

static double metres_in_degree(enum axis_role role, double latitude)
{
    double angle = latitude * M_PI / 180, bulge = 1 - eccentricity_squared * sin(angle) * sin(angle);
    return equator_metres_in_degree / sqrt(bulge) *
           (role == AXIS_EAST ? cos(angle) : (1 - eccentricity_squared) / bulge);
}

/* Converts a size in degrees to metres, at the middle latitude. False if that is too far from the truth elsewhere. */
static bool measure_on_ground(struct spacing *cell)
{
    double middle = metres_in_degree(cell->role, (cell->latitudes[0] + cell->latitudes[1]) / 2);
    /* Rounding to float32 hides the last bits, in which maths libraries differ and results must not. */
    cell->size = times(unit_named("m"), cell->size.amount * (float)middle);
    for (int end = 0; end < 2; end++)
        if (!(fabs(metres_in_degree(cell->role, cell->latitudes[end]) / middle - 1) <= most_distortion))
            return false;
    return true;
}

struct status spacing_count_cells(const json_t *attributes, const struct array_info *info, int axis, const char *text,
                                  double *cells)
{
    struct quantity given = quantity_parse(text);
    if (!given.dimension || given.amount < 0)
        return status_error(STATUS_INVALID_ARGUMENT,
                            "\"%.60s\" is no number of cells, nor one with a unit; write it as in 3, 30m, 0.5um, "
                            "0.25deg or 6h",
                            text);
    struct short_text name = {""};
    text_append(name.text, sizeof name.text, "%d", axis - shape_first_axis(&info->shape));
    if (array_has_dims(info))
        snprintf(name.text, sizeof name.text, "\"%s\"", info->dims[axis]);
    struct spacing cell = spacing_along(attributes, info, axis);
    if (!cell.size.dimension || cell.is_uneven)
        return status_error(STATUS_INVALID_ARGUMENT, "\"%.60s\" needs the size of a cell along axis %s, %s", text,
                            name.text,
                            cell.is_uneven ? "whose coordinates are not evenly spaced; give a number of cells"
                                           : "which the file does not give; give a number of cells, or the import a "
                                             "spacing");
    if (given.dimension == DIMENSION_LENGTH && cell.size.dimension == DIMENSION_ANGLE && cell.role &&
        !measure_on_ground(&cell))
        return status_error(STATUS_INVALID_ARGUMENT,
                            "\"%.60s\" is no one number of cells along axis %s, since they narrow between latitudes %g "
                            "and %g; give degrees, as in 0.25deg, or a number of cells",
                            text, name.text, cell.latitudes[0], cell.latitudes[1]);
    if (given.dimension != cell.size.dimension)
        return status_error(STATUS_INVALID_ARGUMENT,
                            "\"%.60s\" cannot measure axis %s, whose cells are %g%s; give it a value of its own in a "
                            "list, or leave it out of axes",
                            text, name.text, cell.size.amount / cell.size.unit, cell.size.symbol);
    /* Snapping makes 0.3um exactly three cells of 0.1um, so that a radius of 0.3um takes in the third. */
    double count = given.amount / cell.size.amount, snapped = rint(count * 64) / 64;
    *cells = fabs(count - snapped) <= 1e-6 * count ? snapped : count;
    return status_ok();
}

struct status spacing_set(json_t *attributes, const char *dim, const char *text)
{
    struct quantity given = quantity_parse(text);
    if (given.dimension != DIMENSION_LENGTH || given.amount <= 0)
        return status_error(STATUS_INVALID_ARGUMENT,
                            "spacing is \"%.60s\"; it must be a length above zero, as in 0.25um or 30m", text);
    /* One unit serves all axes, and OME-TIFF's writer has none larger than a metre. */
    json_t *cells = json_ensure_object(attributes, "tiff");
    const char *symbol = find_name(NAMES("km", "ft"), given.symbol) < 0 ? given.symbol : "m";
    struct quantity unit = unit_named(json_object_get(cells, "unit") ? JSON_TEXT(cells, "unit") : symbol);
    double size = strtod(text, NULL) * (given.unit / unit.unit);
    json_object_del(JSON_AT(attributes, "ome", "axes"), dim);
    bool kept = json_object_set_new(cells, "unit", json_string(unit.symbol)) == 0 &&
                json_object_set_new(json_ensure_object(cells, "spacing"), dim, json_real(size)) == 0;
    return kept ? status_ok() : status_no_memory();
}
