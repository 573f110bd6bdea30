#include "formats/netcdf/hdf5.h"

#ifdef HALOD_READS_NETCDF
#include <hdf5.h>
#include <stdlib.h>

#include "formats/cells.h"
#include "formats/read/in_helper.h"

enum { DEEPEST_GROUP = 32, MOST_OBJECTS = 200000, FILTER_ZSTD = 32015 };
enum { COMPRESSED_BUFFER = 1, SHUFFLED_BUFFER };

struct hdf5_chunks {
    hid_t dataset;
    int ndim;
    /* Bits in a chunk's mask of skipped filters; 0 if there is no such filter. */
    uint32_t shuffle_bit, compression_bit;
    enum compression compression;
    bool swapped;
    union cell fill;
};

static herr_t keep_cause(unsigned depth, const H5E_error2_t *error, void *cause)
{
    if (depth == 0 && error->desc)
        text_copy(cause, sizeof(struct short_text), error->desc);
    return 0;
}

/* The error for the HDF5 call that has just failed. */
static struct status corrupt(void)
{
    struct short_text cause = {"HDF5 gives no reason"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_cause, cause.text);
    return status_error(STATUS_INVALID_ARGUMENT, "the HDF5 or NetCDF-4 file is %s: %s",
                        strstr(cause.text, "truncated") ? "cut short" : "corrupt", cause.text);
}

struct traversal {
    struct status status;
    int depth, objects;
};

static struct status leads_out(const char *name, const char *how)
{
    return status_error(
        STATUS_INVALID_ARGUMENT,
        "\"%.100s\" in the HDF5 file %s, and halod follows no file to another; copy the data into one file", name, how);
}

static struct status check_dataset(hid_t dataset, const char *name)
{
    hid_t properties = H5Dget_create_plist(dataset);
    if (properties < 0)
        return corrupt();
    struct status status = H5Pget_layout(properties) == H5D_VIRTUAL ? leads_out(name, "is a virtual dataset")
                           : H5Pget_external_count(properties) != 0 ? leads_out(name, "has external storage")
                                                                    : status_ok();
    H5Pclose(properties);
    return status;
}

static bool admit(struct traversal *traversal, const char *name, const H5L_info_t *link)
{
    isolated_progress(0);
    if (link->type != H5L_TYPE_HARD && link->type != H5L_TYPE_SOFT)
        traversal->status = leads_out(name, "is an external link");
    else if (traversal->depth == DEEPEST_GROUP || ++traversal->objects > MOST_OBJECTS)
        traversal->status = status_error(
            STATUS_INVALID_ARGUMENT,
            "the HDF5 file has a group that contains itself, or passes the limits of %d levels and %d objects",
            DEEPEST_GROUP, MOST_OBJECTS);
    return !failed(traversal->status);
}

/* Follows every link, as netCDF-C will. */
static herr_t visit(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    struct traversal *traversal = context;
    if (!admit(traversal, name, link))
        return 1;
    hid_t object = H5Oopen(group, name, H5P_DEFAULT);
    if (object < 0)
        traversal->status = corrupt();
    else if (H5Iget_type(object) == H5I_DATASET)
        traversal->status = check_dataset(object, name);
    else if (H5Iget_type(object) == H5I_GROUP) {
        traversal->depth++;
        if (H5Literate(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, visit, traversal) < 0)
            traversal->status = corrupt();
        traversal->depth--;
    }
    if (object >= 0)
        H5Oclose(object);
    return failed(traversal->status);
}

static herr_t refuse_external(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    (void)group;
    return !admit(context, name, link);
}

struct status hdf5_check(const char *path, int64_t *objects)
{
    struct traversal first = {0}, traversal = {0};
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file < 0)
        return corrupt();
    /* A soft link may lead through an external one, so those are found first, by a traversal that follows neither
     * kind. */
    if (H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, refuse_external, &first) < 0 ||
        (!failed(first.status) && H5Literate(file, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, visit, &traversal) < 0))
        traversal.status = corrupt();
    H5Fclose(file);
    *objects = traversal.objects;
    return failed(first.status) ? first.status : traversal.status;
}

/* Whether the cells are those of `dtype`, but for the order of their bytes. */
static bool has_plain_cells(struct hdf5_chunks *chunks, hid_t properties, enum dtype dtype)
{
    hid_t stored = H5Dget_type(chunks->dataset), native = H5Tget_native_type(stored, H5T_DIR_ASCEND);
    H5D_fill_value_t fill = H5D_FILL_VALUE_ERROR;
    chunks->swapped = H5Tget_order(stored) == H5T_ORDER_BE;
    bool plain = H5Tget_size(stored) == (size_t)dtype_size(dtype) && H5Tget_size(native) == H5Tget_size(stored) &&
                 H5Pfill_value_defined(properties, &fill) >= 0 &&
                 (fill == H5D_FILL_VALUE_UNDEFINED || H5Pget_fill_value(properties, native, &chunks->fill) >= 0) &&
                 H5Tset_order(native, H5Tget_order(stored)) >= 0 && H5Tequal(native, stored) > 0;
    H5Tclose(native);
    H5Tclose(stored);
    return plain;
}

