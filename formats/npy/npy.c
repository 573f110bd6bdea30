/* NumPy's .npy: a header, then the cells without gaps, so any region is a set of plain reads or writes. */
#include <fcntl.h>
#include <stdlib.h>

#include "core/array/grid.h"
#include "formats/cells.h"
#include "formats/format.h"
#include "formats/npy/header.h"
#include "os/files/file.h"

enum { REMOTE_CHUNK_BYTES = 4 << 20 };

struct npy_file {
    struct array_file base;
    struct npy_header header;
    struct byte_source *source;
    struct file draft;
};

static struct status read_header(struct npy_file *npy)
{
    char preamble[NPY_PREAMBLE_BYTES];
    int64_t header_size;
    struct status status = byte_source_read(npy->source, preamble, sizeof preamble, 0);
    if (!failed(status))
        status = npy_header_size(preamble, &header_size);
    if (failed(status))
        return status;
    char *bytes = malloc((size_t)header_size);
    status = bytes ? byte_source_read(npy->source, bytes, (size_t)header_size, 0) : status_no_memory();
    if (!failed(status))
        status = npy_header_parse(bytes, &npy->header);
    free(bytes);
    return failed(status) ? status : npy_check_length(&npy->header, npy->source->size);
}

static void close_npy(struct array_file *file)
{
    file_close(&((struct npy_file *)file)->draft);
    free(file);
}

static struct status hand_over(struct npy_file *npy, struct status status, struct array_file **out)
{
    npy->base.info = npy->header.info;
    if (failed(status))
        close_npy(&npy->base);
    else
        *out = &npy->base;
    return status;
}

/* Gives an object chunks, so that it is read in a few long runs, and not row by row. */
static void choose_chunks(struct npy_file *npy)
{
    const struct array_info *info = &npy->header.info;
    struct shape stored = npy->header.fortran_order ? shape_reversed(&info->shape) : info->shape;
    struct region whole = shape_region(&stored);
    struct grid runs = grid_of_chunks(&whole, REMOTE_CHUNK_BYTES / dtype_size(info->dtype));
    memcpy(stored.extent, runs.step, sizeof runs.step);
    if (npy->header.fortran_order)
        stored = shape_reversed(&stored);
    memcpy(npy->base.chunk, stored.extent, sizeof stored.extent);
}

static struct status open_npy(struct byte_source *source, const struct read_options *options, struct array_file **out)
{
    (void)options;
    struct npy_file *npy = calloc(1, sizeof *npy);
    if (!npy)
        return status_no_memory();
    npy->source = source;
    npy->draft.fd = -1;
    struct status status = read_header(npy);
    if (!failed(status) && source->object)
        choose_chunks(npy);
    return hand_over(npy, status, out);
}

static struct status open_npy_draft(const char *path, const struct file_plan *plan, struct array_file **out)
{
    struct npy_file *npy = calloc(1, sizeof *npy);
    if (!npy)
        return status_no_memory();
    char header[NPY_WRITTEN_HEADER];
    npy->header.info = plan->info;
    npy->header.size = (int64_t)npy_header_format(&plan->info.shape, plan->info.dtype, header);
    return hand_over(npy, file_open_exact(path, O_WRONLY, &npy->draft), out);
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
        status = writing ? file_write_at(&npy->draft, walk.to, size, offset)
                         : byte_source_read(npy->source, walk.to, size, offset);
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
        struct view transposed = view_reversed(&stored, ndim);
        view_copy(into, &transposed, &into->region);
    }
    free(stored.data);
    return status;
}

static struct status read_npy_chunk(struct array_file *file, struct coder *coder, struct view *chunk)
{
    (void)coder;
    const struct npy_file *npy = (struct npy_file *)file;
    int reversed = npy->header.fortran_order ? (int)file->info.shape.ndim : 0;
    struct shape stored_shape = reversed ? shape_reversed(&file->info.shape) : file->info.shape;
    struct region whole = shape_region(&stored_shape), region = view_reversed(chunk, reversed).region;
    region = region_intersect(&region, &whole);
    struct view stored = view_dense(chunk->data, &region, chunk->cell_size);
    *chunk = view_reversed(&stored, reversed);
    return move_rows(npy, &stored_shape, &stored, false);
}

static struct status write_npy(struct array_file *file, const struct view *cells)
{
    const struct npy_file *npy = (struct npy_file *)file;
    const struct shape *shape = &file->info.shape;
    struct status status = move_rows(npy, shape, cells, true);
    /* Once the last block of these rows is written, the disk can flush them while the next rows are computed. */
    if (cells->region.stop[LAST_AXIS] == shape->extent[LAST_AXIS]) {
        struct region band = region_with(&cells->region, LAST_AXIS, 0, shape->extent[LAST_AXIS]);
        file_start_flush(&npy->draft, npy->header.size + shape_offset(shape, band.start) * cells->cell_size,
                         region_extent(&band, ROW_AXIS) * shape->extent[LAST_AXIS] * cells->cell_size);
    }
    return status;
}

static struct status create_npy(const char *path, const struct file_plan *plan)
{
    const struct array_info *info = &plan->info;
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

const struct format npy_format = {
    .name = "npy",
    .extensions = (const char *const[]){"npy", NULL},
    .recognises = npy_recognises,
    .open = open_npy,
    .read = read_npy,
    .read_chunk = read_npy_chunk,
    .write = write_npy,
    .close = close_npy,
    .create = create_npy,
    .open_draft = open_npy_draft,
};
