/* Tiles, placed by their transforms on the grid of the first. Nothing is resampled. */
#include <stdlib.h>

#include "core/meaning/place.h"
#include "formats/cf/cf.h"
#include "formats/collection/survey.h"

/* How far a corner may be off the grid, in cells. Corners that were printed with few digits, or kept as float32, are
 * off by less. */
static const double most_shift = 0.02;

json_t *mosaic_place(const struct array_file *file)
{
    json_t *place = cf_place(file->attributes, &file->info);
    double t[6];
    if (place_transform(place, t) && isnormal(t[0] * t[4] - t[1] * t[3]))
        return place;
    json_decref(place);
    return NULL;
}

bool mosaic_has_moved(const struct survey *survey, const struct array_file *file)
{
    json_t *place = mosaic_place(file);
    bool moved = place && !json_equal(json_object_get(place, "transform"), json_object_get(survey->place, "transform"));
    json_decref(place);
    return moved;
}

static bool same_system(const json_t *a, const json_t *b)
{
    if (json_object_get(a, "epsg") && json_object_get(b, "epsg"))
        return json_equal(json_object_get(a, "epsg"), json_object_get(b, "epsg"));
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(a, "mapping"), name, value)
        if (strcmp(name, "GeoTransform") != 0 && !json_equal(value, JSON_AT(b, "mapping", name)))
            return false;
    return strcmp(JSON_TEXT(a, "crs"), JSON_TEXT(b, "crs")) == 0;
}

static struct short_text system_text(const json_t *place)
{
    struct short_text text = {""};
    const char *wkt = JSON_TEXT(place, "crs"), *name = strchr(wkt, '"');
    if (json_object_get(place, "epsg"))
        text_append(text.text, sizeof text.text, "EPSG:%d", (int)json_integer_value(json_object_get(place, "epsg")));
    else if (name)
        text_append(text.text, sizeof text.text, "\"%.*s\"", (int)min64((int64_t)strcspn(name + 1, "\""), 40),
                    name + 1);
    else
        text_append(text.text, sizeof text.text, "%.40s", *wkt ? wkt : "unnamed");
    return text;
}

/* The column and the row of the grid `t` at which a corner of a cell of the grid `own` lies. */
static void locate(const double t[6], const double own[6], double column, double row, double at[2])
{
    double east = own[0] * column + own[1] * row + (own[2] - t[2]),
           north = own[3] * column + own[4] * row + (own[5] - t[5]), determinant = t[0] * t[4] - t[1] * t[3];
    at[0] = (t[4] * east - t[1] * north) / determinant;
    at[1] = (t[0] * north - t[3] * east) / determinant;
}

static struct status place_part(const struct survey *survey, struct part *part, const json_t *place)
{
    double t[6], own[6], start[2], right[2], down[2];
    int axes[2];
    place_transform(survey->place, t);
    place_transform(place, own);
    place_axes(survey->place, &survey->info, &axes[1], &axes[0]);
    struct region *region = &part->entry.region;
    double columns = (double)region->stop[axes[0]], rows = (double)region->stop[axes[1]];
    locate(t, own, 0, 0, start);
    locate(t, own, columns, 0, right);
    locate(t, own, 0, rows, down);
    double stretch = fmax(hypot(right[0] - start[0] - columns, right[1] - start[1]),
                          hypot(down[0] - start[0], down[1] - start[1] - rows));
    if (!(stretch <= most_shift))
        return mismatch(survey->parts, part,
                        "their cells are %.9g by %.9g and %.9g by %.9g%s; resample them with gdalwarp", t[0], t[4],
                        own[0], own[4], t[1] != own[1] || t[3] != own[3] ? ", at another angle" : "");
    for (int i = 0; i < 2; i++) {
        double shift = fabs(start[i] - rint(start[i]));
        if (!(shift <= most_shift && fabs(start[i]) < (double)MAX_ARRAY_BYTES))
            return mismatch(survey->parts, part, "their grids are %.2g of a cell apart; align them with gdalwarp -tap",
                            shift);
        if (survey->join != JOIN_MOSAIC && rint(start[i]) != 0)
            return mismatch(survey->parts, part,
                            "they lie in different places; give files of one place, or of one time");
        int64_t offset = llrint(start[i]);
        *region = region_with(region, axes[i], offset, offset + region->stop[axes[i]]);
    }
    return status_ok();
}

