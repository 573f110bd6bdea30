#include "formats/netcdf/writer.h"

#ifdef HALOD_READS_NETCDF
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "core/meaning/place.h"
#include "formats/netcdf/attributes.h"
#include "formats/write/cell_source.h"
#include "os/error.h"
#include "os/files/file_alias.h"

enum { CHUNK_SIDE = 512 };

/* Presents cells with interleaved bands as if the bands came before the rows. */
struct planar_source {
    struct cell_source base;
    const struct cell_source *interleaved;
    int64_t bands;
};

/* Writes one variable. */
struct netcdf_writer {
    const struct file_plan *plan;
    const struct cell_source *cells;
    struct file_plan planar; /* `plan` and `cells` point to these two if the bands are moved. */
    struct planar_source planar_cells;
    json_t *dataset;
    struct netcdf_variable variable;
    int dimensions[MAX_AXES]; /* By internal axis. */
    struct grid boxes;
    float *widened; /* A box of float16 cells, converted to float32. */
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
    writer->boxes = grid_of_chunks(&whole, CELL_SOURCE_BYTES / dtype_size(plan->info.dtype));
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
    union cell usual = {0};
    if (json_object_get(writer->plan->attributes, "default_fill") && info->nodata.marker.set &&
        nc_inq_var_fill(variable.group, variable.id, NULL, &usual) == NC_NOERR && usual.u64 == marker.u64)
        return NC_NOERR;
    if (info->nodata.set)
        return nc_def_var_fill(variable.group, variable.id, NC_FILL, &marker);
    return nc_def_var_fill(variable.group, variable.id, NC_NOFILL, NULL);
}

static bool is_variable(const struct file_plan *plan, const char *name)
{
    while (plan && strcmp(name, name_of(plan)) != 0)
        plan = plan->next;
    return plan;
}

/* Defines the dimensions and coordinates that no earlier variable has. `first` is the plan of the file's first
 * variable. */
static int define_axes(struct netcdf_writer *writer, const struct file_plan *first)
{
    const struct array_info *info = &writer->plan->info;
    int group = writer->variable.group, code = writer->dataset ? NC_NOERR : NC_ENOMEM;
    for (int start = shape_first_axis(&info->shape), axis = start; axis < MAX_AXES && !code; axis++) {
        char unnamed[] = {'d', 'i', 'm', '_', (char)('0' + axis - start), '\0'};
        const char *name = array_has_dims(info) ? info->dims[axis] : unnamed;
        if (nc_inq_dimid(group, name, &writer->dimensions[axis]) != NC_NOERR)
            code = nc_def_dim(group, name, (size_t)info->shape.extent[axis], &writer->dimensions[axis]);
    }
    const char *name;
    json_t *json;
    json_object_foreach (json_object_get(writer->dataset, "coordinates"), name, json) {
        struct coordinate coordinate;
        if (!code && is_allowed_name(name) && !is_variable(first, name) &&
            nc_inq_varid(group, name, &(int){0}) != NC_NOERR && coordinate_parse(json, info, &coordinate))
            code = netcdf_put_coordinate(group, name, &coordinate);
    }
    return code;
}

static int define_variable(struct netcdf_writer *writer)
{
    const struct array_info *info = &writer->plan->info;
    json_t *attrs = json_object_get(writer->dataset, "attrs");
    if (info->dtype == DTYPE_BOOL)
        json_object_set_new(attrs, "dtype", json_string("bool")); /* As xarray marks it. */
    int code =
        nc_def_var(writer->variable.group, name_of(writer->plan), netcdf_type(info->dtype), (int)info->shape.ndim,
                   writer->dimensions + shape_first_axis(&info->shape), &writer->variable.id);
    code = code ? code : define_storage(writer);
    code = code ? code : define_marker(writer);
    return code ? code : netcdf_put_attributes(writer->variable, attrs);
}

