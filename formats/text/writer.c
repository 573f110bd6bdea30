#include "formats/text/writer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "formats/write/cell_source.h"

enum { CELLS_AT_A_TIME = 1 << 18 };

struct text_writer {
    const struct array_info *info;
    bool as_csv;
    struct file file;
    int64_t size, index[MAX_AXES];
};

struct short_text text_of_cell(enum dtype dtype, uint64_t bits, bool as_csv)
{
    struct short_text text;
    double value = cell_value(dtype, bits);
    const char *quote = as_csv ? "" : "\"";
    if (dtype == DTYPE_BOOL)
        text_copy(text.text, sizeof text.text, as_csv ? (bits ? "1" : "0") : bits ? "true" : "false");
    else if (dtype_is_signed_integer(dtype))
        snprintf(text.text, sizeof text.text, "%" PRId64, sign_extended(dtype, bits));
    else if (!dtype_is_float(dtype))
        snprintf(text.text, sizeof text.text, "%" PRIu64, bits);
    else if (!isfinite(value))
        snprintf(text.text, sizeof text.text, "%s%s%s", quote,
                 isnan(value) ? "NaN"
                 : value > 0  ? "Infinity"
                              : "-Infinity",
                 quote);
    else if (value == 0 && signbit(value))
        text_copy(text.text, sizeof text.text, "-0.0");
    else
        text = format_number(value, dtype != DTYPE_FLOAT64);
    return text;
}

static void put_cell(const struct text_writer *writer, uint64_t bits, FILE *out)
{
    enum dtype dtype = writer->info->dtype;
    const struct marker *marker = &writer->info->nodata.marker;
    bool missing = marker->set && bits == marker->cell.u64;
    struct short_text text = missing ? text_of_cell(DTYPE_FLOAT64, double_bits(NAN), writer->as_csv)
                                     : text_of_cell(dtype, bits, writer->as_csv);
    fputs(text.text, out);
    /* A whole float gets ".0", so that readers do not take it for an integer. */
    if (dtype_is_float(dtype) && !text.text[strspn(text.text, "-0123456789")])
        fputs(".0", out);
}

/* Writes what comes after a cell, and moves to the next. */
static void put_separator(struct text_writer *writer, FILE *out)
{
    const struct shape *shape = &writer->info->shape;
    int axis = LAST_AXIS, first = shape_first_axis(shape);
    for (; axis >= first && ++writer->index[axis] == shape->extent[axis]; axis--)
        writer->index[axis] = 0;
    int closed = LAST_AXIS - axis;
    if (writer->as_csv)
        fputc(closed || shape->ndim == 1 ? '\n' : ',', out);
    else if (closed == 0)
        fputs(", ", out);
    else
        fprintf(out, "%.*s%s%.*s", closed, "]]]]]", axis < first ? "\n" : ",\n", axis < first ? 0 : closed, "[[[[[");
}

static struct status put_text(struct text_writer *writer, const char *text, size_t size)
{
    writer->size += (int64_t)size;
    return file_write_at(&writer->file, text, size, writer->size - (int64_t)size);
}

static struct status put_box(void *context, const struct view *box)
{
    struct text_writer *writer = context;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return status_no_memory();
    for (int64_t i = 0, count = region_cells(&box->region); i < count; i++) {
        put_cell(writer, cell_bits_at(box->data, box->cell_size, i), out);
        put_separator(writer, out);
    }
    if (!text_stream_finish(out, &text))
        return status_no_memory();
    struct status status = put_text(writer, text, size);
    free(text);
    return status;
}

struct status text_write_file(const char *path, const struct array_info *info, bool as_csv,
                              const struct cell_source *cells)
{
    struct text_writer writer = {.info = info, .as_csv = as_csv};
    struct status status = file_open_exact(path, O_WRONLY | O_CREAT | O_EXCL, &writer.file);
    if (!failed(status) && !as_csv)
        status = shape_cells(&info->shape) ? put_text(&writer, "[[[[[", (size_t)info->shape.ndim)
                                           : put_text(&writer, "[]\n", 3);
    if (!failed(status))
        status = cell_source_in_order(cells, info, CELLS_AT_A_TIME, put_box, &writer);
    file_close(&writer.file);
    return status;
}
