#include "formats/draft.h"

#include <stdlib.h>

#include "formats/cells.h"
#include "formats/halt.h"
#include "formats/reader.h"

/* Where the workers write, and what it is to become. A format with a single writer is made from an npy file. */
struct drafting {
    const struct format *format, *written_as;
    struct file_plan plan;
    char path[PATH_MAX], written_path[PATH_MAX];
};

static struct status prepare(const char *draft, const struct export_order *order, struct drafting *drafting)
{
    const struct file_ref *target = order->target;
    struct status status = format_named(target->format, &drafting->format);
    if (failed(status))
        return status;
    const struct format *format = drafting->format;
    drafting->written_as = format->write_whole ? &npy_format : format;
    struct file_plan *plan = &drafting->plan;
    *plan = (struct file_plan){
        .format = format, .as_ome = target->as_ome, .info = *order->info, .attributes = order->attributes};
    plan->info.nodata = target->nodata;
    plan->variable = target->variable[0] ? target->variable : NULL;
    if (format->compressions)
        plan->compression = target->compression[0] ? target->compression : format->compressions[0];
    memcpy(plan->chunk, target->chunks, sizeof plan->chunk);
    status = path_join(draft, "file", drafting->path);
    return failed(status) ? status : path_join(draft, format->write_whole ? "cells" : "file", drafting->written_path);
}

struct status draft_check(const struct export_order *order)
{
    struct drafting drafting;
    struct status status = prepare("", order, &drafting);
    if (failed(status))
        return status;
    const struct format *format = drafting.format;
    const char *compression = order->target->compression;
    if (!format->extensions[0])
        return status_invalid("format", "halod only reads %s; export as tiff", format->name);
    if (compression[0] && !format->compressions)
        return status_invalid("compression", "halod does not compress %s; leave out compression", format->name);
    if (compression[0] && find_name(format->compressions, compression) < 0)
        return status_invalid("compression", "halod does not write %s with \"%s\"; use %s", format->name, compression,
                              format_choices(format->compressions).text);
    if (drafting.plan.chunk[LAST_AXIS] && !format->has_chunks)
        return status_invalid("chunks", "%s has no chunks; leave out chunks", format->name);
    if (drafting.plan.variable && !format->has_variables)
        return status_invalid("variable", "a %s file holds one array without a name; leave out variable", format->name);
    return format->check ? format->check(&drafting.plan) : status;
}

struct status draft_create(const char *draft, const struct export_order *order)
{
    struct drafting drafting;
    struct status status = prepare(draft, order, &drafting);
    return failed(status) ? status : drafting.written_as->create(drafting.written_path, &drafting.plan);
}

struct status writer_open(const char *draft, const struct export_order *order, int64_t budget, struct writer **out)
{
    struct drafting drafting;
    struct array_file *file = NULL;
    struct status status = prepare(draft, order, &drafting);
    drafting.plan.attributes = NULL;
    if (!failed(status))
        status = drafting.written_as->open_draft(drafting.written_path, &drafting.plan, &file);
    if (failed(status))
        return status;
    file->format = drafting.written_as;
    file->is_draft = true;
    struct writer *writer = malloc(sizeof *writer);
    if (!writer) {
        file->format->close(file);
        return status_no_memory();
    }
    *writer =
        (struct writer){.format = file->format, .file = file, .budget = budget, .remarking = order->target->remarking};
    if (file->chunk[LAST_AXIS])
        status = chunk_writer_new(file, draft, &writer->remarking, budget, &writer->chunks);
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
    coder_free(&writer->spare);
    free(writer);
}

struct status writer_write(struct writer *writer, const struct view *cells)
{
    if (writer->chunks)
        return chunk_writer_write(writer->chunks, cells);
    if (!conversion_changes_cells(&writer->remarking))
        return writer->format->write(writer->file, cells);
    struct view copy = view_dense(NULL, &cells->region, cells->cell_size);
    if (!(copy.data = coder_buffer(&writer->spare, 0, (size_t)view_bytes(&copy))))
        return status_no_memory();
    view_copy(&copy, cells, &copy.region);
    remark_cells(&writer->remarking, &copy);
    return writer->format->write(writer->file, &copy);
}

struct status writer_finish(struct writer *writer)
{
    struct status status = writer->chunks ? chunk_writer_finish(writer->chunks) : status_ok();
    return failed(status) || !writer->format->finish ? status : writer->format->finish(writer->file);
}

struct drafted_cells {
    struct cell_supply supply;
    struct reader *reader;
};

static struct status read_drafted(const struct cell_supply *supply, const struct view *into)
{
    struct status status = halt_check();
    return failed(status) || region_empty(&into->region)
               ? status
               : reader_read(((const struct drafted_cells *)supply)->reader, into);
}

static struct status convert(const struct drafting *drafting)
{
    struct file_ref ref = {.format = "npy"};
    text_copy(ref.path, sizeof ref.path, drafting->written_path);
    struct drafted_cells cells = {.supply.read = read_drafted};
    struct status status = reader_open(&ref, false, FILE_BUDGET_BYTES, &cells.reader);
    if (!failed(status))
        status = drafting->format->write_whole(drafting->path, &drafting->plan, &cells.supply);
    reader_close(cells.reader);
    return status;
}

struct status draft_complete(const char *draft, const struct export_order *order, char path[PATH_MAX])
{
    struct drafting drafting;
    struct status status = prepare(draft, order, &drafting);
    if (failed(status))
        return status;
    text_copy(path, PATH_MAX, drafting.path);
    if (drafting.format->write_whole)
        return convert(&drafting);
    struct writer *writer = NULL;
    if (drafting.format->write_chunk)
        status = writer_open(draft, order, FILE_BUDGET_BYTES, &writer);
    if (writer && writer->chunks)
        status = chunk_writer_gather(writer->chunks);
    if (writer && !failed(status))
        status = writer_finish(writer);
    writer_close(writer);
    return failed(status) || !drafting.format->complete ? status : drafting.format->complete(path, &drafting.plan);
}