/* The variables come last and in order, which is how formats/netcdf/merge.c finds them. */
static int define_file(int group, struct netcdf_writer *writers, size_t count)
{
    int code = NC_NOERR;
    for (size_t i = 0; i < count && !code; i++) {
        writers[i].variable.group = group;
        code = define_axes(&writers[i], writers->plan);
    }
    for (size_t i = 0; i < count && !code; i++)
        code = define_variable(&writers[i]);
    code = code ? code
                : netcdf_put_attributes((struct netcdf_variable){group, NC_GLOBAL},
                                        json_object_get(writers->dataset, "global_attrs"));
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

static struct status write_file(const char *path, struct netcdf_writer *writers, size_t count)
{
    struct file file;
    struct status status = file_open_exact(path, O_RDWR | O_CREAT | O_EXCL, &file);
    if (failed(status))
        return status;
    netcdf_lock();
    errno = 0;
    int group = 0, created = nc_create(file_alias(&file).text, NC_NETCDF4 | NC_CLOBBER, &group);
    status = write_status(created ? created : define_file(group, writers, count));
    netcdf_unlock();
    for (struct netcdf_writer *writer = writers; writer < writers + count && !failed(status); writer++)
        status =
            cell_source_boxes(writer->cells, &writer->boxes, dtype_size(writer->plan->info.dtype), write_box, writer);
    netcdf_lock();
    errno = 0;
    struct status closed = created ? status : write_status(nc_close(group));
    netcdf_unlock();
    file_close(&file);
    return failed(status) ? status : closed;
}

static struct view bands_last(const struct view *planar_cells)
{
    struct view swapped = view_swap_axes(planar_cells, ROW_AXIS - 1, ROW_AXIS);
    return view_swap_axes(&swapped, ROW_AXIS, LAST_AXIS);
}

static struct status read_planar(const struct cell_source *source, const struct view *into)
{
    const struct cell_source *interleaved = ((const struct planar_source *)source)->interleaved;
    struct view to = bands_last(into);
    struct region rows = to.region;
    int64_t bands = ((const struct planar_source *)source)->bands,
            step = ceil_div(CELL_SOURCE_BYTES / 8, bands * region_extent(&rows, ROW_AXIS));
    struct status status = status_ok();
    for (int64_t row = rows.start[ROW_AXIS - 1]; row < rows.stop[ROW_AXIS - 1] && !failed(status); row += step) {
        struct region part = region_with(&rows, ROW_AXIS - 1, row, min64(row + step, rows.stop[ROW_AXIS - 1]));
        struct region pixels = region_with(&part, LAST_AXIS, 0, bands);
        struct view from =
            view_dense(malloc((size_t)(region_cells(&pixels) * into->cell_size)), &pixels, into->cell_size);
        if (!failed(status = from.data ? interleaved->read(interleaved, &from) : status_no_memory()))
            view_copy(&to, &from, &part);
        free(from.data);
    }
    return status;
}

/* GDAL takes the last two axes for a map's rows and columns, so interleaved bands go before them. */
static void begin_variable(struct netcdf_writer *writer, const struct file_plan *plan, const struct cell_source *cells)
{
    int row_axis, column_axis;
    *writer = (struct netcdf_writer){.plan = plan, .cells = cells};
    if (place_axes(json_object_get(plan->attributes, "geotiff"), &plan->info, &row_axis, &column_axis) &&
        row_axis == ROW_AXIS - 1 && column_axis == ROW_AXIS) {
        writer->planar = *plan;
        for (int axis = row_axis; axis < MAX_AXES; axis++) {
            int from = axis == row_axis ? LAST_AXIS : axis - 1;
            writer->planar.info.shape.extent[axis] = plan->info.shape.extent[from];
            writer->planar.chunk[axis] = plan->chunk[from];
            memcpy(writer->planar.info.dims[axis], plan->info.dims[from], DIM_NAME_SIZE);
        }
        writer->planar_cells = (struct planar_source){{.read = read_planar}, cells, plan->info.shape.extent[LAST_AXIS]};
        writer->plan = &writer->planar;
        writer->cells = &writer->planar_cells.base;
    }
    writer->dataset = cf_dataset(writer->plan, true, false);
}

struct status netcdf_write(const char *path, const struct file_plan *plan, const struct cell_source *cells)
{
    struct netcdf_writer writers[MOST_VARIABLES];
    size_t count = 0;
    do {
        begin_variable(&writers[count++], plan, cells);
        cells = cells->next;
    } while ((plan = plan->next));
    struct status status = write_file(path, writers, count);
    for (size_t i = 0; i < count; i++) {
        json_decref(writers[i].dataset);
        free(writers[i].widened);
    }
    return status;
}
#endif
