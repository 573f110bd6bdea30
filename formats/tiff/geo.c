#include "formats/format.h"

#ifdef HALOD_HAS_TIFF
#include <stdlib.h>
#include <strings.h>

#include "core/json_text.h"
#include "formats/tiff/geo.h"

enum {
    TAG_PIXEL_SCALE = 33550,
    TAG_TIEPOINTS = 33922,
    TAG_MATRIX = 34264,
    TAG_KEYS = 34735,
    TAG_DOUBLES = 34736,
    TAG_ASCII = 34737,
    TAG_GDAL_METADATA = 42112,
    TAG_RPC = 50844,
};

enum { KEY_MODEL = 1024, KEY_RASTER_TYPE = 1025, KEY_GEOGRAPHIC = 2048, KEY_PROJECTED = 3072 };
enum { MODEL_PROJECTED = 1, MODEL_GEOGRAPHIC = 2, PIXEL_IS_AREA = 1, PIXEL_IS_POINT = 2, USER_DEFINED = 32767 };

static double number_at(const json_t *list, size_t at)
{
    const json_t *item = json_array_get(list, at);
    return json_is_string(item) ? strtod(json_string_value(item), NULL) : json_number_value(item);
}

/* After a header, each key is four numbers: its id, the tag that holds its value (0 for none), a count and the value.
 */
static int key_value(const json_t *geo, int key)
{
    const json_t *keys = json_object_get(geo, "keys");
    for (size_t at = 4; at + 3 < json_array_size(keys); at += 4)
        if (number_at(keys, at) == key && number_at(keys, at + 1) == 0)
            return (int)round_within(number_at(keys, at + 3), 0, UINT16_MAX);
    return 0;
}

/* Moves the origin by this much of a cell along both axes, if the file places centres. */
static void shift_if_points(const json_t *geo, double transform[6], double by)
{
    if (key_value(geo, KEY_RASTER_TYPE) != PIXEL_IS_POINT)
        return;
    transform[2] += transform[0] * by + transform[1] * by;
    transform[5] += transform[3] * by + transform[4] * by;
}

static json_t *list_of(const double *values, size_t count)
{
    json_t *list = values ? json_array() : NULL;
    for (size_t i = 0; values && i < count; i++)
        json_array_append_new(list, json_from_double(values[i]));
    return list;
}

static void read_doubles(const struct tiff_handle *handle, uint32_t tag, json_t *geo, const char *name)
{
    uint32_t count;
    const double *values = tiff_handle_values(handle, tag, TIFF_DOUBLE, &count);
    json_object_set_new(geo, name, list_of(values, count));
}

static void read_transform(const struct tiff_handle *handle, json_t *geo)
{
    uint32_t scales, ties, elements;
    const double *scale = tiff_handle_values(handle, TAG_PIXEL_SCALE, TIFF_DOUBLE, &scales),
                 *tie = tiff_handle_values(handle, TAG_TIEPOINTS, TIFF_DOUBLE, &ties),
                 *matrix = tiff_handle_values(handle, TAG_MATRIX, TIFF_DOUBLE, &elements);
    double transform[6];
    if (scales >= 2 && ties >= 6 && scale[0] != 0 && scale[1] != 0) {
        double height = fabs(scale[1]); /* As GDAL, which takes a negative one for a writer's mistake. */
        memcpy(transform, (double[]){scale[0], 0, tie[3] - tie[0] * scale[0], 0, -height, tie[4] + tie[1] * height},
               sizeof transform);
    } else if (elements == 16) {
        memcpy(transform, (double[]){matrix[0], matrix[1], matrix[3], matrix[4], matrix[5], matrix[7]},
               sizeof transform);
    } else {
        json_object_set_new(geo, "tiepoints", list_of(tie, ties));
        return;
    }
    shift_if_points(geo, transform, -0.5);
    json_object_set_new(geo, "transform", list_of(transform, 6));
}

/* A filter makes them wrong, and programs that find them do not measure again. */
static void drop_statistics(char *xml)
{
    char *to = xml;
    for (const char *from = xml, *end; *from;) {
        if (strncmp(from, "<Item name=\"STATISTICS_", 23) != 0)
            *to++ = *from++;
        else if ((end = strstr(from, "</Item>")))
            from = end + 7;
        else
            break;
    }
    *to = '\0';
}

static void read_text(const struct tiff_handle *handle, uint32_t tag, json_t *geo, const char *name)
{
    char *text = tiff_handle_text(handle, tag);
    if (text && tag == TAG_GDAL_METADATA)
        drop_statistics(text);
    json_object_set_new(geo, name, text ? json_from_text(text) : NULL);
    free(text);
}

