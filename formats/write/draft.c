#include "formats/write/draft.h"

#include <stdlib.h>

#include "core/meaning/attributes.h"
#include "formats/cells.h"
#include "formats/io/cancel_token.h"
#include "formats/read/reader.h"

/* A draft's paths and plans. For a format with write_whole, the workers write npy files, which the server then
 * converts. */
struct drafting {
    const struct format *format, *written_as;
    struct file_plan plan, later_plans[MOST_VARIABLES - 1];
    char path[PATH_MAX];
};

static struct file_plan plan_of(const struct export_request *request, const struct format *format)
{
    const struct file_ref *target = request->target;
    struct file_plan plan = {.format = format,
                             .as_ome = target->as_ome,
                             .info = *request->info,
                             .attributes = request->attributes,
                             .variable = target->variable[0] ? target->variable : NULL,
                             .pyramid = target->pyramid,
                             .history = request->history};
    plan.info.nodata = target->nodata;
    if (format->compressions)
        plan.compression = target->compression[0] ? target->compression : format->compressions[0];
    memcpy(plan.chunk, target->chunks, sizeof plan.chunk);
    memcpy(plan.shard, target->shards, sizeof plan.shard);
    return plan;
}

static struct status prepare(const char *draft, const struct export_request *request, struct drafting *drafting)
{
    struct status status = format_named(request->target->format, &drafting->format);
    if (failed(status))
        return status;
    drafting->written_as = drafting->format->write_whole ? &npy_format : drafting->format;
    drafting->plan = plan_of(request, drafting->format);
    for (struct file_plan *last = &drafting->plan, *plan = drafting->later_plans; (request = request->next);) {
        *plan = plan_of(request, drafting->format);
        last->next = plan;
        last = plan++;
    }
    return path_join(draft, "file", drafting->path);
}

static struct status written_path(const struct drafting *drafting, int variable, char path[PATH_MAX])
{
    struct short_text name = {"file"};
    char draft[PATH_MAX];
    if (drafting->format->write_whole)
        snprintf(name.text, sizeof name.text, "cells-%d", variable);
    path_split(drafting->path, draft);
    return path_join(draft, name.text, path);
}

/* Whether the cells are class labels, which a pyramid must not average. */
static bool holds_classes(const struct array_info *info, const json_t *attributes)
{
    return info->dtype == DTYPE_BOOL || json_object_get(attributes, "palette") ||
           JSON_AT(attributes, "attrs", "flag_values") || JSON_AT(attributes, "attrs", "flag_masks") ||
           (JSON_AT(attributes, "ome", "rest", "image-label") && !dtype_is_float(info->dtype));
}

struct status draft_choose(struct file_ref *target, const struct array_info *info, const json_t *attributes)
{
    const struct format *format = NULL;
    struct status status = format_named(target->format, &format);
    if (!format)
        return status;
    if (!target->compression[0] && format == &netcdf_format && json_object_get(attributes, "compressed"))
        text_copy(target->compression, sizeof target->compression, "deflate");
    struct file_plan plan = plan_of(&(struct export_request){target, info, attributes, NULL, NULL}, format);
    struct pyramid usual = format->pyramid ? format->pyramid(&plan) : (struct pyramid){0}, *own = &target->pyramid;
    if (usual.levels == 0 && (own->levels > 1 || own->resampling))
        return status_invalid(own->resampling ? "resampling" : "levels",
                              "only a COG, and OME-Zarr of time, channels and two or three axes of space, have "
                              "levels; set format to cog, or end the name in .ome.zarr");
    own->row_axis = usual.row_axis;
    own->levels = usual.levels == 0 ? 1
                  : own->levels     ? (int)min64(own->levels, pyramid_down_to(&info->shape, own->row_axis, 1).levels)
                                    : usual.levels;
    if (!own->resampling)
        own->resampling = holds_classes(info, attributes) ? RESAMPLING_MODE : RESAMPLING_MEAN;
    return status;
}

struct status draft_check(const struct export_request *request)
{
    struct drafting drafting;
    struct status status = prepare("", request, &drafting);
    if (failed(status))
        return status;
    const struct format *format = drafting.format;
    const char *compression = request->target->compression;
    if (!format->extensions[0])
        return status_invalid("format", "halod only reads %s; export as tiff", format->name);
    if (compression[0] && !format->compressions)
        return status_invalid("compression", "halod does not compress %s; leave out compression", format->name);
    if (compression[0] && find_name(format->compressions, compression) < 0)
        return status_invalid("compression", "halod does not write %s with \"%s\"; use %s", format->name, compression,
                              format_choices(format->compressions).text);
    if (drafting.plan.chunk[LAST_AXIS] && !format->has_chunks)
        return status_invalid("chunks", "%s has no chunks; leave out chunks", format->name);
    if (drafting.plan.shard[LAST_AXIS] && !format->has_shards)
        return status_invalid("shards", "%s has no shards; leave out shards, or use Zarr version 3", format->name);
    if (drafting.plan.variable && !format->has_variables)
        return status_invalid("variable", "a %s file holds one array without a name; leave out variable", format->name);
    return format->check ? format->check(&drafting.plan) : status;
}