/* Along an unlimited dimension, a dataset may be shorter than its variable. */
static bool has_grid(const struct hdf5_chunks *chunks, hid_t properties, const struct shape *shape,
                     const int64_t *chunk)
{
    hsize_t extents[H5S_MAX_RANK], steps[H5S_MAX_RANK];
    hid_t space = H5Dget_space(chunks->dataset);
    bool same = H5Sget_simple_extent_dims(space, extents, NULL) == chunks->ndim &&
                H5Pget_chunk(properties, H5S_MAX_RANK, steps) == chunks->ndim;
    for (int i = 0, axis = shape_first_axis(shape); same && i < chunks->ndim; i++, axis++)
        same = extents[i] == (hsize_t)shape->extent[axis] && steps[i] == (hsize_t)chunk[axis];
    H5Sclose(space);
    unsigned options = 0;
    return same && H5Pget_chunk_opts(properties, &options) >= 0 && options == 0;
}

static struct status read_filters(struct hdf5_chunks *chunks, hid_t properties, bool *ours)
{
    struct status for_hdf5 = status_ok();
    for (int i = 0, count = H5Pget_nfilters(properties); i < count; i++) {
        char name[40] = "";
        H5Z_filter_t filter = H5Pget_filter2(properties, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
        enum compression compression = filter == FILTER_ZSTD ? COMPRESSION_ZSTD : COMPRESSION_ZLIB;
        if (filter == H5Z_FILTER_SHUFFLE && i == 0) {
            chunks->shuffle_bit = 1;
        } else if ((filter == H5Z_FILTER_DEFLATE || filter == FILTER_ZSTD) && i == (int)chunks->shuffle_bit &&
                   !failed(compression_check(compression))) {
            chunks->compression_bit = 1U << i;
            chunks->compression = compression;
        } else {
            *ours = false;
        }
        if (H5Zfilter_avail(filter) <= 0)
            for_hdf5 = status_error(STATUS_INVALID_ARGUMENT,
                                    "the variable needs HDF5's filter %d (%s), which is not installed; save it with "
                                    "Deflate, or set HDF5_PLUGIN_PATH",
                                    filter, name);
    }
    return *ours ? status_ok() : for_hdf5;
}

struct status hdf5_chunks_open(const char *path, const char *dataset, const struct shape *shape, enum dtype dtype,
                               const int64_t chunk[MAX_AXES], struct hdf5_chunks **out)
{
    struct hdf5_chunks *chunks = calloc(1, sizeof *chunks);
    if (!chunks)
        return status_no_memory();
    chunks->ndim = (int)shape->ndim;
    chunks->dataset = H5Dopen2(H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT), dataset, H5P_DEFAULT);
    hid_t properties = H5Dget_create_plist(chunks->dataset);
    bool ours =
        properties >= 0 && has_grid(chunks, properties, shape, chunk) && has_plain_cells(chunks, properties, dtype);
    struct status status = read_filters(chunks, properties, &ours);
    H5Pclose(properties);
    if (ours)
        *out = chunks;
    else
        free(chunks);
    return status;
}

/* Reads a chunk's raw bytes. `*size` is 0 for a chunk that was never written. */
static struct status fetch(const struct hdf5_chunks *chunks, struct coder *coder, const struct view *chunk,
                           void **bytes, hsize_t *size, uint32_t *skipped)
{
    hsize_t start[MAX_AXES];
    for (int i = 0; i < chunks->ndim; i++)
        start[i] = (hsize_t)chunk->region.start[MAX_AXES - chunks->ndim + i];
    if (H5Dget_chunk_storage_size(chunks->dataset, start, size) < 0) {
        /* HDF5 reports an absent chunk as it does a broken index. */
        struct status status = corrupt();
        *size = 0;
        return strstr(status.message, "not allocated") ? status_ok() : status;
    }
    if (*size > 2 * (hsize_t)view_bytes(chunk) + (1 << 20))
        return status_error(STATUS_INVALID_ARGUMENT,
                            "the HDF5 or NetCDF-4 file is corrupt: a chunk is far larger than its cells");
    if (*size > 0 && !(*bytes = coder_buffer(coder, COMPRESSED_BUFFER, *size)))
        return status_no_memory();
    return *size == 0 || H5Dread_chunk(chunks->dataset, H5P_DEFAULT, start, skipped, *bytes) >= 0 ? status_ok()
                                                                                                  : corrupt();
}

struct status hdf5_chunks_read(const struct hdf5_chunks *chunks, struct coder *coder, const struct view *chunk)
{
    void *bytes = NULL;
    hsize_t size = 0;
    uint32_t skipped = 0;
    struct status status = fetch(chunks, coder, chunk, &bytes, &size, &skipped);
    if (failed(status))
        return status;
    if (!bytes) {
        view_fill(chunk, &chunk->region, &chunks->fill);
        return status;
    }
    size_t wanted = (size_t)view_bytes(chunk), produced = size;
    bool shuffled = (chunks->shuffle_bit & ~skipped) && chunk->cell_size > 1;
    void *plain = shuffled ? coder_buffer(coder, SHUFFLED_BUFFER, wanted) : chunk->data;
    if (!plain)
        return status_no_memory();
    if (chunks->compression_bit & ~skipped)
        status = coder_decompress(coder, chunks->compression, bytes, size, plain, wanted, &produced);
    else if (size == wanted)
        memcpy(plain, bytes, wanted);
    if (!failed(status) && produced != wanted)
        status = status_error(STATUS_INVALID_ARGUMENT, "it holds %zu bytes of %zu", produced, wanted);
    if (failed(status))
        return status_error(status.code, "a chunk of the HDF5 or NetCDF-4 file is corrupt: %s", status.message);
    if (shuffled)
        unshuffle_bytes(chunk->data, plain, region_cells(&chunk->region), chunk->cell_size);
    if (chunks->swapped)
        swap_byte_order(chunk->data, region_cells(&chunk->region), chunk->cell_size);
    return status;
}
#endif
