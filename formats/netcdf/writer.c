#include "formats/netcdf/writer.h"

#ifdef HALOD_READS_NETCDF
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>

#include "formats/netcdf/attributes.h"
#include "formats/supply.h"
#include "os/error.h"
#include "os/file_alias.h"

enum { CHUNK_SIDE = 512 };

struct netcdf_writer {
    const struct file_plan *plan;
    struct netcdf_variable variable;
    int dimensions[MAX_AXES]; /* By internal axis. */
    struct grid boxes;
    float *widened; /* A box of float16. */
};

static const char *name_of(const struct file_plan *plan)
{
    const char *slash = plan->variable ? strrchr(plan->variable, '/') : NULL;
    return slash ? slash + 1 : plan->variable ? plan->variable : "data";
}

static bool is_allowed_name(const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < length; i++)
        if (iscntrl((unsigned char)name[i]) || name[i] == '/')
            return false;
    return length > 0 && name[length - 1] != ' ' && (isalnum((unsigned char)*name) || *name == '_' || *name & 0x80);
}

struct status netcdf_check(const struct file_plan *plan)
{
    static const char rule[] = "start it with a letter, a digit or _, and leave out slashes and a final space";
    const struct array_info *info = &plan->info;
    if (!is_allowed_name(name_of(plan)))
        return status_invalid("variable", "NetCDF does not allow the name \"%.100s\"; %s", name_of(plan), rule);
    double chunk_bytes = (double)max64(dtype_size(info->dtype), 4);
    for (int axis = shape_first_axis(&info->shape); axis < MAX_AXES; axis++) {
        if (array_has_dims(info) && !is_allowed_name(info->dims[axis]))
            return status_invalid("format", "NetCDF does not allow an axis named \"%s\"; %s", info->dims[axis], rule);
        if (strcmp(info->dims[axis], name_of(plan)) == 0 && info->shape.ndim > 1)
            return status_invalid("variable", "\"%s\" names an axis; give the variable another name", name_of(plan));
        chunk_bytes *= (double)min64(plan->chunk[axis], info->shape.extent[axis]);
    }
    if (chunk_bytes > MAX_CHUNK_BYTES)
        return status_invalid("chunks", "such a chunk takes more than %s; use smaller ones",
                              format_size(MAX_CHUNK_BYTES).text);
    return status_ok();
}

/* `errno` is cleared before the calls, since HDF5's code does not tell a full disk from another fault. */
static struct status write_status(int code)
{
    if (code == NC_NOERR)
        return status_ok();
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO)
        return status_from_errno(errno, "cannot write the NetCDF file");
    return status_error(STATUS_INTERNAL, "cannot write the NetCDF file (%s)", nc_strerror(code));
}

/* With chunks, each box is whole chunks, so none is compressed twice. */
static int define_storage(struct netcdf_writer *writer)
{
    const struct file_plan *plan = writer->plan;
    const struct shape *shape = &plan->info.shape;
    struct region whole = shape_region(shape);
    bool compressed = plan->compression && strcmp(plan->compression, "deflate") == 0;
    writer->boxes.whole = whole;
    if (region_empty(&whole))
        return NC_NOERR;
    writer->boxes = grid_of_chunks(&whole, SUPPLY_BYTES / dtype_size(plan->info.dtype));
    if (!compressed && !plan->chunk[LAST_AXIS])
        return NC_NOERR;
    size_t chunk[MAX_AXES];
    int64_t cells_left = (int64_t)CHUNK_SIDE * CHUNK_SIDE;
    for (int axis = LAST_AXIS; axis >= 0; axis--) {
        int64_t own = axis == LAST_AXIS && shape->ndim > 1 ? CHUNK_SIDE : max64(cells_left, 1);
        writer->boxes.step[axis] = min64(plan->chunk[axis] ? plan->chunk[axis] : own, shape->extent[axis]);
        chunk[axis] = (size_t)writer->boxes.step[axis];
        cells_left /= writer->boxes.step[axis];
    }
    int code =
        nc_def_var_chunking(writer->variable.group, writer->variable.id, NC_CHUNKED, chunk + shape_first_axis(shape));
    return code || !compressed ? code : nc_def_var_deflate(writer->variable.group, writer->variable.id, 1, 1, 1);
}