struct status draft_create(const char *draft, const struct export_request *request)
{
    struct drafting drafting;
    char path[PATH_MAX];
    struct status status = prepare(draft, request, &drafting);
    if (failed(status) || !drafting.format->write_whole)
        return failed(status) ? status : drafting.format->create(drafting.path, &drafting.plan);
    for (const struct file_plan *plan = &drafting.plan; request && !failed(status);
         plan = plan->next, request = request->next)
        if (!failed(status = written_path(&drafting, request->target->number, path)))
            status = npy_format.create(path, plan);
    return status;
}

static struct status open_level(struct drafting *drafting, int variable, int level, struct array_file **file)
{
    char path[PATH_MAX];
    drafting->plan.level = level;
    struct status status = written_path(drafting, variable, path);
    if (failed(status) || failed(status = drafting->written_as->open_draft(path, &drafting->plan, file)))
        return status;
    (*file)->format = drafting->written_as;
    (*file)->is_draft = true;
    return status;
}

struct status writer_open(const char *draft, const struct export_request *request, int64_t budget, struct writer **out)
{
    const struct file_ref *target = request->target;
    struct drafting drafting;
    struct array_file *file = NULL;
    struct status status = prepare(draft, request, &drafting);
    drafting.plan.attributes = NULL;
    if (failed(status) || failed(status = open_level(&drafting, target->number, 0, &file)))
        return status;
    struct writer *writer = malloc(sizeof *writer);
    if (!writer) {
        file->format->close(file);
        return status_no_memory();
    }
    *writer = (struct writer){
        .format = file->format, .file = file, .budget = budget, .marker_conversion = target->marker_conversion};
    if (file->chunk[LAST_AXIS])
        status = chunk_writer_new(file, draft, target->number, &writer->marker_conversion, budget, &writer->chunks);
    struct halving halving = {target->pyramid, request->info->dtype, target->nodata.marker};
    for (int level = 1; level < target->pyramid.levels && !failed(status); level++)
        if (!failed(status = open_level(&drafting, target->number, level, &writer->coarser[level - 1])))
            status = chunk_writer_add_level(writer->chunks, writer->coarser[level - 1], &halving);
    if (failed(status))
        writer_close(writer);
    else
        *out = writer;
    return status;
}

void writer_close(struct writer *writer)
{
    if (!writer)
        return;
    chunk_writer_free(writer->chunks);
    writer->format->close(writer->file);
    for (struct array_file **level = writer->coarser; *level; level++)
        writer->format->close(*level);
    coder_free(&writer->spare);
    free(writer);
}

struct status writer_write(struct writer *writer, const struct view *cells)
{
    if (writer->chunks)
        return chunk_writer_write(writer->chunks, cells);
    if (!conversion_changes_cells(&writer->marker_conversion))
        return writer->format->write(writer->file, cells);
    struct view copy = view_dense(NULL, &cells->region, cells->cell_size);
    if (!(copy.data = coder_buffer(&writer->spare, 0, (size_t)view_bytes(&copy))))
        return status_no_memory();
    view_copy(&copy, cells, &copy.region);
    remark_cells(&writer->marker_conversion, &copy);
    return writer->format->write(writer->file, &copy);
}

struct status writer_finish(struct writer *writer)
{
    struct status status = writer->chunks ? chunk_writer_finish(writer->chunks) : status_ok();
    if (failed(status) || !writer->format->finish)
        return status;
    for (struct array_file **level = writer->coarser; *level && !failed(status); level++)
        status = writer->format->finish(*level);
    return failed(status) ? status : writer->format->finish(writer->file);
}

struct drafted_cells {
    struct cell_source source;
    struct reader *reader;
};

static struct status read_drafted(const struct cell_source *source, const struct view *into)
{
    struct status status = cancel_token_check();
    return failed(status) || region_empty(&into->region)
               ? status
               : reader_read(((const struct drafted_cells *)source)->reader, into);
}

static struct status convert(const struct drafting *drafting)
{
    struct drafted_cells cells[MOST_VARIABLES] = {0};
    struct status status = status_ok();
    int count = 0;
    for (const struct file_plan *plan = &drafting->plan; plan && !failed(status); plan = plan->next, count++) {
        struct file_ref ref = {.format = "npy"};
        cells[count].source = (struct cell_source){read_drafted, plan->next ? &cells[count + 1].source : NULL};
        if (!failed(status = written_path(drafting, count, ref.path)))
            status = reader_open(&ref, false, FILE_BUDGET_BYTES, &cells[count].reader);
    }
    if (!failed(status))
        status = drafting->format->write_whole(drafting->path, &drafting->plan, &cells->source);
    while (count > 0)
        reader_close(cells[--count].reader);
    return status;
}

static struct status gather(const char *draft, const struct export_request *request)
{
    struct writer *writer = NULL;
    struct status status = writer_open(draft, request, FILE_BUDGET_BYTES, &writer);
    if (writer && writer->chunks)
        status = chunk_writer_gather(writer->chunks);
    if (writer && !failed(status))
        status = writer_finish(writer);
    writer_close(writer);
    return status;
}

struct status draft_complete(const char *draft, const struct export_request *request, char path[PATH_MAX])
{
    struct drafting drafting;
    struct status status = prepare(draft, request, &drafting);
    if (failed(status))
        return status;
    text_copy(path, PATH_MAX, drafting.path);
    if (drafting.format->write_whole)
        return convert(&drafting);
    for (; request && drafting.format->write_chunk && !failed(status); request = request->next)
        status = gather(draft, request);
    return failed(status) || !drafting.format->complete ? status : drafting.format->complete(path, &drafting.plan);
}
