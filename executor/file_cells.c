#include "executor/file_cells.h"

#include <stdlib.h>

static struct view host_twin(const struct view *cells)
{
    struct view host = view_dense(NULL, &cells->region, cells->cell_size);
    host.data = malloc((size_t)view_bytes(&host));
    return host;
}

struct status file_to_device(struct array_file *file, struct device *device, const struct view *cells)
{
    if (device->memory_kind == MEMORY_HOST)
        return file->format->read(file, cells);
    struct view host = host_twin(cells);
    struct status status = host.data ? file->format->read(file, &host) : status_no_memory();
    if (!failed(status))
        status = device->ops->copy(device, COPY_TO_DEVICE, &(struct copy){*cells, host}, 1);
    free(host.data);
    return status;
}

/* Inlined with a constant type, so that the common cases are tight loops. */
PORTABLE void remark_as(enum dtype dtype, struct conversion remarking, char *cells, int64_t count)
{
    int64_t unmarked = 0, size = dtype_size(dtype);
    remarking.from = remarking.to = dtype;
    for (int64_t i = 0; i < count; i++)
        cell_bits_put(cells, size, i, convert_cell(&remarking, cell_bits_at(cells, size, i), &unmarked));
}

static void remark(const struct conversion *remarking, const struct view *host)
{
    int64_t count = region_cells(&host->region);
    if (remarking->to == DTYPE_FLOAT32)
        remark_as(DTYPE_FLOAT32, *remarking, host->data, count);
    else if (remarking->to == DTYPE_FLOAT64)
        remark_as(DTYPE_FLOAT64, *remarking, host->data, count);
    else
        remark_as(remarking->to, *remarking, host->data, count);
}

struct status device_to_file(struct device *device, const struct view *cells, const struct conversion *remarking,
                             struct array_file *file)
{
    bool changes = conversion_changes_cells(remarking);
    if (device->memory_kind == MEMORY_HOST && !changes)
        return file->format->write(file, cells);
    struct view host = host_twin(cells);
    if (!host.data)
        return status_no_memory();
    struct status status = device->ops->copy(device, COPY_TO_HOST, &(struct copy){host, *cells}, 1);
    if (!failed(status) && changes)
        remark(remarking, &host);
    if (!failed(status))
        status = file->format->write(file, &host);
    free(host.data);
    return status;
}
