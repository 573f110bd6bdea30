/* Reading NetCDF 3 and 4, and the HDF5 files that netCDF-C takes for NetCDF-4, with the values that xarray gives. */
#include "formats/netcdf/library.h"
#include "formats/read/in_helper.h"
#include "formats/read/isolation.h"

#ifdef HALOD_READS_NETCDF
#include <netcdf_filter.h>
#include <stdlib.h>

#include "formats/netcdf/attributes.h"
#include "formats/netcdf/classic.h"
#include "formats/netcdf/hdf5.h"
#include "formats/netcdf/variables.h"
#include "os/files/file_alias.h"

enum { LEAST_CHUNK_BYTES = 4 << 10 };

/* netCDF-C opens all of a file's objects in one call, so the time limit grows with their number. */
static const double seconds_for_each_object = 0.002;

struct netcdf_file {
    struct array_file base;
    struct netcdf_variable variable;
    struct hdf5_chunks *chunks;
};

static struct status read_axes(struct netcdf_variable variable, const char *path, struct array_info *info)
{
    int ndim = 0, dimensions[MAX_AXES], code = nc_inq_varndims(variable.group, variable.id, &ndim), made_up = 0;
    if (ndim > MAX_AXES)
        return status_invalid("variable", "\"%s\" has %d axes; the limit is %d", path, ndim, MAX_AXES);
    info->shape = shape_make(ndim, (int64_t[]){1, 1, 1, 1, 1});
    code = code ? code : nc_inq_vardimid(variable.group, variable.id, dimensions);
    for (int i = 0, axis = MAX_AXES - ndim; i < ndim && !code; i++, axis++) {
        char name[NC_MAX_NAME + 1] = "";
        size_t length = 0;
        code = nc_inq_dim(variable.group, dimensions[i], name, &length);
        info->shape.extent[axis] = length > MAX_ARRAY_BYTES ? MAX_ARRAY_BYTES + 1 : (int64_t)length;
        text_copy(info->dims[axis], DIM_NAME_SIZE - 2, *name ? name : "dim");
        text_make_utf8(info->dims[axis]);
        for (int earlier = axis - i; earlier < axis; earlier++)
            if (strcmp(info->dims[earlier], info->dims[axis]) == 0)
                text_append(info->dims[axis], DIM_NAME_SIZE, "_%d", i);
        made_up += strncmp(name, "phony_dim_", 10) == 0;
    }
    if (made_up == ndim) /* netCDF-C makes up such names for plain HDF5. */
        memset(info->dims, 0, sizeof info->dims);
    return code ? netcdf_read_status(code) : array_size_check(&info->shape, info->dtype);
}

static struct status open_chunks(struct netcdf_file *file, const char *alias, const char *path)
{
    const struct shape *shape = &file->base.info.shape;
    size_t lengths[MAX_AXES] = {1, 1, 1, 1, 1};
    int storage, code = nc_inq_var_chunking(file->variable.group, file->variable.id, &storage,
                                            lengths + shape_first_axis(shape));
    if (code || storage != NC_CHUNKED)
        return netcdf_read_status(code);
    int64_t chunk[MAX_AXES];
    double bytes = (double)dtype_size(file->base.info.dtype);
    FOR_EACH_AXIS (axis)
        bytes *= (double)(chunk[axis] = (int64_t)lengths[axis]);
    struct status status = hdf5_chunks_open(alias, path, shape, file->base.packing.stored, chunk, &file->chunks);
    /* HDF5 is quicker at gathering tiny chunks. */
    if (bytes >= LEAST_CHUNK_BYTES ||
        (file->chunks && shape_cells(shape) < LEAST_CHUNK_BYTES * (int64_t)LEAST_CHUNK_BYTES / 8))
        memcpy(file->base.chunk, chunk, sizeof chunk);
    return status;
}

/* Adds NetCDF's default fill value as a marker, since cells that were never written have it. Bytes are exempt, having
 * too few values to spare one. True if the cells stay integers with this marker, as they do in xarray. */
static bool add_default_fill(struct netcdf_variable variable, struct packing *packing)
{
    union cell fill = {0};
    int no_fill = true;
    nc_type type = NC_NAT;
    nc_inq_vartype(variable.group, variable.id, &type);
    if (dtype_size(packing->stored) == 1 || type != netcdf_type(packing->stored) ||
        nc_inq_attid(variable.group, variable.id, "_FillValue", &(int){0}) == NC_NOERR ||
        nc_inq_var_fill(variable.group, variable.id, &no_fill, &fill) != NC_NOERR || no_fill)
        return false;
    bool stays = !packing_changes_cells(packing) && !dtype_is_float(packing->stored);
    packing->nodata.set = true; /* Keeps the fill value from becoming an export's marker. */
    packing_add_marker(packing, cell_text(packing->stored, fill.u64).text);
    if (stays)
        packing_keep_stored(packing);
    return stays;
}