json_t *tiff_geo_read(const struct tiff_handle *handle)
{
    uint32_t count;
    const uint16_t *values = tiff_handle_values(handle, TAG_KEYS, TIFF_SHORT, &count);
    json_t *geo = json_object(), *keys = values ? json_array() : NULL;
    for (uint32_t i = 0; values && i < count; i++)
        json_array_append_new(keys, json_integer(values[i]));
    json_object_set_new(geo, "keys", keys);
    int epsg = key_value(geo, key_value(geo, KEY_MODEL) == MODEL_GEOGRAPHIC ? KEY_GEOGRAPHIC : KEY_PROJECTED);
    if (epsg > 0 && epsg < USER_DEFINED)
        json_object_set_new(geo, "epsg", json_integer(epsg));
    if (key_value(geo, KEY_MODEL) == MODEL_GEOGRAPHIC)
        json_object_set_new(geo, "geographic", json_true());
    read_transform(handle, geo);
    read_doubles(handle, TAG_DOUBLES, geo, "doubles");
    read_doubles(handle, TAG_RPC, geo, "rpc");
    read_text(handle, TAG_ASCII, geo, "ascii");
    read_text(handle, TAG_GDAL_METADATA, geo, "gdal_metadata");
    if (json_object_size(geo) > 0)
        return geo;
    json_decref(geo);
    return NULL;
}

/* Whether the values are evenly spaced, to a hundredth of a cell, which float32 coordinates need. */
static bool measure_coordinate(const json_t *coordinate, int64_t count, double *edge, double *step)
{
    const json_t *values = json_object_get(coordinate, "values");
    if (count < 2 || json_array_size(values) != (size_t)count || !json_is_number(json_array_get(values, 0)))
        return false;
    *step = (number_at(values, (size_t)count - 1) - number_at(values, 0)) / (double)(count - 1);
    *edge = number_at(values, 0) - *step / 2;
    for (int64_t i = 0; i < count; i++)
        if (!(fabs(number_at(values, (size_t)i) - number_at(values, 0) - (double)i * *step) < fabs(*step) / 100))
            return false;
    return true;
}

static const char *attribute_text(const json_t *coordinate, const char *name)
{
    const char *text = json_string_value(json_object_get(json_object_get(coordinate, "attrs"), name));
    return text ? text : "";
}

/* The code that ends a grid mapping's well-known text, as in ID["EPSG",32633]] or AUTHORITY["EPSG","4326"]]. */
static int epsg_of(const char *wkt)
{
    const char *last = NULL;
    for (const char *at = wkt; (at = strstr(at, "[\"EPSG\",")); at += 8)
        last = at + 8;
    char *end = NULL;
    long code = last ? strtol(last + (*last == '"'), &end, 10) : 0;
    return end && strcmp(end + (*end == '"'), "]]") == 0 && code > 0 && code < USER_DEFINED ? (int)code : 0;
}

/* The EPSG code of a grid mapping, which may be NULL; or 0. */
static int system_of(const json_t *mapping, bool degrees, bool *projected)
{
    static const char urn[] = "urn:ogc:def:crs:EPSG::";
    const char *wkt = attribute_text(mapping, "crs_wkt"), *srid = attribute_text(mapping, "srid");
    const char *name = attribute_text(mapping, "grid_mapping_name");
    wkt = *wkt ? wkt : attribute_text(mapping, "spatial_ref");
    *projected = *wkt ? strncmp(wkt, "PROJ", 4) == 0 : *srid && strcmp(name, "latitude_longitude") != 0;
    if (*wkt)
        return *projected || strncmp(wkt, "GEOG", 4) == 0 ? epsg_of(wkt) : 0;
    if (*srid)
        return strncmp(srid, urn, strlen(urn)) == 0 ? (int)min64(strtol(srid + strlen(urn), NULL, 10), USER_DEFINED)
                                                    : 0;
    return degrees && (!*name || strcmp(name, "latitude_longitude") == 0) ? 4326 : 0;
}