static int define_marker(const struct netcdf_writer *writer)
{
    const struct array_info *info = &writer->plan->info;
    struct netcdf_variable variable = writer->variable;
    union cell marker = info->nodata.marker.cell;
    if (dtype_is_float(info->dtype))
        marker.u64 = cell_bits(info->dtype == DTYPE_FLOAT64 ? DTYPE_FLOAT64 : DTYPE_FLOAT32,
                               info->nodata.marker.set ? cell_value(info->dtype, marker.u64) : NAN);
    if (info->nodata.set)
        return nc_def_var_fill(variable.group, variable.id, NC_FILL, &marker);
    return nc_def_var_fill(variable.group, variable.id, NC_NOFILL, NULL);
}

static int axis_named(const struct array_info *info, const char *name, int (*compare)(const char *, const char *))
{
    int axis = MAX_AXES - 1;
    while (axis >= 0 && compare(info->dims[axis], name) != 0)
        axis--;
    return axis;
}

/* Gives a GeoTIFF's cells the coordinates of their centres, and names its system as GDAL looks for it. */
static void add_placement(json_t *coordinates, json_t *attrs, const struct file_plan *plan)
{
    const json_t *geo = json_object_get(plan->attributes, "geotiff"), *transform = json_object_get(geo, "transform");
    const int axes[2] = {axis_named(&plan->info, "x", strcasecmp), axis_named(&plan->info, "y", strcasecmp)};
    if (!transform || json_object_size(coordinates) || axes[0] < 0 || axes[1] < 0 ||
        json_number_value(json_array_get(transform, 1)) != 0 || json_number_value(json_array_get(transform, 3)) != 0)
        return;
    for (size_t i = 0; i < 2; i++) {
        const char *dim = plan->info.dims[axes[i]];
        double step = json_number_value(json_array_get(transform, 4 * i)),
               edge = json_number_value(json_array_get(transform, 2 + 3 * i));
        json_t *values = json_array();
        for (int64_t at = 0; at < plan->info.shape.extent[axes[i]]; at++)
            json_array_append_new(values, json_real(edge + step * ((double)at + 0.5)));
        json_object_set_new(coordinates, dim,
                            json_pack("{s[s] ss so s{ss}}", "dims", dim, "dtype", "float64", "values", values, "attrs",
                                      "axis", i ? "Y" : "X"));
    }
    json_int_t epsg = json_integer_value(json_object_get(geo, "epsg"));
    if (epsg) {
        json_t *system =
            json_pack("{so ss*}", "srid", json_sprintf("urn:ogc:def:crs:EPSG::%lld", epsg), "grid_mapping_name",
                      json_is_true(json_object_get(geo, "geographic")) ? "latitude_longitude" : NULL);
        json_object_set_new(coordinates, "crs",
                            json_pack("{s[] ss s[i] so}", "dims", "dtype", "int32", "values", 0, "attrs", system));
        json_object_set_new(attrs, "grid_mapping", json_string("crs"));
    }
}

/* Those that are not named after their axis are listed in the attribute "coordinates". */
static int put_coordinates(const struct netcdf_writer *writer, json_t *coordinates, json_t *attrs)
{
    const char *name, *mapping = json_string_value(json_object_get(attrs, "grid_mapping"));
    char listed[4096] = "";
    json_t *coordinate;
    json_object_foreach (coordinates, name, coordinate) {
        const json_t *dims = json_object_get(coordinate, "dims");
        const char *dim = json_string_value(json_array_get(dims, 0));
        int axis = dim ? axis_named(&writer->plan->info, dim, strcmp) : -1;
        if (json_array_size(dims) != (axis >= 0) || !is_allowed_name(name) || strcmp(name, name_of(writer->plan)) == 0)
            continue;
        int code =
            netcdf_put_coordinate(writer->variable.group, name, coordinate, axis < 0 ? -1 : writer->dimensions[axis]);
        if (code)
            return code;
        if ((!dim || strcmp(name, dim) != 0) && (!mapping || strcmp(name, mapping) != 0))
            text_append(listed, sizeof listed, "%s%s", *listed ? " " : "", name);
    }
    json_object_del(attrs, "coordinates");
    return *listed && json_object_set_new(attrs, "coordinates", json_string(listed)) ? NC_ENOMEM : NC_NOERR;
}