/* Whether the variable has any filter but shuffle and Fletcher-32, which make nothing smaller. */
static bool is_compressed(struct netcdf_variable variable)
{
    size_t filters = 0;
    int shuffled = 0, summed = 0;
    nc_inq_var_filter_ids(variable.group, variable.id, &filters, NULL);
    nc_inq_var_deflate(variable.group, variable.id, &shuffled, NULL, NULL);
    nc_inq_var_fletcher32(variable.group, variable.id, &summed);
    return filters > (size_t)shuffled + (size_t)summed;
}

static struct status open_variable(struct netcdf_file *file, const char *alias, const struct read_options *options)
{
    struct array_info *info = &file->base.info;
    struct packing *packing = &file->base.packing;
    char path[VARIABLE_SIZE];
    json_t *attrs = NULL;
    int root, code = nc_open(alias, NC_NOWRITE, &root);
    if (code)
        return netcdf_read_status(code);
    struct status status = netcdf_choose_variable(root, options->variable, &file->variable, path);
    if (!failed(status))
        status = netcdf_read_packing(file->variable, packing, &attrs);
    if (strcmp(JSON_TEXT(attrs, "dtype"), "bool") == 0 && packing->dtype == DTYPE_INT8) {
        *packing = packing_none(DTYPE_BOOL);
        json_object_del(attrs, "dtype");
    }
    info->dtype = packing->stored;
    file->base.is_packed = true;
    if (!failed(status))
        status = read_axes(file->variable, path, info);
    if (!failed(status))
        status = open_chunks(file, alias, path);
    bool by_default = !failed(status) && array_has_dims(info) && add_default_fill(file->variable, packing);
    if (!failed(status) && options->describe)
        status = netcdf_describe(root, file->variable, info, attrs, &file->base.attributes);
    json_object_set_new(file->base.attributes, "default_fill", by_default ? json_true() : NULL);
    if (!failed(status) && is_compressed(file->variable))
        json_object_set_new(file->base.attributes, "compressed", json_true());
    json_decref(attrs);
    return status;
}

static void preload_netcdf(void)
{
    netcdf_prepare();
    nc_initialize();
}

static struct status open_netcdf(struct byte_source *source, const struct read_options *options,
                                 struct array_file **out)
{
    struct netcdf_file *file = calloc(1, sizeof *file);
    if (!file)
        return status_no_memory();
    struct short_text alias = file_alias(&source->file);
    char head[4];
    int64_t objects = 0;
    netcdf_prepare();
    struct status status = byte_source_read(source, head, sizeof head, 0);
    if (!failed(status) && netcdf_is_classic(head)) {
        isolated_progress(INFINITY); /* The check cannot spin, and nor can netCDF-C on a header that passes it. */
        status = netcdf_classic_check(source);
    } else if (!failed(status)) {
        status = hdf5_check(alias.text, &objects);
        isolated_progress((double)objects * seconds_for_each_object);
    }
    if (!failed(status))
        status = open_variable(file, alias.text, options);
    *out = &file->base;
    return status;
}

static struct status read_netcdf(struct array_file *base, const struct view *into)
{
    const struct netcdf_file *file = (struct netcdf_file *)base;
    size_t start[MAX_AXES], count[MAX_AXES];
    FOR_EACH_AXIS (axis) {
        start[axis] = (size_t)into->region.start[axis];
        count[axis] = (size_t)region_extent(&into->region, axis);
    }
    int first = shape_first_axis(&base->info.shape);
    return netcdf_read_status(
        nc_get_vara(file->variable.group, file->variable.id, start + first, count + first, into->data));
}

static struct status read_netcdf_chunk(struct array_file *base, struct coder *coder, struct view *chunk)
{
    const struct netcdf_file *file = (struct netcdf_file *)base;
    return file->chunks ? hdf5_chunks_read(file->chunks, coder, chunk)
                        : isolated_read_part(base, coder, chunk, read_netcdf);
}
#endif

const struct format netcdf_reader = {
    .name = "NetCDF or HDF5",
#ifdef HALOD_READS_NETCDF
    .preload = preload_netcdf,
    .open = open_netcdf,
    .read = read_netcdf,
    .read_chunk = read_netcdf_chunk,
#endif
};
