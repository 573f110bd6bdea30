/* netCDF-C hides what it cannot read of a plain HDF5 file, so that is copied as it is, and changed through HDF5. */
#include "formats/netcdf/library.h"
#include "formats/netcdf/merge.h"

#ifdef HALOD_READS_NETCDF
#include <fcntl.h>
#include <hdf5.h>
#include <stdlib.h>

enum { COPY_BYTES = 8 << 20 };

static bool is_bare_dimension(hid_t dataset)
{
    static const char words[] = "This is a netCDF dimension but not a netCDF variable";
    char name[256] = "";
    hid_t attribute = H5Aexists(dataset, "NAME") > 0 ? H5Aopen(dataset, "NAME", H5P_DEFAULT) : H5I_INVALID_HID;
    if (attribute < 0)
        return false;
    hid_t type = H5Aget_type(attribute);
    if (H5Aget_storage_size(attribute) < sizeof name && H5Tis_variable_str(type) == 0)
        H5Aread(attribute, type, name);
    H5Tclose(type);
    H5Aclose(attribute);
    return strncmp(name, words, strlen(words)) == 0;
}

static herr_t count_link(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    (void)link;
    struct hdf5_census *census = context;
    merge_progress(0);
    hid_t object = H5Oopen(group, name, H5P_DEFAULT);
    if (object < 0)
        return -1;
    if (H5Iget_type(object) == H5I_DATASET) {
        census->datasets += !is_bare_dimension(object);
        census->has_dimension_scales |= H5Aexists(object, "REFERENCE_LIST") > 0;
    }
    return H5Oclose(object);
}

struct status hdf5_take_census(const char *path, struct hdf5_census *census)
{
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file < 0 || H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, count_link, census) < 0 || H5Fclose(file) < 0)
        return status_error(STATUS_INVALID_ARGUMENT, "it is corrupt");
    return status_ok();
}

struct status hdf5_copy_target(const struct byte_source *source, const char *path)
{
    struct file copy;
    char *buffer = malloc(COPY_BYTES);
    if (!buffer)
        return status_no_memory();
    struct status status = file_open_exact(path, O_WRONLY | O_CREAT | O_EXCL, &copy);
    for (int64_t at = 0; at < source->size && !failed(status); at += COPY_BYTES) {
        size_t size = (size_t)min64(COPY_BYTES, source->size - at);
        merge_progress(COPY_BYTES);
        if (!failed(status = file_read_at(&source->file, buffer, size, at)))
            status = file_write_at(&copy, buffer, size, at);
    }
    file_close(&copy);
    free(buffer);
    return status;
}

static herr_t copy_attribute(hid_t from, const char *name, const H5A_info_t *about, void *to)
{
    (void)about;
    if (find_name(NAMES("DIMENSION_LIST", "_Netcdf4Coordinates", "_Netcdf4Dimid"), name) >= 0)
        return 0;
    hid_t old = H5Aopen(from, name, H5P_DEFAULT), type = H5Aget_type(old), space = H5Aget_space(old);
    hid_t fresh = H5Acreate2(*(hid_t *)to, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    void *values = calloc((size_t)H5Sget_simple_extent_npoints(space) + 1, H5Tget_size(type));
    bool copied = values && H5Aread(old, type, values) >= 0 && H5Awrite(fresh, type, values) >= 0;
    free(values);
    return copied && H5Aclose(fresh) >= 0 && H5Aclose(old) >= 0 ? 0 : -1;
}

struct status hdf5_replace(const struct merge *merge, const char *dataset, const char *made)
{
    hid_t to = H5Fopen(merge->merged, H5F_ACC_RDWR, H5P_DEFAULT),
          from = H5Fopen(merge->made, H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t options = H5Pcreate(H5P_OBJECT_COPY), original = H5Dopen2(from, made, H5P_DEFAULT), copy;
    merge_progress(original < 0 ? 0 : (int64_t)H5Dget_storage_size(original));
    bool done = H5Pset_copy_object(options, H5O_COPY_WITHOUT_ATTR_FLAG) >= 0 &&
                (H5Lexists(to, dataset, H5P_DEFAULT) <= 0 || H5Ldelete(to, dataset, H5P_DEFAULT) >= 0) &&
                H5Ocopy(from, made, to, dataset, options, H5P_DEFAULT) >= 0 &&
                (copy = H5Dopen2(to, dataset, H5P_DEFAULT)) >= 0 &&
                H5Aiterate2(original, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, copy_attribute, &copy) >= 0 &&
                H5Dclose(copy) >= 0 && H5Dclose(original) >= 0 && H5Fclose(to) >= 0;
    return done ? status_ok() : status_error(STATUS_INVALID_ARGUMENT, "HDF5 cannot write \"%.100s\" into it", dataset);
}
#endif
