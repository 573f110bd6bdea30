/* Reading NetCDF 3 and 4, and the HDF5 files that netCDF-C takes for NetCDF-4, with the values that xarray gives. */
#include "formats/isolation.h"
#include "formats/netcdf/library.h"

#ifdef HALOD_READS_NETCDF
#include <stdlib.h>

#include "formats/netcdf/attributes.h"
#include "formats/netcdf/classic.h"
#include "formats/netcdf/hdf5.h"
#include "formats/netcdf/variables.h"
#include "os/file_alias.h"

enum { LEAST_CHUNK_BYTES = 4 << 10 };

/* netCDF-C opens them all in one call. */
static const double seconds_for_each_object = 0.002;

struct netcdf_file {
    struct array_file base;
    struct netcdf_variable variable;
    struct packing packing;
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
    if (made_up == ndim) /* By netCDF-C, for plain HDF5. */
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
    double bytes = (double)dtype_size(file->packing.stored);
    FOR_EACH_AXIS (axis)
        bytes *= (double)(chunk[axis] = (int64_t)lengths[axis]);
    struct status status = hdf5_chunks_open(alias, path, shape, file->packing.stored, chunk, &file->chunks);
    /* HDF5 is quicker at gathering tiny chunks. */
    if (bytes >= LEAST_CHUNK_BYTES ||
        (file->chunks && shape_cells(shape) < LEAST_CHUNK_BYTES * (int64_t)LEAST_CHUNK_BYTES / 8))
        memcpy(file->base.chunk, chunk, sizeof chunk);
    return status;
}

static struct status open_variable(struct netcdf_file *file, const char *alias, const struct read_options *options)
{
    struct array_info *info = &file->base.info;
    char path[VARIABLE_SIZE];
    json_t *attrs = NULL;
    int root, code = nc_open(alias, NC_NOWRITE, &root);
    if (code)
        return netcdf_read_status(code);
    struct status status = netcdf_choose_variable(root, options->variable, &file->variable, path);
    if (!failed(status))
        status = netcdf_read_packing(file->variable, &file->packing, &attrs);
    info->dtype = file->packing.dtype;
    info->nodata = file->packing.nodata;
    const char *meant = json_string_value(json_object_get(attrs, "dtype"));
    if (meant && strcmp(meant, "bool") == 0 && info->dtype == DTYPE_INT8) {
        info->dtype = DTYPE_BOOL;
        json_object_del(attrs, "dtype");
    }
    if (!failed(status))
        status = read_axes(file->variable, path, info);
    if (!failed(status))
        status = open_chunks(file, alias, path);
    if (!failed(status) && options->describe)
        file->base.attributes = netcdf_describe(root, file->variable, info, attrs);
    json_decref(attrs);
    return status;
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

static struct status read_stored(const struct netcdf_file *file, const struct view *stored)
{
    size_t start[MAX_AXES], count[MAX_AXES];
    FOR_EACH_AXIS (axis) {
        start[axis] = (size_t)stored->region.start[axis];
        count[axis] = (size_t)region_extent(&stored->region, axis);
    }
    int first = shape_first_axis(&file->base.info.shape);
    return netcdf_read_status(
        nc_get_vara(file->variable.group, file->variable.id, start + first, count + first, stored->data));
}

static struct status read_netcdf(struct array_file *base, const struct view *into)
{
    const struct netcdf_file *file = (struct netcdf_file *)base;
    struct view stored = view_dense(NULL, &into->region, dtype_size(file->packing.stored));
    stored.data = malloc((size_t)view_bytes(&stored));
    struct status status = stored.data ? read_stored(file, &stored) : status_no_memory();
    if (!failed(status))
        packing_unpack(&file->packing, into, &stored);
    free(stored.data);
    return status;
}

static struct status read_netcdf_chunk(struct array_file *base, struct coder *coder, struct view *chunk)
{
    const struct netcdf_file *file = (struct netcdf_file *)base;
    if (!file->chunks) {
        struct region whole = shape_region(&base->info.shape), inside = region_intersect(&whole, &chunk->region);
        struct view part = view_part(chunk, &inside);
        return read_netcdf(base, &part);
    }
    struct view stored = view_dense(chunk->data, &chunk->region, dtype_size(file->packing.stored));
    if (stored.cell_size != chunk->cell_size && !(stored.data = coder_buffer(coder, 0, (size_t)view_bytes(&stored))))
        return status_no_memory();
    struct status status = hdf5_chunks_read(file->chunks, coder, &stored);
    if (!failed(status))
        packing_unpack(&file->packing, chunk, &stored);
    return status;
}
#endif

const struct format netcdf_reader = {
    .name = "NetCDF or HDF5",
#ifdef HALOD_READS_NETCDF
    .open = open_netcdf,
    .read = read_netcdf,
    .read_chunk = read_netcdf_chunk,
#endif
};
