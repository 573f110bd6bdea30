/* NumPy's .npy: a header, then the cells without gaps, so any region is a set of plain reads or writes. */
#include <fcntl.h>
#include <stdlib.h>

#include "formats/format.h"
#include "formats/npy_header.h"
#include "os/file.h"

struct npy_file {
    struct array_file base;
    struct npy_header header;
    struct file file;
};

static struct status read_header(struct npy_file *npy)
{
    char preamble[NPY_PREAMBLE_BYTES];
    int64_t header_size, size;
    struct status status = file_read_at(&npy->file, preamble, sizeof preamble, 0);
    if (!failed(status))
        status = npy_header_size(preamble, &header_size);
    if (failed(status))
        return status;
    char *bytes = malloc((size_t)header_size);
    status = bytes ? file_read_at(&npy->file, bytes, (size_t)header_size, 0) : status_no_memory();
    if (!failed(status))
        status = npy_header_parse(bytes, &npy->header);
    free(bytes);
    if (!failed(status))
        status = file_size(&npy->file, &size);
    return failed(status) ? status : npy_check_length(&npy->header, size);
}

static void close_npy(struct array_file *file)
{
    file_close(&((struct npy_file *)file)->file);
    free(file);
}

static struct status open_npy(const char *path, bool for_writing, struct array_file **out)
{
    struct npy_file *npy = calloc(1, sizeof *npy);
    if (!npy)
        return status_no_memory();
    struct status status = file_open_exact(path, for_writing ? O_RDWR : O_RDONLY, &npy->file);
    if (!failed(status))
        status = read_header(npy);
    npy->base = (struct array_file){&npy_format, npy->header.info};
    if (failed(status))
        close_npy(&npy->base);
    else
        *out = &npy->base;
    return status;
}

/* `cells` and `shape` are in the file's own order of axes. */
static struct status move_rows(const struct npy_file *npy, const struct shape *shape, const struct view *cells,
                               bool writing)
{
    struct view offsets = view_of_offsets(shape);
    struct row_walk walk;
    struct status status;
    row_walk_begin(&walk, cells, &offsets, &cells->region);
    do {
        size_t size = (size_t)(walk.length * cells->cell_size);
        int64_t offset = npy->header.size + walk.from_offset * cells->cell_size;
        status = writing ? file_write_at(&npy->file, walk.to, size, offset)
                         : file_read_at(&npy->file, walk.to, size, offset);
        if (!writing && npy->header.big_endian)
            swap_byte_order(walk.to, walk.length, cells->cell_size);
    } while (!failed(status) && row_walk_next(&walk));
    return status;
}

static struct status read_npy(struct array_file *file, const struct view *into)
{
    const struct npy_file *npy = (struct npy_file *)file;
    if (!npy->header.fortran_order)
        return move_rows(npy, &file->info.shape, into, false);
    int ndim = (int)file->info.shape.ndim;
    struct shape stored_shape = shape_reversed(&file->info.shape);
    struct region stored_region = view_reversed(into, ndim).region;
    struct view stored = view_pitched(NULL, &stored_region, into->cell_size);
    stored.data = malloc((size_t)view_bytes(&stored));
    struct status status = stored.data ? move_rows(npy, &stored_shape, &stored, false) : status_no_memory();
    if (!failed(status)) {
        struct view turned = view_reversed(&stored, ndim);
        view_copy(into, &turned, &into->region);
    }
    free(stored.data);
    return status;
}

static struct status write_npy(struct array_file *file, const struct view *cells)
{
    const struct npy_file *npy = (struct npy_file *)file;
    const struct shape *shape = &file->info.shape;
    struct status status = move_rows(npy, shape, cells, true);
    /* With a band's last block in, the disk can start on the band while the next one is computed. */
    if (cells->region.stop[LAST_AXIS] == shape->extent[LAST_AXIS]) {
        struct region band = region_with(&cells->region, LAST_AXIS, 0, shape->extent[LAST_AXIS]);
        file_start_flush(&npy->file, npy->header.size + shape_offset(shape, band.start) * cells->cell_size,
                         region_extent(&band, ROW_AXIS) * shape->extent[LAST_AXIS] * cells->cell_size);
    }
    return status;
}

static struct status create_npy(const char *path, const struct array_info *info)
{
    char header[NPY_WRITTEN_HEADER];
    size_t size = npy_header_format(&info->shape, info->dtype, header);
    struct file file;
    struct status status = file_open_exact(path, O_WRONLY | O_CREAT | O_EXCL, &file);
    if (!failed(status))
        status = file_reserve(&file, (int64_t)size + shape_cells(&info->shape) * dtype_size(info->dtype));
    if (!failed(status))
        status = file_write_at(&file, header, size, 0);
    file_close(&file);
    return status;
}

static struct status complete_npy(const char *path)
{
    struct file file;
    struct status status = file_open_exact(path, O_WRONLY, &file);
    if (!failed(status))
        status = file_sync(&file);
    file_close(&file);
    return status;
}

const struct format npy_format = {
    .name = "npy",
    .extensions = (const char *const[]){"npy", NULL},
    .recognises = npy_recognises,
    .open = open_npy,
    .read = read_npy,
    .write = write_npy,
    .close = close_npy,
    .create = create_npy,
    .complete = complete_npy,
};