struct status mosaic_take(const struct survey *survey, struct part *part, const struct array_file *file)
{
    json_t *place = mosaic_place(file);
    struct status status = status_ok();
    if (!place && !survey->place) {
        if (!json_equal(json_object_get(file->attributes, "geotiff"), json_object_get(survey->attributes, "geotiff")))
            status = mismatch(survey->parts, part, "their control points differ; give them transforms with gdalwarp");
    } else if (!place || !survey->place) {
        status =
            mismatch(survey->parts, part, "only the %s has a transform; leave one out", place ? "second" : "first");
    } else if (!same_system(survey->place, place)) {
        status = mismatch(survey->parts, part, "their coordinate systems differ (%s and %s); reproject with gdalwarp",
                          system_text(survey->place).text, system_text(place).text);
    } else {
        status = place_part(survey, part, place);
    }
    json_decref(place);
    return status;
}

/* Extends the first tile's evenly spaced coordinate to `count` values from its cell `start`. NULL unless it is numbers
 * along one axis. */
static json_t *extend(const struct survey *survey, const json_t *json, int64_t start, int64_t count)
{
    struct coordinate line;
    if (!coordinate_parse(json, &survey->info, &line) || line.ndim != 1 || line.is_text || line.count < 2)
        return NULL;
    double first = coordinate_number(&line, 0),
           step = (coordinate_number(&line, line.count - 1) - first) / (double)(line.count - 1);
    double *values = count <= MAX_ATTRIBUTE_BYTES ? malloc((size_t)count * sizeof *values) : NULL;
    for (int64_t i = 0; values && i < count; i++)
        values[i] = first + step * (double)(start + i);
    line.extent[0] = count;
    line.dtype = DTYPE_FLOAT64;
    json_t *longer = values ? coordinate_of_cells(&line, values) : NULL;
    json_object_set(longer, "attrs", (json_t *)line.attrs);
    free(values);
    return longer;
}

static void extend_coordinates(struct survey *survey, const struct region *hull)
{
    json_t *coordinates = json_object_get(survey->attributes, "coordinates"), *json;
    const char *name;
    void *next;
    json_object_foreach_safe(coordinates, next, name, json)
    {
        int axis = axis_named(&survey->info, name);
        json_object_del(json_object_get(json, "attrs"), "GeoTransform");
        if (is_along_free_axis(survey, json) &&
            (axis < 0 || json_object_set_new(coordinates, name,
                                             extend(survey, json, hull->start[axis], region_extent(hull, axis))) != 0))
            json_object_del(coordinates, name);
    }
}

struct status mosaic_arrange(struct survey *survey)
{
    struct region hull = survey->parts->entry.region;
    for (size_t i = 1; i < survey->count; i++)
        hull = region_hull(&hull, &survey->parts[i].entry.region);
    extend_coordinates(survey, &hull);
    struct axis_change axis_changes[MAX_AXES];
    FOR_EACH_AXIS (axis) {
        axis_changes[axis] = (struct axis_change){hull.start[axis], 1, region_extent(&hull, axis), true, 0};
        survey->info.shape.extent[axis] = axis_changes[axis].extent;
        for (size_t i = 0; i < survey->count; i++) {
            survey->parts[i].entry.region.start[axis] -= hull.start[axis];
            survey->parts[i].entry.region.stop[axis] -= hull.start[axis];
        }
    }
    /* RPC polynomials are fitted to one scene, so they do not hold for the mosaic. */
    json_object_del(json_object_get(survey->attributes, "geotiff"), "rpc");
    return attributes_follow(survey->attributes, &survey->info, axis_changes, true) ? status_ok() : status_no_memory();
}
