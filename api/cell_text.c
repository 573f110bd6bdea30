#include "api/cell_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/numerics/convert.h"
#include "core/text.h"

struct writer {
    FILE *out;
    const void *cells;
    const struct shape *shape;
    enum dtype dtype;
    bool as_csv;
    int64_t next;
};

static void write_cell(struct writer *writer)
{
    int64_t at = writer->next++;
    double value = cell_load(writer->dtype, writer->cells, at);
    const char *quote = writer->as_csv ? "" : "\"";
    if (writer->dtype == DTYPE_BOOL && !writer->as_csv)
        fputs(value != 0 ? "true" : "false", writer->out);
    else if (writer->dtype == DTYPE_INT64)
        fprintf(writer->out, "%" PRId64, ((const int64_t *)writer->cells)[at]);
    else if (writer->dtype == DTYPE_UINT64)
        fprintf(writer->out, "%" PRIu64, ((const uint64_t *)writer->cells)[at]);
    else if (!isfinite(value))
        fprintf(writer->out, "%s%s%s", quote, isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity", quote);
    else if (value == 0 && signbit(value))
        fputs("-0.0", writer->out);
    else
        fputs(format_number(value, dtype_is_float(writer->dtype) && writer->dtype != DTYPE_FLOAT64).text, writer->out);
}

static void write_axis(struct writer *writer, int axis) // NOLINT(misc-no-recursion): as deep as MAX_AXES.
{
    if (axis == MAX_AXES) {
        write_cell(writer);
        return;
    }
    /* CSV of one axis is a column, as numpy.savetxt writes it. */
    bool outermost = axis == shape_first_axis(writer->shape);
    const char *separator = !writer->as_csv ? ", " : outermost ? "\n" : ",";
    fputs(writer->as_csv ? "" : "[", writer->out);
    for (int64_t i = 0; i < writer->shape->extent[axis]; i++) {
        fputs(i ? separator : "", writer->out);
        write_axis(writer, axis + 1);
    }
    fputs(writer->as_csv ? "" : "]", writer->out);
}

char *cells_as_text(const void *cells, const struct shape *shape, enum dtype dtype, bool as_csv)
{
    char *text = NULL;
    size_t size;
    struct writer writer = {open_memstream(&text, &size), cells, shape, dtype, as_csv, 0};
    if (!writer.out)
        return NULL;
    write_axis(&writer, shape_first_axis(shape));
    fputc('\n', writer.out);
    return text_stream_finish(writer.out, &text);
}