static json_t *copy_of(const json_t *attributes, const char *key)
{
    json_t *object = json_object_get(attributes, key);
    return json_is_object(object) ? json_copy(object) : json_object();
}

static int define_file(struct netcdf_writer *writer)
{
    const struct file_plan *plan = writer->plan;
    const struct array_info *info = &plan->info;
    int group = writer->variable.group, first = shape_first_axis(&info->shape), code = NC_NOERR;
    for (int axis = first; axis < MAX_AXES && !code; axis++) {
        char unnamed[] = {'d', 'i', 'm', '_', (char)('0' + axis - first), '\0'};
        code = nc_def_dim(group, array_has_dims(info) ? info->dims[axis] : unnamed, (size_t)info->shape.extent[axis],
                          &writer->dimensions[axis]);
    }
    json_t *attrs = copy_of(plan->attributes, "attrs"), *coordinates = copy_of(plan->attributes, "coordinates");
    add_placement(coordinates, attrs, plan);
    if (info->dtype == DTYPE_BOOL)
        json_object_set_new(attrs, "dtype", json_string("bool")); /* As xarray marks it. */
    code = code ? code : attrs && coordinates ? put_coordinates(writer, coordinates, attrs) : NC_ENOMEM;
    code = code ? code
                : nc_def_var(group, name_of(plan), netcdf_type(info->dtype), (int)info->shape.ndim,
                             writer->dimensions + first, &writer->variable.id);
    code = code ? code : define_storage(writer);
    code = code ? code : define_marker(writer);
    code = code ? code : netcdf_put_attributes(writer->variable, attrs);
    code = code ? code
                : netcdf_put_attributes((struct netcdf_variable){group, NC_GLOBAL},
                                        json_object_get(plan->attributes, "global_attrs"));
    json_decref(attrs);
    json_decref(coordinates);
    return code ? code : nc_enddef(group);
}

static struct status write_box(void *context, const struct view *box)
{
    struct netcdf_writer *writer = context;
    const struct array_info *info = &writer->plan->info;
    int64_t cells = region_cells(&box->region);
    if (info->dtype == DTYPE_FLOAT16 && !writer->widened && !(writer->widened = malloc((size_t)cells * sizeof(float))))
        return status_no_memory();
    for (int64_t i = 0; writer->widened && i < cells; i++)
        writer->widened[i] = (float)cell_load(DTYPE_FLOAT16, box->data, i);
    size_t start[MAX_AXES], count[MAX_AXES];
    FOR_EACH_AXIS (axis) {
        start[axis] = (size_t)box->region.start[axis];
        count[axis] = (size_t)region_extent(&box->region, axis);
    }
    int first = shape_first_axis(&info->shape);
    netcdf_lock();
    errno = 0;
    struct status status =
        write_status(nc_put_vara(writer->variable.group, writer->variable.id, start + first, count + first,
                                 writer->widened ? (void *)writer->widened : box->data));
    netcdf_unlock();
    return status;
}

struct status netcdf_write(const char *path, const struct file_plan *plan, const struct cell_supply *cells)
{
    struct netcdf_writer writer = {.plan = plan};
    struct file file;
    struct status status = file_open_exact(path, O_RDWR | O_CREAT | O_EXCL, &file);
    if (failed(status))
        return status;
    netcdf_lock();
    errno = 0;
    int created = nc_create(file_alias(&file).text, NC_NETCDF4 | NC_CLOBBER, &writer.variable.group);
    status = write_status(created ? created : define_file(&writer));
    netcdf_unlock();
    if (!failed(status))
        status = supply_boxes(cells, &writer.boxes, dtype_size(plan->info.dtype), write_box, &writer);
    netcdf_lock();
    errno = 0;
    struct status closed = created ? status : write_status(nc_close(writer.variable.group));
    netcdf_unlock();
    free(writer.widened);
    file_close(&file);
    return failed(status) ? status : closed;
}
#endif