static json_t *geo_from_coordinates(const struct file_plan *plan, int row_axis)
{
    const json_t *coordinates = json_object_get(plan->attributes, "coordinates");
    const char *column_name = plan->info.dims[row_axis + 1];
    const json_t *x = json_object_get(coordinates, column_name),
                 *y = json_object_get(coordinates, plan->info.dims[row_axis]);
    bool degrees = strncasecmp(column_name, "lon", 3) == 0 || strcmp(attribute_text(x, "units"), "degrees_east") == 0;
    double transform[6] = {0};
    if ((!degrees && strcasecmp(column_name, "x") != 0) ||
        !measure_coordinate(x, plan->info.shape.extent[row_axis + 1], &transform[2], &transform[0]) ||
        !measure_coordinate(y, plan->info.shape.extent[row_axis], &transform[5], &transform[4]))
        return NULL;
    bool projected;
    int epsg =
        system_of(json_object_get(coordinates, attribute_text(plan->attributes, "grid_mapping")), degrees, &projected);
    json_t *geo = json_pack("{so}", "transform", list_of(transform, 6));
    if (epsg > 0 && epsg < USER_DEFINED)
        json_object_set_new(geo, "keys",
                            json_pack("[iiii iiii iiii iiii]", 1, 1, 0, 3, KEY_MODEL, 0, 1,
                                      projected ? MODEL_PROJECTED : MODEL_GEOGRAPHIC, KEY_RASTER_TYPE, 0, 1,
                                      PIXEL_IS_AREA, projected ? KEY_PROJECTED : KEY_GEOGRAPHIC, 0, 1, epsg));
    return geo;
}

json_t *tiff_geo_for(const struct file_plan *plan, int row_axis)
{
    json_t *geo = json_object_get(plan->attributes, "geotiff");
    if (!geo)
        return geo_from_coordinates(plan, row_axis);
    FOR_EACH_AXIS (axis)
        if (axis != row_axis && axis != row_axis + 1 &&
            (strcasecmp(plan->info.dims[axis], "y") == 0 || strcasecmp(plan->info.dims[axis], "x") == 0))
            return NULL;
    geo = json_copy(geo);
    if (strcasecmp(plan->info.dims[row_axis], "x") == 0) {
        const json_t *old = json_object_get(geo, "transform");
        double turned[6] = {number_at(old, 1), number_at(old, 0), number_at(old, 2),
                            number_at(old, 4), number_at(old, 3), number_at(old, 5)};
        json_object_set_new(geo, "transform", list_of(old ? turned : NULL, 6));
        json_object_del(geo, "tiepoints");
        json_object_del(geo, "rpc");
    }
    return geo;
}

static void write_list(struct tiff_directory *directory, uint16_t tag, TIFFDataType type, const json_t *list)
{
    size_t count = json_array_size(list);
    void *values = calloc(count + 1, sizeof(double));
    directory->incomplete |= !values;
    for (size_t i = 0; values && i < count; i++)
        cell_store(type == TIFF_SHORT ? DTYPE_UINT16 : DTYPE_FLOAT64, values, (int64_t)i, number_at(list, i));
    tiff_directory_add(directory, tag, type, values, values ? count : 0);
    free(values);
}

static void write_transform(const json_t *geo, struct tiff_directory *directory)
{
    double t[6];
    for (size_t i = 0; i < 6; i++)
        t[i] = number_at(json_object_get(geo, "transform"), i);
    shift_if_points(geo, t, 0.5);
    if (t[1] == 0 && t[3] == 0 && t[0] > 0 && t[4] < 0) {
        tiff_directory_add(directory, TAG_PIXEL_SCALE, TIFF_DOUBLE, (double[]){t[0], -t[4], 0}, 3);
        tiff_directory_add(directory, TAG_TIEPOINTS, TIFF_DOUBLE, (double[]){0, 0, 0, t[2], t[5], 0}, 6);
    } else {
        tiff_directory_add(directory, TAG_MATRIX, TIFF_DOUBLE,
                           (double[16]){t[0], t[1], 0, t[2], t[3], t[4], 0, t[5], [15] = 1}, 16);
    }
}

void tiff_geo_write(const json_t *geo, struct tiff_directory *directory)
{
    if (json_object_get(geo, "transform"))
        write_transform(geo, directory);
    else
        write_list(directory, TAG_TIEPOINTS, TIFF_DOUBLE, json_object_get(geo, "tiepoints"));
    write_list(directory, TAG_KEYS, TIFF_SHORT, json_object_get(geo, "keys"));
    write_list(directory, TAG_DOUBLES, TIFF_DOUBLE, json_object_get(geo, "doubles"));
    write_list(directory, TAG_RPC, TIFF_DOUBLE, json_object_get(geo, "rpc"));
    tiff_directory_add_text(directory, TAG_ASCII, json_string_value(json_object_get(geo, "ascii")));
    tiff_directory_add_text(directory, TAG_GDAL_METADATA, json_string_value(json_object_get(geo, "gdal_metadata")));
}
#endif
