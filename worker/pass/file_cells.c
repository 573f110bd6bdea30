#include "worker/pass/file_cells.h"

#include <stdlib.h>

#include "formats/collection/collection.h"
#include "formats/io/io_pool.h"
#include "os/clock.h"

enum { BUDGET_FOR_EACH_THREAD = 32 << 20, SHARE_OF_LIMIT = 4, LEAST_BUDGET = 16 << 20 };

static int64_t file_budget(const struct device *device)
{
    int64_t wanted = max64(FILE_BUDGET_BYTES, (int64_t)io_pool_size() * BUDGET_FOR_EACH_THREAD);
    return max64(min64(wanted, device->memory_limit / SHARE_OF_LIMIT), LEAST_BUDGET);
}

/* An import is always a job's first step. */
static struct status blame_import(struct status status)
{
    return status.code == STATUS_RESOURCE_EXHAUSTED ? status : status_at("steps[0].uri", status);
}

struct status open_files(const struct run_command *command, const struct device *device, struct reader **import,
                         struct writer **export)
{
    const struct pass *pass = &command->pass;
    struct status status = status_ok();
    if (command->import.is_collection)
        status = blame_import(collection_open(&command->import, command->manifest.bytes, file_budget(device), import));
    else if (command->import.path[0])
        status = blame_import(reader_open(&command->import, false, file_budget(device), import));
    const struct array_info *found = *import ? &(*import)->file->info : NULL;
    if (found && (!shape_equal(&found->shape, &pass->shape) || found->dtype != pass->source.dtype))
        return status_error(STATUS_FAILED_PRECONDITION,
                            "\"%.250s\" has changed its shape or type since the job was queued; submit it again",
                            command->import.path);
    if (failed(status) || !command->export.path[0])
        return status;
    struct array_info info = {.shape = pass->shape, .dtype = pass_dtype(pass)};
    memcpy(info.dims, command->export.dims, sizeof info.dims);
    return writer_open(command->export.path, &(struct export_request){.target = &command->export, .info = &info},
                       file_budget(device), export);
}

struct status close_files(struct status status, struct reader *import, struct writer *export,
                          struct run_metrics *metrics)
{
    double started = clock_seconds();
    reader_close(import);
    if (export && !failed(status))
        status = writer_finish(export);
    writer_close(export);
    metrics->io_seconds += import || export ? clock_seconds() - started : 0;
    return status;
}

static struct view host_twin(const struct view *cells)
{
    struct view host = view_dense(NULL, &cells->region, cells->cell_size);
    host.data = malloc((size_t)view_bytes(&host));
    return host;
}

struct status file_to_device(struct reader *file, struct device *device, const struct view *cells)
{
    if (device->memory_kind == MEMORY_HOST)
        return blame_import(reader_read(file, cells));
    struct view host = host_twin(cells);
    struct status status = host.data ? blame_import(reader_read(file, &host)) : status_no_memory();
    if (!failed(status))
        status = device->ops->copy(device, COPY_TO_DEVICE, &(struct copy){*cells, host}, 1);
    free(host.data);
    return status;
}

struct status device_to_file(struct device *device, const struct view *cells, struct writer *file)
{
    if (device->memory_kind == MEMORY_HOST)
        return writer_write(file, cells);
    struct view host = host_twin(cells);
    if (!host.data)
        return status_no_memory();
    struct status status = device->ops->copy(device, COPY_TO_HOST, &(struct copy){host, *cells}, 1);
    if (!failed(status))
        status = writer_write(file, &host);
    free(host.data);
    return status;
}
